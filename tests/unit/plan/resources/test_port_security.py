"""Planning for the security groups, address pairs and tags of ports, and for shared networks."""

from dataclasses import replace

from oscluster.plan.resources.plans import AddressPair
from oscluster.state.record import PortInputs, PortOwnership
from tests.support.cloud import FakeCloud, replace_node
from tests.support.stacks import assert_accepted, get_rejection, get_warnings

MAC_ADDRESS = "fa:16:3e:00:00:01"
EXISTING_NETWORK = "networks: {site: {existing: site}}"
ENDPOINT = "endpoints: {api: {pool: masters, ports: 6443}}"


def plan_port(
    *edits,
    stored_groups=(),
    stored_pairs=(),
    stored_tags=(),
    ownership=None,
    live_groups=(),
    live_pairs=(),
    live_tags=(),
):
    """Return the plan of a port that has the cluster's group, plus the given entries in the state and the cloud."""
    cloud = FakeCloud({})
    port = cloud.record.nodes["workers-0"].ports["main"]
    groups = frozenset(["nodes-id", *stored_groups])
    inputs = PortInputs(
        group_ids=groups,
        pair_addresses=frozenset(stored_pairs),
        tags=frozenset(stored_tags),
        mac_address=MAC_ADDRESS,
        ownership=ownership or PortOwnership(),
    )
    record = replace_node(cloud.record, "workers-0", ports={"main": replace(port, inputs=inputs)})
    cloud.record = replace(record, security_group_ids={"nodes": "nodes-id"})
    pairs = [{"ip_address": address, "mac_address": MAC_ADDRESS} for address in live_pairs]
    cloud.get_attributes("port", port.id).update(
        security_groups=["nodes-id", *live_groups], allowed_address_pairs=pairs, tags=list(live_tags)
    )
    return assert_accepted(cloud.plan(*edits)).nodes["workers-0"].ports["main"]


def test_unchanged_port_writes_neither_list():
    port = plan_port(live_groups=["lb-sg"], live_pairs=["10.245.0.0/24"])
    assert (port.writes_groups, port.writes_pairs, port.ownership) == (False, False, PortOwnership())


def test_previously_preserved_group_stays_foreign():
    groups = ["lb-sg", "dropped"]
    port = plan_port(stored_groups=groups, ownership=PortOwnership(foreign_group_ids=("lb-sg",)), live_groups=groups)
    assert (port.writes_groups, port.foreign_group_ids) == (True, ("lb-sg",))


def test_dropped_pair_is_still_removed_after_a_failed_update():
    pairs = ["10.244.0.0/16", "10.245.0.0/24"]
    ownership = PortOwnership(managed_pairs=("10.244.0.0/16",))
    for _ in range(2):
        port = plan_port(stored_pairs=pairs, ownership=ownership, live_pairs=pairs)
        assert (port.writes_pairs, port.foreign_pairs) == (True, (AddressPair("10.245.0.0/24"),))
        ownership = port.ownership


def test_managed_pair_missing_from_cloud_is_rewritten():
    ownership = PortOwnership(managed_pairs=("10.244.0.0/16",))
    edit = "defaults: {allowed_addresses: 10.244.0.0/16}"
    assert plan_port(edit, stored_pairs=["10.244.0.0/16"], ownership=ownership).writes_pairs


def test_tag_edit_writes_current_foreign_tags():
    ownership = PortOwnership(foreign_tags=("billing", "deleted"))
    stored_tags, live_tags = ["blue", "billing", "deleted"], ["blue", "billing", "backup"]
    port = plan_port("tags: green", stored_tags=stored_tags, ownership=ownership, live_tags=live_tags)
    assert port.foreign_tags == port.ownership.foreign_tags == ("backup", "billing")


def test_unchanged_tags_are_not_written():
    ownership = PortOwnership(foreign_tags=("billing",))
    port = plan_port("tags: blue", stored_tags=["blue", "billing"], ownership=ownership, live_tags=["blue", "backup"])
    assert (port.foreign_tags, port.ownership) == (None, ownership)


def test_new_node_on_existing_network_without_port_security_requires_open():
    cloud = FakeCloud(EXISTING_NETWORK)
    cloud.get_attributes("network", "site-id")["port_security_enabled"] = False
    assert "has no port security" in get_warnings(assert_accepted(cloud.plan()))
    assert "`open: true`" in get_rejection(cloud.plan("pools: {workers: {count: 4}}"))
    assert "port security" not in get_warnings(
        cloud.up("pools: {workers: {count: 4}}", "networks: {site: {open: true}}")
    )


def test_new_load_balancer_on_existing_network_requires_its_subnet_in_allow_from():
    cloud = FakeCloud(EXISTING_NETWORK)
    assert "adding 192.168.0.0/24 to `allow_from`" in get_rejection(cloud.plan(ENDPOINT))
    assert "member ports" not in get_warnings(cloud.up(ENDPOINT, "endpoints: {api: {allow_from: 192.168.0.0/16}}"))
    assert "member ports" in get_warnings(assert_accepted(cloud.plan("endpoints: {api: {allow_from: null}}")))
