"""Magnum on the real engine. The tests of each class share one stack, and run in order."""

import json

import pytest
import yaml

from oscluster.sandbox import RequestFault
from tests.e2e.harness import CHECKOUT
from tests.support.edits import DROP

PASSWORD = "s3cr3t-of-the-proxy"
PROXY = f"http://ops:{PASSWORD}@proxy.example.org:3128"
TEMPLATE = {"image": "fedora-coreos", "flavor": "m1.small", "labels": {"kube_tag": "v1.31.0"}}


class MagnumClient:
    """Queries and modifies the Magnum resources in the project of a StackHarness."""

    def __init__(self, harness):
        self.harness = harness

    def send_request(self, method, path, **body):
        response = self.harness.cloud.session.request(
            self.url + path, method, json=body or None, headers={"OpenStack-API-Version": "container-infra 1.10"}
        )
        return response.json() if response.content else None

    @property
    def url(self):
        return self.harness.cloud.session.get_endpoint(service_type="container-infra").removesuffix("/v1") + "/v1/"

    def get_templates(self):
        templates = self.send_request("GET", "clustertemplates")["clustertemplates"]
        return {
            resource["name"]: resource for resource in templates if resource["project_id"] == self.harness.project.id
        }

    def get_clusters(self):
        return {resource["name"]: resource for resource in self.send_request("GET", "clusters/detail")["clusters"]}

    def get_cluster(self):
        return self.get_clusters()["trial-apps"]

    def get_node_groups(self):
        return {
            resource["name"]: resource
            for resource in self.send_request("GET", "clusters/trial-apps/nodegroups")["nodegroups"]
        }

    def get_node_counts(self):
        return {name: group["node_count"] for name, group in self.get_node_groups().items()}

    def get_ids(self):
        return {name: resource["uuid"] for name, resource in (self.get_clusters() | self.get_node_groups()).items()}

    def resize_group(self, group, count):
        self.send_request("POST", "clusters/trial-apps/actions/resize", nodegroup=group, node_count=count)

    def apply_edit(self, templates=None, **apps):
        """Edit `templates` and the cluster `apps`, run `up`, store `last_output`, and return the write requests."""
        self.harness.edit_file({"magnum": {"templates": templates or {}, "clusters": {"apps": apps}}})
        start_index = len(self.harness.list_writes())
        self.last_output = self.harness.up()
        return [(method, path.removeprefix("/v1/")) for method, path in self.harness.list_writes()[start_index:]]


def read_state_files(harness):
    return "".join(path.read_text() for path in (harness.directory / "state").rglob("*.json"))


@pytest.fixture(scope="class")
def harness(create_harness):
    return create_harness()


@pytest.fixture(scope="class")
def magnum(harness):
    return MagnumClient(harness)


class TestLifecycle:
    def test_example_creates_only_magnum_resources(self, harness, magnum):
        harness.write_file(CHECKOUT / "stacks/examples/magnum.yaml")
        magnum.apply_edit({"k8s": {"http_proxy": PROXY}}, labels={"team": "a", "grafana_admin_passwd": PASSWORD})
        cluster, template = magnum.get_cluster(), magnum.get_templates()["trial-k8s"]
        assert (template["http_proxy"], template["network_driver"]) == (PROXY, "calico")
        assert cluster["cluster_template_id"] == template["uuid"]
        assert cluster["labels"] == {"kube_tag": "v1.31.0", "team": "a", "grafana_admin_passwd": PASSWORD}
        assert magnum.get_node_counts() == {"default-master": 3, "default-worker": 2, "batch": 1}
        assert harness.list_all_resources() == {}

    def test_resize_sends_the_resize_action_before_the_patch(self, magnum):
        ids = magnum.get_ids()
        path = f"clusters/{ids['trial-apps']}"
        assert magnum.apply_edit(node_count=3) == [("POST", f"{path}/actions/resize"), ("PATCH", path)]
        assert (magnum.get_ids(), magnum.get_node_counts()["default-worker"]) == (ids, 3)

    def test_adding_node_group_changes_no_other_resource(self, magnum):
        ids = magnum.get_ids()
        writes = magnum.apply_edit(node_groups={"gpu": {"count": 2, "flavor": "m1.large", "labels": {"gpu": "true"}}})
        assert writes == [("POST", f"clusters/{ids['trial-apps']}/nodegroups")]
        assert ids.items() < magnum.get_ids().items()
        assert (magnum.get_node_counts()["gpu"], magnum.get_node_groups()["gpu"]["flavor_id"]) == (2, "m1.large")

    def test_outputs_match_magnum_after_last_operation(self, harness, magnum):
        apps, cluster = harness.get_outputs()["magnum"]["apps"], magnum.get_cluster()
        assert (apps["id"], apps["status"]) == (cluster["uuid"], "UPDATE_COMPLETE")
        assert apps["node_groups"] == {name: magnum.get_ids()[name] for name in ("batch", "gpu")}
        assert (len(apps["master_addresses"]), len(apps["node_addresses"])) == (3, 6)
        server = yaml.safe_load(apps["kubeconfig"])["clusters"][0]["cluster"]["server"]
        assert server == apps["api_address"] == cluster["api_address"]

    def test_edited_template_creates_new_version_and_upgrades_cluster(self, magnum):
        ids, previous = magnum.get_ids(), magnum.get_templates()["trial-k8s"]["uuid"]
        assert magnum.apply_edit({"k8s": {"labels": {"kube_tag": "v1.32.0", "added": "later"}}}) == [
            ("POST", "clustertemplates"),
            ("POST", f"clusters/{ids['trial-apps']}/actions/upgrade"),
            ("DELETE", f"clustertemplates/{previous}"),
        ]
        assert "upgrade to the new version of k8s" in magnum.last_output
        assert magnum.get_cluster()["cluster_template_id"] == magnum.get_templates()["trial-k8s"]["uuid"] != previous
        assert magnum.get_ids() == ids

    def test_autoscaled_count_and_inherited_labels_cause_no_diff(self, harness, magnum):
        magnum.resize_group("batch", 4)
        harness.assert_empty_preview(refresh=True)

    def test_edited_count_overrides_autoscaled_count(self, magnum):
        writes = magnum.apply_edit(node_groups={"batch": {"count": 2}})
        assert writes == [("POST", f"clusters/{magnum.get_cluster()['uuid']}/actions/resize")]
        assert magnum.get_node_counts()["batch"] == 2
        assert "shrinks from 4 to 2, and Magnum selects the nodes to delete" in magnum.last_output

    def test_all_errors_are_reported_before_any_write(self, harness, magnum):
        magnum.send_request("DELETE", "clusters/trial-apps/nodegroups/batch")
        clusters = {"apps": {"master_count": 5, "node_groups": {"gpu": DROP}}, "more": {"template": "nowhere"}}
        invalid_template = {"image": "no-image", "flavor": "no-flavor", "keypair": "no-key"}
        text = harness.assert_rejected({"magnum": {"templates": {"other": invalid_template}, "clusters": clusters}})
        for expected_error in (
            "changing `master_count` from '3' to '5' would replace the Magnum cluster apps",
            "the node group gpu is in the stack, but no longer in the file",
            "no longer exists in the cloud",
            *("no Magnum template 'nowhere'", "no image 'no-image'", "no flavor 'no-flavor'", "no key pair 'no-key'"),
        ):
            assert expected_error in text

    def test_state_contains_no_plaintext_secret(self, harness):
        state = read_state_files(harness)
        assert "trial-apps" in state
        assert not [secret for secret in (PASSWORD, "client-key-data", "PRIVATE KEY") if secret in state]

    def test_destroy_deletes_clusters_and_templates(self, harness, magnum):
        harness.destroy()
        assert magnum.get_clusters() == magnum.get_templates() == {}


@pytest.mark.soak
class TestFaults:
    def test_cluster_uses_existing_template_and_managed_network(self, harness, magnum):
        body = {"name": "site", "coe": "kubernetes", "image_id": "fedora-coreos", "flavor_id": "m1.small"}
        site = magnum.send_request("POST", "clustertemplates", **body, labels={"auto_scaling_enabled": "true"})
        harness.write_file({"networks": {"lan": {"cidr": "10.20.0.0/24"}}})
        magnum.apply_edit(
            template="site", network="lan", floating_ip=False, timeout=20, node_groups={"gpu": {"count": 1}}
        )
        cluster, (network,) = magnum.get_cluster(), harness.list_neutron_resources("networks")
        assert (cluster["cluster_template_id"], cluster["create_timeout"]) == (site["uuid"], 20)
        assert (cluster["fixed_network"], [cluster["fixed_subnet"]]) == (network["id"], network["subnets"])
        assert cluster["floating_ip_enabled"] is False
        magnum.resize_group("default-worker", 3)
        harness.assert_empty_preview(refresh=True)

    def test_failed_resize_fails_up_until_it_is_applied(self, harness, magnum):
        harness.edit_file({"magnum": {"clusters": {"apps": {"node_groups": {"gpu": {"count": 0}}}}}})
        harness.sandbox.set(harness.project, fail_requests=[RequestFault("POST", "*/actions/resize", 400, times=1)])
        harness.up(expect_success=False)
        assert "the node group gpu of apps has 1 nodes, not 0" in harness.up(expect_success=False)
        harness.up("--refresh")
        assert magnum.get_node_counts() == {"default-master": 1, "default-worker": 3, "gpu": 0}

    def test_template_accepts_all_fields_and_cluster_is_upgraded(self, harness, magnum):
        harness.cloud.compute.create_keypair(name="ops")
        all_fields = TEMPLATE | {
            "master_flavor": "m1.medium",
            "keypair": "ops",
            "network": "lan",
            "external_network": "public",
            "dns": "9.9.9.9",
            "docker_storage_driver": "overlay2",
            "docker_volume_size_gb": 10,
            "http_proxy": PROXY,
            "https_proxy": PROXY,
            "no_proxy": "localhost",
            "server_type": "vm",
            "network_driver": "calico",
            "volume_driver": "cinder",
            "public": False,
            "registry": True,
            "tls_disabled": True,
            "floating_ip": True,
            "master_load_balancer": True,
        }
        magnum.apply_edit({"k8s": all_fields}, template="k8s", node_groups={"gpu": {"min_count": 0, "max_count": 3}})
        template = magnum.get_templates()["trial-k8s"]
        assert magnum.get_cluster()["cluster_template_id"] == template["uuid"]
        assert (template["keypair_id"], template["dns_nameserver"], template["https_proxy"]) == (
            "ops",
            "9.9.9.9",
            PROXY,
        )
        assert all(template[key] for key in ("registry_enabled", "tls_disabled", "floating_ip_enabled"))
        harness.assert_empty_preview(refresh=True)
        assert PASSWORD not in read_state_files(harness)

    def test_template_is_retained_while_foreign_cluster_uses_it(self, harness, magnum):
        previous = magnum.get_templates()["trial-k8s"]["uuid"]
        magnum.send_request("POST", "clusters", name="foreign", cluster_template_id=previous)
        magnum.apply_edit({"k8s": {"labels": {"kube_tag": "v1.32.0"}}})
        ids = {name: template["uuid"] for name, template in magnum.get_templates().items()}
        assert previous in ids.values()
        assert magnum.get_cluster()["cluster_template_id"] == ids["trial-k8s"] != previous
        harness.assert_empty_preview()
        magnum.send_request("DELETE", "clusters/foreign")
        assert magnum.apply_edit() == [("DELETE", f"clustertemplates/{previous}")]

    def test_externally_deleted_cluster_is_rejected_and_recreated_after_refresh(self, harness, magnum):
        previous = magnum.get_cluster()["uuid"]
        magnum.send_request("DELETE", f"clusters/{previous}")
        assert f"the Magnum cluster apps ({previous}) no longer exists in the cloud" in harness.assert_rejected()
        harness.refresh()
        magnum.apply_edit()
        assert magnum.get_cluster()["uuid"] != previous
        assert magnum.get_node_counts()["gpu"] == 0

    def test_replace_flag_recreates_cluster_and_node_groups(self, harness, magnum):
        previous = magnum.get_ids()
        harness.up("--replace", "**containerinfra/cluster:Cluster::trial-apps")
        assert magnum.get_ids().keys() == previous.keys()
        assert not magnum.get_ids().items() & previous.items()

    def test_absent_deletes_node_group_cluster_and_template(self, magnum):
        ids = magnum.get_ids()
        writes = magnum.apply_edit(node_groups={"gpu": {"state": "absent"}})
        assert writes == [("DELETE", f"clusters/{ids['trial-apps']}/nodegroups/{ids['gpu']}")]
        magnum.apply_edit({"k8s": {"state": "absent"}}, state="absent")
        assert (magnum.get_clusters(), list(magnum.get_templates())) == ({}, ["site"])


@pytest.mark.soak
class TestReports:
    def test_cluster_rejected_by_magnum_is_created_by_next_up(self, harness, magnum):
        harness.write_file(CHECKOUT / "stacks/examples/magnum.yaml")
        harness.edit_file({"magnum": {"templates": {"k8s": {"http_proxy": PROXY}}}})
        harness.sandbox.set(harness.project, fail_requests=[RequestFault("POST", "/v1/clusters", 400, times=1)])
        assert PASSWORD not in harness.up(expect_success=False)
        assert ("POST", "clustertemplates") not in magnum.apply_edit()
        assert magnum.get_node_counts()["batch"] == 1

    def test_only_kubeconfig_is_secret_and_outputs_are_stable(self, harness):
        apps = json.loads(harness.run_pulumi("stack", "output", "--json").stdout)["magnum"]["apps"]
        assert [key for key, value in apps.items() if value == "[secret]"] == ["kubeconfig"]
        assert "node_addresses" not in harness.run_pulumi("preview", "--diff").text

    def test_status_shows_autoscaled_count(self, harness, magnum):
        magnum.resize_group("batch", 4)
        assert "apps: UPDATE_COMPLETE, 3 masters, 6 workers" in harness.run_oscluster("status", "trial").text

    def test_preview_predicts_upgrade_and_hides_password(self, harness):
        harness.edit_file({"magnum": {"templates": {"k8s": {"http_proxy": f"{PROXY}/"}}}})
        harness.edit_file({"magnum": {"clusters": {"apps": {"node_groups": {"batch": {"state": "absent"}}}}}})
        review = harness.run_oscluster("preview", "trial").text
        assert review.startswith("trial: CAREFUL: a Magnum cluster is upgraded, a Magnum node group is deleted")
        assert PASSWORD not in review + harness.run_pulumi("preview", "--diff").text
