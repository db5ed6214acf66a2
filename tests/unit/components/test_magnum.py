"""What the Magnum components declare, what is read back from the state, and the verification after an update."""

import pytest

from oscluster import components as osc
from oscluster.cloud.client import ForbiddenError
from oscluster.engine.magnum_verification import verify_magnum_outputs
from oscluster.plan import make_plan
from oscluster.review.render.summary import render_summary
from oscluster.spec.models.magnum import Template
from oscluster.state.reader import read_record
from oscluster.testing import mock_plan, mock_program
from tests.support.magnum import (
    PROXY,
    FakeMagnumCloud,
    edit_cluster,
    edit_node_group,
    edit_template,
    make_magnum_spec,
    plan_magnum_edit,
)
from tests.support.stacks import assert_accepted, get_rejection

# The stack file key, a value, and the provider's input.
FIELDS = [
    *((key, f"the-{key}", key) for key in ("image", "coe", "flavor")),
    ("master_flavor", "large", "masterFlavor"),
    ("keypair", "ops", "keypairId"),
    ("labels", {"kube_tag": "1.30"}, "labels"),
    ("docker_volume_size_gb", 10, "dockerVolumeSize"),
    ("docker_storage_driver", "overlay2", "dockerStorageDriver"),
    ("external_network", "public", "externalNetworkId"),
    ("network", "site", "fixedNetwork"),
    ("subnet", "site-v4", "fixedSubnet"),
    ("floating_ip", True, "floatingIpEnabled"),
    ("master_load_balancer", False, "masterLbEnabled"),
    ("dns", "9.9.9.9", "dnsNameserver"),
    ("http_proxy", PROXY, "httpProxy"),
    ("https_proxy", f"{PROXY}:443", "httpsProxy"),
    ("no_proxy", "localhost", "noProxy"),
    ("network_driver", "calico", "networkDriver"),
    ("volume_driver", "cinder", "volumeDriver"),
    ("server_type", "bm", "serverType"),
    ("public", False, "public"),
    ("registry", True, "registryEnabled"),
    ("tls_disabled", False, "tlsDisabled"),
]


def get_only_resource(stack, kind):
    (resource,) = stack.of(kind).values()
    return resource


def test_template_declares_every_field_and_proxies_as_secrets():
    assert {key for key, _, _ in FIELDS} == Template.model_fields.keys() - {"state"}
    template = get_only_resource(
        mock_plan(make_plan(make_magnum_spec(edit_template(**{key: value for key, value, _ in FIELDS})))),
        "ClusterTemplate",
    )
    assert template.inputs == {"name": "lab-k8s"} | {input_name: value for _, value, input_name in FIELDS}
    assert template.secret_inputs == {"httpProxy", "httpsProxy"}


def test_magnum_only_stack_urns_are_unchanged():
    stack = mock_plan(make_plan(make_magnum_spec()))
    assert {resource.urn.split("::", 2)[2].removeprefix("oscluster:index:") for resource in stack.resources} == {
        "Cluster::lab",
        "Guard::lab",
        *(
            f"Cluster$oscluster:index:Magnum{suffix}"
            for suffix in (
                "Template::lab-k8s",
                "Template$openstack:containerinfra/clusterTemplate:ClusterTemplate::lab-k8s.d6f122",
                "Cluster::lab-apps",
                "Cluster$openstack:containerinfra/cluster:Cluster::lab-apps",
                "Cluster$pulumi:index:Stash::lab-apps",
                "Cluster$oscluster:index:MagnumNodeGroup::lab-apps.gpu",
                "Cluster$oscluster:index:MagnumNodeGroup$openstack:containerinfra/nodeGroup:NodeGroup::lab-apps.gpu",
                "Cluster$oscluster:index:MagnumNodeGroup$pulumi:index:Stash::lab-apps.gpu",
            )
        ),
    }
    attributes = stack.outputs["magnum"]["apps"]
    assert (attributes["api_address"], attributes["master_addresses"], attributes["node_addresses"]) == ("", [], [])


def test_only_counts_bounds_and_template_are_updatable():
    stack = mock_plan(
        plan_magnum_edit(
            edit_cluster(node_count=3), start=edit_cluster(master_count=3, timeout=90, labels={"a_token": "x"})
        )
    )
    cluster, group = get_only_resource(stack, "Cluster"), get_only_resource(stack, "NodeGroup")
    assert cluster.inputs.keys() - set(cluster.options.ignoreChanges) == {"nodeCount", "clusterTemplateId"}
    assert group.inputs.keys() - set(group.options.ignoreChanges) == {"clusterId", "minNodeCount", "maxNodeCount"}
    assert (cluster.inputs["masterLbEnabled"], cluster.inputs["masterFlavor"]) == (True, "small")
    assert (cluster.secret_inputs, cluster.options.customTimeouts.create) == ({"labels"}, "95m")


def test_cluster_on_managed_network_depends_on_router_interface():
    stack = mock_plan(
        make_plan(make_magnum_spec(edit_cluster(network="lan"), {"networks": {"lan": {"cidr": "10.0.0.0/24"}}}))
    )
    cluster = get_only_resource(stack, "Cluster")
    assert cluster.inputs["fixedNetwork"] == get_only_resource(stack, "Network").id
    assert cluster.inputs["fixedSubnet"] == get_only_resource(stack, "Subnet").id
    assert get_only_resource(stack, "RouterInterface").urn in cluster.options.dependencies


def test_magnum_components_work_without_cluster():
    def program():
        template = osc.MagnumTemplate("t", osc.MagnumTemplateArgs(image="coreos"))
        groups = {"gpu": osc.MagnumNodeGroupArgs(count=2)}
        osc.MagnumCluster("c", osc.MagnumClusterArgs(template_id=template.template_id, node_groups=groups))

    stack = mock_program(program)
    assert get_only_resource(stack, "NodeGroup").inputs["nodeCount"] == 2
    assert (
        get_only_resource(stack, "Cluster").inputs["clusterTemplateId"]
        == get_only_resource(stack, "ClusterTemplate").id
    )


def build_state(stack, omitted_kind=""):
    entries = [
        {
            "urn": resource.urn,
            "type": resource.options.type,
            "custom": resource.options.custom,
            "parent": resource.options.parent,
        }
        | {"id": resource.id, "inputs": resource.inputs, "outputs": resource.inputs}
        for resource in stack.resources
        if resource.kind != omitted_kind
    ]
    return {"deployment": {"resources": entries}}


def test_record_from_state_plans_no_change_and_rejects_replacement():
    stack = mock_plan(make_plan(make_magnum_spec()))
    record = read_record(build_state(stack))
    assert render_summary(assert_accepted(make_plan(make_magnum_spec(), record))) == ""
    assert "would replace the node group gpu" in get_rejection(
        make_plan(make_magnum_spec(edit_node_group(flavor="large")), record)
    )
    record_without_group = read_record(build_state(stack, omitted_kind="NodeGroup"))
    assert "+ node group gpu" in render_summary(
        assert_accepted(make_plan(make_magnum_spec(edit_node_group(flavor="large")), record_without_group))
    )


class StubMagnumClient:
    def __init__(self, cluster):
        self.cluster = cluster

    def get(self, service, path):
        if self.cluster is None:
            raise ForbiddenError(path)
        return self.cluster | {"name": "lab-apps"}

    def list(self, service, path, key):
        return self.cluster["nodegroups"]


def verify_cluster(cloud, cluster):
    plan, faults = cloud.plan().magnum, []
    declared_outputs = {"apps": {"id": "apps-id", "template_id": plan.clusters["apps"].template_id, "node_groups": {}}}
    outputs = mock_program(
        lambda: verify_magnum_outputs(declared_outputs, plan, StubMagnumClient(cluster), faults.extend)
    ).outputs
    return outputs["apps"], [fault.message for fault in faults]


def test_healthy_cluster_reports_no_fault_or_null_address():
    cloud = FakeMagnumCloud().deploy()
    cloud.groups["gpu"]["node_count"] = 5
    attributes, faults = verify_cluster(
        cloud, cloud.cluster | {"node_addresses": [None, "192.0.2.1"], "master_addresses": None}
    )
    assert (attributes["node_addresses"], attributes["master_addresses"], attributes["api_address"]) == (
        ["192.0.2.1"],
        [],
        "",
    )
    assert faults == []


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"status": "CREATE_FAILED", "status_reason": "Quota exceeded"}, "is in CREATE_FAILED: Quota exceeded"),
        ({"cluster_template_id": "older"}, "apps uses the template older"),
        ({"nodegroups": [{"name": "default-worker", "node_count": 1, "status": ""}]}, "has 1 nodes, not 2"),
        (None, "cannot read the status of the Magnum cluster apps"),
    ],
)
def test_failed_or_mismatched_cluster_reports_fault(attributes, expected):
    cloud = FakeMagnumCloud().deploy()
    _, (fault,) = verify_cluster(cloud, attributes and cloud.cluster | attributes)
    assert expected in fault
