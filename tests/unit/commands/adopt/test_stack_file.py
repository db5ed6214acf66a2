"""The stack file that describes a cluster's nodes and networks."""

import random

import pytest

from oscluster.commands.adopt.discovery.user_data import collect_secrets
from oscluster.errors import OsclusterError
from oscluster.plan.inventory import ResourceKind
from oscluster.spec.parsing.placeholders import fill_placeholders
from tests.unit.commands.adopt.fake_cloud import FakeCloud

WORKERS = ("worker-0", "worker-1", "worker-2")


def test_uniform_cluster_has_defaults_and_no_node_entries(cloud):
    assert cloud.discover().file == {
        "external_network": "public",
        "networks": {"k8s": {"cidr": "10.0.0.0/24"}},
        "defaults": {"image": "ubuntu", "flavor": "small", "affinity": "none"},
        "pools": {
            "masters": {"count": 1, "hostname": "master-%index%"},
            "workers": {"count": 3, "hostname": "worker-%index%"},
        },
    }


def test_node_entry_has_only_the_differences_from_the_majority(cloud):
    cloud.get_server("worker-1")["flavor"] = {"original_name": "large"}
    for index, worker in enumerate(WORKERS[:2]):
        cloud.add_floating_ip(f"198.51.100.{index}", worker)
        cloud.add_volume(f"{worker}-logs", worker)
    file = cloud.discover().file
    assert file["pools"]["workers"]["volumes"] == {"logs": {"size_gb": 10}}
    assert file["nodes"] == {"workers-1": {"flavor": "large"}, "workers-2": {"floating_ip": False, "volumes": None}}


@pytest.mark.parametrize(
    ("hostnames", "expected_indexes", "expected_template"),
    [
        (["n-1", "n-2", "n-4"], [1, 2, 4], "n-%index%"),
        (["n-9.lab", "n-10.lab"], [9, 10], "n-%index%.lab"),
        (["n-101", "n-102"], [0, 1], None),
        (["n-a7", "n-b3"], [0, 1], None),
    ],
)
def test_indexes_follow_the_numbers_of_host_names(cloud, hostnames, expected_indexes, expected_template):
    cloud.selectors = ["workers=n-*"]
    for hostname in hostnames:
        cloud.add_server(hostname)
    discovery = cloud.discover()
    nodes = discovery.spec.nodes.values()
    assert [(node.index, node.hostname) for node in nodes] == list(zip(expected_indexes, hostnames, strict=True))
    assert discovery.file["pools"]["workers"].get("hostname") == expected_template


@pytest.mark.parametrize("seed", range(25))
def test_each_node_of_the_file_has_the_settings_of_its_server(seed):
    generator, cloud, expected = random.Random(seed), FakeCloud(), {}
    for index, name in enumerate(("master-0", *WORKERS)):
        flavor, has_floating_ip = generator.choice(["small", "large"]), generator.random() < 0.6
        metadata = generator.choice([{}, {"team": "a"}, {"team": "a", "slot": name[-1]}])
        sizes = generator.choice([{}, {"logs": 1}, {"logs": 1}, {"logs": 2, "db": 3}])
        cloud.get_server(name).update(flavor={"original_name": flavor}, metadata=metadata)
        for key, size in sizes.items():
            cloud.add_volume(f"{name}-{key}", name, size)
        if has_floating_ip:
            cloud.add_floating_ip(f"198.51.100.{index}", name)
        expected[name] = (flavor, has_floating_ip, metadata, sizes)
    assert expected == {
        node.hostname: (
            node.settings.flavor,
            node.settings.floating_ip,
            {key: fill_placeholders(value, node.placeholder_values) for key, value in node.settings.metadata.items()},
            {key: volume.size_gb for key, volume in node.settings.volumes.items()},
        )
        for node in cloud.discover().spec.nodes.values()
    }


def test_resources_that_the_source_only_uses_are_existing(cloud):
    cloud.add_floating_ip("198.51.100.7", "master-0")
    cloud.add_volume("archive", "master-0")
    cloud.foreign_ids = {"198.51.100.7", "archive", "router", "cluster"}
    discovery = cloud.discover()
    assert discovery.file["router"] == {"existing": "router"}
    assert discovery.file["defaults"]["security_groups"] == ["cluster"]
    assert discovery.file["nodes"] == {
        "masters-0": {"floating_ip": "198.51.100.7", "volumes": {"archive": {"existing": "archive"}}}
    }
    assert (discovery.mapping.router_id, discovery.mapping.owned_ids) == (None, frozenset())


def test_network_and_group_that_another_server_uses_are_existing(cloud):
    cloud.add_server("database")
    discovery = cloud.discover()
    assert discovery.file["networks"] == {"k8s": {"existing": "k8s"}}
    assert "the network k8s stays `existing`: other servers use it" in discovery.omissions
    assert "the security group cluster stays existing: other ports use it" in discovery.omissions
    assert not discovery.mapping.network_ids


def test_router_of_another_network_is_existing(cloud):
    cloud.add_network("office", "10.9.0.0/24", router="router")
    discovery = cloud.discover()
    assert (discovery.file["router"], discovery.mapping.router_id) == ({"existing": "router"}, None)
    assert discovery.mapping.network_ids == {"k8s": "k8s"}


def test_unrouted_network_keeps_its_gateway_pools_and_static_addresses(cloud):
    pools = [{"start": "10.1.0.100", "end": "10.1.0.200"}]
    cloud.add_network("storage", "10.1.0.0/24", enable_dhcp=False, allocation_pools=pools)
    cloud.add_port("storage-port", "storage", "master-0")
    file = cloud.discover().file
    expected = {"cidr": "10.1.0.0/24", "gateway": "10.1.0.1", "dhcp": False, "dns": [], "allocation_pools": pools}
    assert file["networks"]["storage"] == expected
    assert file["nodes"] == {"masters-0": {"addresses": {"storage": cloud.get_address("storage-port")}}}
    assert file["pools"]["workers"]["networks"] == ["k8s"]


def test_file_omits_and_reports_what_it_cannot_express(cloud):
    cloud.add_port("second", "k8s", "master-0")
    cloud.add_volume("pvc-1234", "worker-0")
    cloud.get_server("worker-1")["metadata"] = {"db_password": "hunter2", "template": "%index%"}
    discovery = cloud.discover()
    assert "nodes" not in discovery.file
    assert "masters-0: the port second is its second on one network" in discovery.omissions
    assert "workers-0: the volumes that Kubernetes manages" in discovery.omissions
    assert discovery.omissions.count("workers-1: the metadata key") == 2
    assert "hunter2" not in discovery.omissions + discovery.text


def test_boot_volume_provides_the_image(cloud):
    cloud.get_server("master-0")["image"] = ""
    cloud.add_volume("root", "master-0", 40, volume_type="ssd", volume_image_metadata={"image_id": "ubuntu"})
    discovery = cloud.discover()
    master = discovery.spec.nodes["masters-0"].settings
    assert (master.image, master.root_volume.size_gb, master.root_volume.type) == ("ubuntu", 40, "ssd")
    assert not master.volumes
    assert "root" in discovery.mapping.owned_ids


def test_image_with_an_ambiguous_name_is_written_by_id(cloud):
    for image_id in ("old", "new"):
        cloud.add_object(ResourceKind.IMAGE, image_id, name="debian")
    cloud.get_server("master-0")["image"] = {"id": "old"}
    assert cloud.discover().spec.nodes["masters-0"].settings.image == "old"


def test_server_group_with_a_foreign_member_is_not_owned(cloud):
    cloud.add_object(ResourceKind.SERVER_GROUP, "spread", policies=["anti-affinity"], members=["master-0"])
    cloud.add_object(ResourceKind.SERVER_GROUP, "soft", policies=["soft-anti-affinity"], members=[*WORKERS, "other"])
    discovery = cloud.discover()
    assert [pool.affinity for pool in discovery.spec.pools.values()] == ["anti-affinity", "soft-anti-affinity"]
    assert discovery.mapping.owned_ids == {"cluster", "spread"}


def test_user_data_is_only_in_secrets(cloud):
    cloud.user_data = {"master-0": "init", "worker-0": "join", "worker-1": "join", "worker-2": "join gpu"}
    discovery = cloud.discover()
    assert collect_secrets(discovery.context, discovery.spec, ()) == {
        "user-data-masters": "init",
        "user-data-workers": "join",
        "user-data-workers-2": "join gpu",
    }
    assert discovery.file["nodes"] == {"workers-2": {"user_data": "%secret:user-data-workers-2%"}}
    assert "join" not in discovery.text


def test_pool_gets_no_user_data_that_is_specific_to_one_node(cloud):
    cloud.user_data = {"master-0": None} | {worker: f"join {worker}" for worker in WORKERS}
    discovery = cloud.discover()
    assert "user_data" not in discovery.file["pools"]["workers"]
    assert "workers-0..2: each node has its own user data" in discovery.warnings
    assert "masters-0: the user data, which Nova shows only to administrators" in discovery.omissions


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"metadata": {"oscluster:stack": "0a1b"}}, "belongs to another oscluster stack"),
        ({"name": "worker-0"}, "are both named 'worker-0'"),
        ({"metadata": {"x" * 300: ""}}, r"prod.yaml \(as `--dry-run` prints it\).*metadata"),
    ],
)
def test_server_that_cannot_be_a_node_is_rejected(cloud, fields, expected_message):
    cloud.get_server("worker-1").update(fields)
    with pytest.raises(OsclusterError, match=expected_message):
        cloud.discover()


def test_resources_of_the_source_that_no_node_uses_are_reported(cloud):
    cloud.add_object(ResourceKind.VOLUME, "backup")
    cloud.add_group("unused")
    cloud.add_floating_ip("198.51.100.7", "master-0")
    assert cloud.discover().omissions.splitlines() == [
        "the security group unused, which no node uses",
        "the volume backup, which no node uses",
    ]


def test_kubespray_metadata_provides_the_login_and_the_further_groups(cloud):
    for name in ("master-0", *WORKERS):
        groups = "etcd,kube_control_plane,,k8s_cluster" if name == "master-0" else "kube-node,ingress,no-floating"
        cloud.get_server(name)["metadata"] = {"ssh_user": "core", "kubespray_groups": groups}
    file = cloud.discover().file
    assert (file["defaults"]["ssh_user"], file["defaults"]["metadata"]) == ("core", {"ssh_user": "core"})
    assert [pool.get("groups") for pool in file["pools"].values()] == [None, ["ingress"]]
    assert list(file["pools"]["workers"]["metadata"]) == ["kubespray_groups"]


def test_values_that_a_stack_file_rejects_are_not_written(cloud):
    for server in cloud.objects[ResourceKind.SERVER].values():
        server |= {"key_name": "old", "metadata": {"ssh_user": "CORP\\ann", "kubespray_groups": "büro,gpu"}}
    cloud.add_object(ResourceKind.KEY_PAIR, "old", public_key="-----BEGIN CERTIFICATE-----")
    file = cloud.discover().file
    assert (file["ssh"], file["defaults"]["groups"]) == ({"existing_keypair": "old"}, ["gpu"])
    assert "ssh_user" not in file["defaults"]


@pytest.mark.parametrize("fields", [{"cidr": "10.0.0.0/16"}, {"cidr": "10.1.0.0/24", "gateway_ip": "10.9.0.1"}])
def test_network_that_a_stack_file_rejects_stays_existing(cloud, fields):
    cloud.add_network("storage", **fields)
    cloud.add_port("storage-port", "storage", "master-0")
    assert cloud.discover().file["networks"]["storage"] == {"existing": "storage"}


@pytest.mark.parametrize("name", ["worker-1 old", "worker-%index%", "worker-A"])
def test_unusable_server_name_is_rejected_with_the_rename_command(cloud, name):
    cloud.get_server("worker-0")["name"], cloud.get_server("worker-1")["name"] = "worker-a", name
    with pytest.raises(OsclusterError, match="openstack server set --name NAME worker-1"):
        cloud.discover()
