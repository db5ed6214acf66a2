"""The table in docs/changing.md: each key has a row, and each row matches the planner's behaviour."""

import json
import re
from dataclasses import fields, replace

import pytest

from oscluster.plan import make_plan
from oscluster.plan.checks.destructive_changes import find_destructive_changes
from oscluster.plan.plan import ResourcePlans
from tests.support.stacks import ROOT, apply_edits, assert_accepted, load_text, make_public_key
from tools.reference import get_sections

INITIAL_FILE = """
external_network: public
networks:
  main: {cidr: 10.10.0.0/24}
  data: {cidr: 10.11.0.0/24}
  site: {existing: site}
  spare: {cidr: 10.12.0.0/24}
defaults: {networks: [main, data, site], zones: az1}
pools:
  workers: {affinity: anti-affinity, user_data: '%var:a%', vars: {a: b}}
  storage: {role: other, count: 1, volumes: {disk: {size_gb: 10}}}
endpoints:
  api: {pool: masters, ports: 6443}
"""
FILES = {
    "boot.txt": "new",
    "id.pub": make_public_key("b"),
    "same.yaml": "defaults: {zones: az9}",
    "drive.yaml": "defaults: {config_drive: true}",
    "core.yaml": "networks: {core: {cidr: 10.20.0.0/24}}",
}
# The path that tests each wildcard section of the table.
SECTION_PATHS = {"pools.*": "pools.workers", "nodes.*": "nodes.workers-0", "networks.*": "networks.data"}
SECTION_PATHS |= {"pools.*.volumes.*": "pools.storage.volumes.disk", "endpoints.*": "endpoints.api"}


def make_edit(section, **settings):
    for key in reversed(SECTION_PATHS.get(section, section).split(".") if section else []):
        settings = {key: settings}
    return settings


def make_cases(section, **keys):
    """Return the edit sequences for each key's values. A tuple value is a sequence: setup edits, then the change."""
    return {
        (section, key): [
            value if isinstance(value, tuple) else (make_edit(section, **{key: value}),) for value in values
        ]
        for key, values in keys.items()
    }


def make_floating_ip_values(section):
    enable_edit = make_edit(section, floating_ip=True)
    return [True, *((enable_edit, make_edit(section, floating_ip=value)) for value in ("absent", False))]


def make_add_and_remove_values(key, value):
    return [value, (make_edit("networks.*", **{key: value}), make_edit("networks.*", **{key: None}))]


CASES = {
    **make_cases(
        "pools.*",
        count=[4, 2, ("pools: {masters: {count: 2}}",)],
        state=["absent"],
        image=["debian"],
        flavor=["large"],
        user_data=["new"],
        user_data_file=[(make_edit("pools.*", user_data=None, user_data_file="boot.txt"),)],
        vars=[{"a": "c"}],
        affinity=["none"],
        max_server_per_host=[2],
        scheduler_hints=[{"a": "b"}],
        root_volume=[{"size_gb": 9}],
        config_drive=[True],
        hostname=["%node%"],
        zones=["az2", ["az2", "az1"]],
        networks=["main", ["data", "main"]],
        floating_ip=make_floating_ip_values("pools.*"),
        metadata=[{"a": "b"}],
        ingress=[{"ports": 80, "allow_from": "0.0.0.0/0"}],
        isolated=[True, ("pools: {bastion: {count: 1}}", make_edit("pools.*", isolated=True))],
        egress=[{"protocol": "any", "allow_to": "0.0.0.0/0"}, []],
        ports=[
            {"data": {"port_security": False}},
            {"data": {"vnic_type": "direct"}},
            tuple(make_edit("pools.*", ports={"main": {"trunk": {"spare": vlan_id}}}) for vlan_id in (100, None)),
        ],
        security_groups=["monitoring"],
        allowed_addresses=["10.244.0.0/16"],
        allow_public_addresses=[True],
        role=["etcd", ("ssh: {allow_from: 10.0.0.0/8}", make_edit("pools.*", role="bastion"))],
        labels=[{"a": "b"}],
        taints=["gpu:NoSchedule"],
        groups=["ingress"],
        ssh_user=["core"],
        after=["masters"],
        batch_size=[1],
        max_remove=[1],
        renamed_from=[
            (
                "pools: {etcd: {count: 1}}",
                "pools: {etcd: null, etcd-main: {count: 1, renamed_from: etcd}}",
            )
        ],
        roll=[{"max_unavailable": 2}],
    ),
    **make_cases(
        "pools.*.volumes.*",
        size_gb=[11, 9],
        type=["ssd"],
        zone=["nova"],
        mount=["/data"],
        filesystem=[(make_edit("pools.*.volumes.*", mount="/data"), make_edit("pools.*.volumes.*", filesystem="xfs"))],
        existing=[("nodes: {storage-0: {volumes: {disk: {existing: archive}}}}",)],
        state=["absent"],
    ),
    **make_cases("nodes.*", state=["absent"], replace=["3f2a9c1e"], addresses=[{"main": "10.10.0.9"}]),
    **make_cases(
        "networks.*",
        cidr=["10.13.0.0/24"],
        existing=[("networks: {site: {existing: other}}",)],
        subnet=[("networks: {site: {subnet: other}}",)],
        provider=[{"type": "vxlan"}],
        zone_hints=["az1"],
        gateway=make_add_and_remove_values("gateway", "10.11.0.1"),
        routed=make_add_and_remove_values("routed", True),
        ipv6=[
            *make_add_and_remove_values("ipv6", {"cidr": "fd00::/64"}),
            ("networks: {main: {ipv6: {subnet_pool: p}}}",),
        ],
        dns=["9.9.9.9"],
        allocation_pools=["10.11.0.9-10.11.0.99"],
        mtu=make_add_and_remove_values("mtu", 1400),
        port_security=[False],
        dhcp=[*make_add_and_remove_values("dhcp", False), ("networks: {spare: {dhcp: false}}",)],
        open=[True],
        owner_privileges=[True],
        state=[
            ("networks: {spare: {state: absent}}",),
            ("{networks: {data: {state: absent}}, defaults: {networks: main}}",),
        ],
    ),
    **make_cases(
        "endpoints.*",
        pool=["workers", ["masters", "workers"]],
        health_check=[
            {"type": "https"},
            ("endpoints: {web: {pool: workers, ports: 80, provider: ovn, health_check: {type: http}}}",),
        ],
        proxy_protocol=["v2", ("endpoints: {web: {pool: workers, ports: 80, provider: ovn, proxy_protocol: v2}}",)],
        dns_name=[("dns_records: {zone: example.org}", make_edit("endpoints.*", dns_name="api"))],
        ports=[443],
        protocol=["udp"],
        allow_from=["192.0.2.0/24"],
        idle_timeout=[60],
        via=["virtual_ip"],
        network=["data"],
        address=["10.10.0.5"],
        provider=["ovn"],
        flavor=["large"],
        zone=["az1"],
        floating_ip=make_floating_ip_values("endpoints.*"),
        scheme=["https"],
        state=["absent"],
    ),
    **make_cases(
        "ssh",
        public_key=[make_public_key("a")],
        public_key_file=["id.pub"],
        existing_keypair=["ops"],
        more_keys=[{"ci": make_public_key("a")}],
        allow_from=["192.0.2.0/24"],
        user=["core"],
        jump=["gate"],
    ),
    **make_cases("router", snat=[True], existing=["shared"], zone_hints=["az1"]),
    **make_cases(
        "",
        name=["other"],
        join=["core"],
        external_network=["other", (make_edit("pools.*", floating_ip=True), "external_network: other")],
        tags=["a"],
        dns_records=[{"zone": "example.org"}, ("dns_records: {zone: example.org}", "dns_records: null")],
        extends=["same.yaml", "drive.yaml"],
        protect=[True],
        check_quota=[False],
        flavors=[{"small": {"cores": 1, "ram_mb": 1}}],
        magnum=[("magnum: {clusters: {apps: {template: theirs}}}", "magnum: null")],
    ),
}


def read_documented_effects():
    rows = re.findall(r"(?m)^\| (?:`(\S+)` )?\| (`.*?`) \| (.*?) \|", (ROOT / "docs/changing.md").read_text())
    return {
        (section, key): set(effects.split(", ")) for section, keys, effects in rows for key in re.findall(r"\w+", keys)
    }


def plan_file(file, record=None):
    return make_plan(load_text(json.dumps(file), FILES), record)


def get_in_place_inputs(plan):
    """Return the values of `plan` that are applied without replacing a server."""
    inputs = {field.name: getattr(plan, field.name) for field in fields(ResourcePlans) if field.name != "pools"}
    inputs["nodes"] = [
        (node.server.metadata, node.ports, node.floating_ip, node.volumes) for node in plan.nodes.values()
    ]
    inputs["endpoints"] = [replace(endpoint, scheme=None) for endpoint in plan.endpoints.values()]
    return inputs, plan.ownership_tags


def get_effect(*edits):
    before = apply_edits(INITIAL_FILE, *edits[:-1])
    record = assert_accepted(plan_file(before)).next_record
    plan = plan_file(apply_edits(edits[-1], base=before), record)
    effects = {
        "rejected": plan.diagnostics,
        "replaces": plan.replaced_nodes,
        "removes": list(find_destructive_changes(plan.previous_record, plan.next_record)),
        "stale": plan.stale_nodes,
        "adds": plan.added_nodes or plan.required_quota["floating IPs"],
        "in place": get_in_place_inputs(plan) != get_in_place_inputs(plan_file(before, record)),
    }
    return next((name for name, applies in effects.items() if applies), "no resource")


@pytest.mark.parametrize(("section", "key"), CASES)
def test_key_has_documented_effects(section, key):
    assert {get_effect(*edits) for edits in CASES[section, key]} == read_documented_effects()[section, key]


def test_every_key_has_a_row_and_every_row_has_a_case():
    assert read_documented_effects().keys() == CASES.keys()
    rows = [f"{section}.{key}.".lstrip(".") for section, key in CASES]
    keys = [f"{section}.{key}.".lstrip(".") for section, keys in get_sections().items() for key in keys]
    undocumented_keys = [key for key in keys if not any(key.startswith(row) or row.startswith(key) for row in rows)]
    assert undocumented_keys == ["defaults."]
