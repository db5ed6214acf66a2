import pytest
import yaml

from oscluster.export.formats import export_stacks
from tests.support.stack_outputs import create_outputs
from tests.support.stacks import get_warnings, plan_new_stack

NETWORKS = {
    "a": {"cidr": "10.1.0.0/24"},
    "b": {"cidr": "10.2.0.0/24", "routed": True},
    "unrouted": {"cidr": "10.3.0.0/24"},
}


def make_pools(master_networks, worker_networks):
    return {"masters": {"count": 1, "networks": master_networks}, "workers": {"count": 1, "networks": worker_networks}}


@pytest.mark.parametrize(
    ("master_networks", "worker_networks", "expected_networks"),
    [
        (["a", "b"], ["b", "a"], ["a", "b"]),
        (["a", "unrouted"], ["b", "unrouted"], ["a", "b"]),
        (["unrouted", "a"], ["a"], ["a", "a"]),
        (["b", "a"], ["a"], ["a", "a"]),
        (["unrouted", "a"], ["b"], ["a", "b"]),
    ],
)
def test_exports_use_first_address_that_all_nodes_reach(master_networks, worker_networks, expected_networks):
    outputs = create_outputs(make_pools(master_networks, worker_networks), networks=NETWORKS)
    inventory = yaml.safe_load(export_stacks("kubespray", {"c": outputs}).text)["all"]["hosts"]
    for node, network in zip(outputs["nodes"].values(), expected_networks, strict=True):
        assert node["peer_address"] == inventory[node["hostname"]]["ip"] == node["addresses"][network]
        assert f"{node['peer_address']} {node['hostname']}\n" in outputs["hosts"]


@pytest.mark.parametrize(("worker_networks", "is_warned"), [(["unrouted"], True), (["unrouted", "b"], False)])
def test_node_without_reachable_address_warns(worker_networks, is_warned):
    plan = plan_new_stack({"networks": NETWORKS, "pools": make_pools(["a"], worker_networks)})
    assert ("no address of the nodes of workers is reachable" in get_warnings(plan)) == is_warned
