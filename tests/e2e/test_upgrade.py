"""A stack that the last release created opens with nothing deleted, replaced, restarted or made stale."""

import time

import pytest

from tests.e2e.examples import EXAMPLES
from tests.e2e.release import use_release

SLOW_EXAMPLES = ("ha-virtual-ip", "bastion", "dual-stack", "tripleo-like")


def get_server_actions(harness):
    """Return Nova's log of each server's actions, which includes any stop, reboot, resize or rebuild."""
    paths = {
        name: f"/servers/{server['id']}/os-instance-actions" for name, server in harness.get_servers_by_name().items()
    }
    return {name: harness.cloud.compute.get(path).json()["instanceActions"] for name, path in paths.items()}


def select_keys(value, template):
    """Return `value` with only the keys that `template` has, at every depth: a release may add outputs."""
    if not (isinstance(value, dict) and isinstance(template, dict) and template):
        return value
    return {key: select_keys(value[key], template[key]) for key in value.keys() & template.keys()}


@pytest.mark.parametrize(
    "example", ["ha-load-balancer", *(pytest.param(name, marks=pytest.mark.soak) for name in SLOW_EXAMPLES)]
)
def test_released_stack_keeps_every_resource(create_harness, example):
    harness = create_harness()
    initial_inventory = harness.list_all_resources()
    harness.write_file(EXAMPLES / f"{example}.yaml")
    with use_release(harness):
        harness.up()
    inventory, snapshots, outputs = harness.list_all_resources(), harness.get_server_snapshots(), harness.get_outputs()
    server_actions, rules = get_server_actions(harness), harness.list_neutron_resources("security-group-rules")

    start_time = time.time()
    harness.up()

    # The release had no firewall rule for `allowed_addresses`.
    new_rules = [rule for rule in harness.list_neutron_resources("security-group-rules") if rule not in rules]
    allowed_range = harness.content["defaults"].get("allowed_addresses")
    assert [rule["remote_ip_prefix"] for rule in new_rules] == ([allowed_range] if allowed_range else [])
    writes = [write for write in harness.list_writes(since=start_time) if write[0] in ("POST", "DELETE")]
    assert writes == [("POST", "/v2.0/security-group-rules")] * len(new_rules)
    assert (harness.list_all_resources(), harness.get_server_snapshots()) == (inventory, snapshots)
    assert get_server_actions(harness) == server_actions
    assert select_keys(harness.get_outputs(), outputs) == outputs
    assert outputs["stale_nodes"] == {}
    harness.assert_empty_preview(refresh=True)
    harness.destroy()
    assert harness.list_all_resources() == initial_inventory
