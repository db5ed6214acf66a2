"""Read the record from a state assembled from the resources that the mocks registered."""

from copy import deepcopy

import pytest

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.state.reader import read_record
from oscluster.testing import mock_plan
from tests.support.stacks import assert_accepted, plan_new_stack

STACK = """
networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24}}
pools: {masters: null, workers: {count: 1, floating_ip: true, volumes: {disk: {size_gb: 5}}}}
"""


@pytest.fixture(scope="module")
def mocked_stack():
    plan = plan_new_stack(STACK)
    return plan.spec, [
        {"urn": resource.urn, "id": resource.id, "inputs": dict(resource.inputs), "replacementTrigger": 1}
        | {"type": resource.options.type, "custom": resource.options.custom, "parent": resource.options.parent}
        for resource in mock_plan(plan).resources
    ]


@pytest.fixture
def entries(mocked_stack):
    return deepcopy(mocked_stack[1])


def find_entry(entries, kind):
    return next(entry for entry in entries if entry["type"].endswith(f":{kind}"))


def read_entries(entries):
    return read_record({"deployment": {"resources": entries}})


def test_declared_resources_read_back_without_changes(mocked_stack, entries):
    plan = assert_accepted(make_plan(mocked_stack[0], read_entries(entries)))
    assert (plan.select_nodes("keep"), plan.stale_nodes, plan.required_quota) == (["workers-0"], {}, {})


@pytest.mark.parametrize("is_reversed", [False, True])
def test_missing_server_is_rebuilt_regardless_of_port_order(mocked_stack, entries, is_reversed):
    entries.remove(find_entry(entries, "Instance"))
    entries.sort(key=lambda entry: entry["urn"], reverse=is_reversed)
    assert assert_accepted(make_plan(mocked_stack[0], read_entries(entries))).select_nodes("rebuild") == ["workers-0"]


def test_node_pending_replacement_has_no_server(entries):
    find_entry(entries, "Instance")["pendingReplacement"] = True
    assert read_entries(entries).nodes["workers-0"].server is None


def test_server_without_metadata_is_rejected(entries):
    del find_entry(entries, "Instance")["inputs"]["metadata"]
    with pytest.raises(OsclusterError, match="state is malformed"):
        read_entries(entries)


def test_attachment_to_replaced_server_is_not_attached(entries):
    assert read_entries(entries).nodes["workers-0"].volumes["disk"].attached
    find_entry(entries, "Instance")["id"] = "new-server"
    assert not read_entries(entries).nodes["workers-0"].volumes["disk"].attached
