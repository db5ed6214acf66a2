import pytest

from oscluster.errors import OsclusterError
from oscluster.plan.checks.availability import get_window_size
from oscluster.spec.surge import add_surge_nodes, get_max_surge
from tests.support.stacks import make_spec


@pytest.mark.parametrize(
    ("limit", "count", "expected_unavailable", "expected_surge"),
    [(2, 10, 2, 2), ("25%", 10, 2, 3), ("1%", 3, 1, 1), ("100%", 7, 7, 7), ("20%", 10, 2, 2)],
)
def test_percentage_rounds_down_for_unavailable_and_up_for_surge(limit, count, expected_unavailable, expected_surge):
    spec = make_spec({"pools": {"workers": {"count": count, "roll": {"max_unavailable": limit, "max_surge": limit}}}})
    assert (get_window_size(spec, "workers"), get_max_surge(spec, "workers")) == (expected_unavailable, expected_surge)


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        ("pools: {workers: {roll: {max_unavailable: 0}}}", "without `max_surge`"),
        ("pools: {workers: {roll: {max_unavailable: 0%, max_surge: 0%}}}", "without `max_surge`"),
        *(
            ({"pools": {"workers": {"roll": {"max_surge": value}}}}, "not a count or a percentage")
            for value in ("101%", "-1", "1.5", "%", [1], True)
        ),
        ("defaults: {roll: {max_surge: 1}}", "masters has role master"),
        ("pools: {etcd: {count: 1, roll: {max_surge: 1}}}", "has role etcd"),
        ("pools: {bastion: {count: 1, roll: {max_surge: 1}}}", "has role bastion"),
        ("pools: {workers: {roll: {max_surge: 1}, volumes: {data: {size_gb: 1}}}}", "has data volumes"),
        (
            "{pools: {workers: {roll: {max_surge: 1}}}, nodes: {workers-0: {volumes: {a: {size_gb: 1}}}}}",
            "has data volumes",
        ),
    ],
)
def test_invalid_limit_is_rejected(edit, expected_message):
    with pytest.raises(OsclusterError, match=rf"lab\.yaml:1: .*{expected_message}"):
        make_spec(edit)


def test_surge_nodes_change_neither_other_nodes_nor_percentages():
    spec = make_spec("pools: {workers: {roll: {max_unavailable: 50%, max_surge: 100%}}}")
    extended_spec = add_surge_nodes(spec, ["workers-1", "workers-4", "workers-6", "removed-0"])
    assert extended_spec.nodes.keys() - spec.nodes.keys() == {"workers-4", "workers-6"}
    assert spec.nodes.keys() <= extended_spec.nodes.keys()
    assert (get_window_size(extended_spec, "workers"), get_max_surge(extended_spec, "workers")) == (1, 3)


def test_surge_node_with_a_duplicate_host_name_is_rejected():
    spec = make_spec("pools: {workers: {count: 1, hostname: worker, roll: {max_surge: 1}}}")
    with pytest.raises(OsclusterError, match="with `max_surge`, workers-0 and workers-1 have the same host name"):
        add_surge_nodes(spec, ["workers-1"])
