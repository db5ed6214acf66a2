"""Comparing an existing stack file with the cloud."""

import pytest
import yaml

from oscluster.errors import OsclusterError
from tests.support.edits import merge_edits
from tests.unit.commands.adopt.fake_cloud import build_rule

FILE = {
    "ssh": {"allow_from": "203.0.113.0/24"},
    "defaults": {"image": "ubuntu", "flavor": "small", "affinity": "none"},
    "networks": {"main": {"cidr": "10.0.0.0/24"}},
    "pools": {
        "control": {"count": 1, "hostname": "master-%index%", "volumes": {"etcd": {"size_gb": 10}}},
        "compute": {"count": 3, "hostname": "worker-%index%", "labels": {"tier": "web"}},
    },
}


@pytest.fixture
def discover(cloud):
    cloud.add_volume("disk-a", "master-0")
    cloud.add_group("ssh", build_rule("tcp", 22, cidr="203.0.113.0/24"), ports=list(cloud.objects["server"]))
    return lambda edits: cloud.discover(yaml.safe_dump(merge_edits(FILE, edits), sort_keys=False))


def test_mapping_uses_the_names_of_the_file(discover):
    discovery = discover({})
    assert discovery.mismatches == []
    master = discovery.mapping.nodes["control-0"]
    assert (master.port_ids, master.volume_ids) == ({"main": "master-0"}, {"etcd": "disk-a"})
    assert discovery.mapping.network_ids == {"main": "k8s"}


def test_file_can_keep_owned_resources_existing(discover):
    networks = {"main": {"cidr": None, "existing": "k8s"}}
    discovery = discover({"networks": networks, "ssh": None, "defaults": {"security_groups": "ssh"}})
    assert discovery.mismatches == []
    assert (discovery.mapping.network_ids, discovery.mapping.owned_ids) == ({}, {"cluster"})


def test_each_mismatch_is_listed(discover):
    pools = {
        "compute": {"flavor": "large", "floating_ip": True, "ingress": {"ports": 80, "allow_from": "0.0.0.0/0"}},
        "control": {"volumes": {"etcd": None}},
    }
    mismatches = discover({"pools": pools, "networks": {"main": {"dns": "9.9.9.9"}}, "ssh": None}).mismatches
    assert sorted(mismatches) == [
        "`flavor` is large in the file, but small in the cloud (compute-0..2)",
        "`floating_ip` is true in the file, but false in the cloud (compute-0..2)",
        "`networks.main.dns` is [9.9.9.9] in the file, but [] in the cloud",
        "`volumes.a` is absent in the file, but present in the cloud (control-0)",
        "the cloud allows the ingress tcp/22 203.0.113.0/24, which the file does not (compute-0..2)",
        "the cloud allows the ingress tcp/22 203.0.113.0/24, which the file does not (control-0)",
        "the file allows the ingress tcp/80 0.0.0.0/0, which the cloud does not (compute-0..2)",
    ]


def test_key_is_not_matched_to_one_of_two_equal_volumes(cloud, discover):
    cloud.add_volume("disk-b", "master-0")
    mismatches = discover({"pools": {"control": {"volumes": {"logs": {"size_gb": 10}}}}}).mismatches
    assert "`volumes.etcd` is present in the file, but absent in the cloud (control-0)" in mismatches


@pytest.mark.parametrize(
    ("edits", "expected_message"),
    [
        ({"pools": {"compute": {"count": 4}}}, "the source has no server named 'worker-3'"),
        ({"pools": {"compute": {"count": 2}}}, "no node has the host name of the server 'worker-2'"),
        ({"networks": {"main": {"cidr": "10.5.0.0/24"}}}, "none of the servers has a network with the CIDR 10.5"),
    ],
)
def test_file_of_another_cluster_is_rejected(discover, edits, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        discover(edits)
