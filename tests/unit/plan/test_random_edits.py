"""Seeded sequences of edits. The requested deletions are computed from the file, independently of the planner."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from tests.support.cloud import FakeCloud
from tests.support.stacks import apply_edits, make_spec

INITIAL_FILE = """
networks: {main: {cidr: 10.10.0.0/24}, data: {cidr: 10.11.0.0/24}}
defaults: {zones: [az1, az2]}
pools: {masters: {floating_ip: true}, storage: {role: other, count: 2, volumes: {disk: {size_gb: 10}}}}
endpoints: {api: {pool: masters, ports: 6443}}
"""
VOLUME_VALUES = [
    None,
    {"disk": {"state": "absent"}},
    *({"disk": {"size_gb": size, "state": None}} for size in (5, 10, 20)),
]
SETTING_VALUES = {
    "image": ["ubuntu", "debian"],
    "flavor": ["small", "large"],
    "zones": [None, "az3", ["az3", "az1"]],
    "affinity": ["none", "anti-affinity", None],
    "floating_ip": [True, False, "absent"],
    "networks": [None, "main", ["data", "main"]],
    "user_data": [None, "%node%", "hello"],
    "volumes": VOLUME_VALUES,
    "state": ["absent", None],
}


def generate_edit(random, cloud):
    pool = random.choice(["masters", "workers", "storage"])
    node = random.choice([*cloud.record.nodes, f"{pool}-{random.randrange(5)}"])
    key = random.choice(list(SETTING_VALUES))
    setting = {key: random.choice(SETTING_VALUES[key])}
    return random.choice(
        [
            *[{"pools": {pool: {"count": random.randrange(6)}}}] * 3,
            *[{"pools": {pool: setting}}, {"nodes": {node: setting}}] * 3,
            *[{"nodes": {node: {"state": "absent"}}}, cloud.make_replace_edit(*{node} & cloud.record.nodes.keys())],
            {"pools": {pool: random.choice([None, {"role": "worker"}, {"role": "master"}])}},
            {"nodes": random.choice([None, {node: None}])},
            {"networks": {"data": random.choice([None, {"state": "absent"}, {"cidr": "10.12.0.0/24"}])}},
            {"endpoints": {"api": random.choice([None, {"state": "absent"}, {"floating_ip": "absent"}])}},
        ]
    )


def get_protected_ids(record):
    """Return the IDs that no edit may delete implicitly, by owner and kind. A port counts only while attached."""
    resource_ids = {(name, "network"): network.immutable_settings["cidr"] for name, network in record.networks.items()}
    for name, node in record.nodes.items():
        resource_ids[name, "server"] = node.server.id
        resource_ids |= {(name, f"port {network}"): node.ports[network].id for network in node.server.networks}
        resource_ids |= {(name, key): volume.id for key, volume in node.volumes.items()}
    for name, endpoint in record.endpoints.items():
        resource_ids[name, "endpoint"] = endpoint.port.id, endpoint.balancer_id
    owners = (record.nodes | record.endpoints).items()
    return resource_ids | {(name, "floating_ip"): owner.floating_ip.id for name, owner in owners if owner.floating_ip}


def is_deletion_requested(file, before, after, owner, kind):
    if owner not in before.nodes:
        entry = file["networks" if kind == "network" else "endpoints"][owner]
        return "absent" in (entry.get("state"), entry.get(kind))
    node = before.nodes[owner]
    pool, entry = file["pools"][node.pool], file.get("nodes", {}).get(owner, {})
    settings = apply_edits(pool, entry, base="")
    if "absent" in (settings.get("state"), settings.get(kind), settings.get("volumes", {}).get(kind, {}).get("state")):
        return True
    if owner not in after.nodes:
        is_highest = all(other.index < node.index for other in after.nodes.values() if other.pool == node.pool)
        return is_highest and node.role in ("worker", "other") and not node.volumes
    return kind in ("server", "port data") and entry.get("replace") == node.server.id[:8]


def assert_independent_of_node_count(cloud, plan):
    """Assert that one more node in each pool changes the plan of no existing node."""
    scale_up_edit = {"pools": {name: {"count": pool.count + 1} for name, pool in plan.spec.pools.items()}}
    original_plan, scaled_plan = (
        make_plan(spec, cloud.record) for spec in (plan.spec, make_spec(scale_up_edit, base=cloud.file))
    )
    for name, node in original_plan.nodes.items():
        other = scaled_plan.nodes[name]
        if "zone" in node.stale_settings:
            # The zone is not final until the server is created.
            other = replace(other, server=replace(other.server, zone=node.server.zone))
        assert other == node


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_delete_only_requested_resources(seed, step_count=30):
    random, cloud, outcome_counts = Random(seed), FakeCloud(INITIAL_FILE), Counter()
    for _ in range(step_count):
        before, edits = cloud.record, [generate_edit(random, cloud) for _ in range(random.choice([1, 1, 2]))]
        try:
            if cloud.plan(*edits).diagnostics:
                outcome_counts["rejected"] += 1
                continue
        except OsclusterError:
            continue
        cloud.up(*edits)
        resource_ids = get_protected_ids(cloud.record)
        for (owner, kind), id_ in get_protected_ids(before).items():
            if resource_ids.get((owner, kind)) != id_:
                outcome_counts["deleted"] += 1
                assert is_deletion_requested(cloud.file, before, cloud.record, owner, kind), (owner, kind, edits)
        next_plan = cloud.plan()
        assert (next_plan.diagnostics, next_plan.next_record, next_plan.required_quota) == ((), cloud.record, {}), edits
        assert_independent_of_node_count(cloud, next_plan)
    assert outcome_counts["rejected"]
    assert outcome_counts["deleted"]
