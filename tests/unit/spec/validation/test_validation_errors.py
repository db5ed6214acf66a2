from pathlib import Path

import pytest
import yaml

from tests.support.stacks import BASE, apply_edits, get_diagnostics, make_public_key

CIDR = "cidr: 10.0.0.0/24"
TWO_NETWORKS = "networks: {a: {cidr: 10.0.0.0/24}, b: {cidr: 10.1.0.0/24}}"


def edit_workers(settings):
    return f"pools: {{workers: {{{settings}}}}}"


def edit_network(settings):
    return f"networks: {{a: {{{settings}}}}}"


def edit_endpoint(settings):
    return f"endpoints: {{api: {{pool: masters, {settings}}}}}"


def edit_nodes(first_settings, second_settings="flavor: small"):
    return f"nodes: {{workers-0: {{{first_settings}}}, workers-1: {{{second_settings}}}}}"


# The edit, the reported key, and fragments of the message and the hint.
INVALID_VALUES = [
    ("protect: maybe", "protect", "'maybe' is neither", "true or false"),
    ("name: a b", "name", "'a b' is not a valid name", "letters"),
    ("tags: a/b", "tags", "'a/b' is not a valid Nova tag", "no comma"),
    ("ssh: {allow_from: office}", "ssh.allow_from", "'office' is not a CIDR", "10.10.0.0/24"),
    ("ssh: {allow_from: 10.1.2.3/8}", "ssh.allow_from", "'10.1.2.3/8' has host bits", "10.0.0.0/8 for the range"),
    ("ssh: {user: -oProxy}", "ssh.user", "'-oProxy' is not a user name", "letters"),
    ("ssh: {jump: a b}", "ssh.jump", "'a b' is not a jump host", "user@host"),
    (f"ssh: {{public_key: {make_public_key('a')[:-8]}}}", "ssh.public_key", "not a valid OpenSSH", ".pub"),
    ("ssh: {public_key_file: gone.pub}", "ssh.public_key_file", "gone.pub'", "relative"),
    ("extends: gone.yaml", "extends", "gone.yaml'", "relative"),
    ("extends: {a: b}", "extends", "not a file path", "path"),
    ("flavors: {small: {cores: 1}}", "flavors.small", "`ram_mb` is missing", "Add"),
    (edit_workers("count: -1"), "pools.workers.count", "'-1' is too small", "0 or more"),
    (edit_workers("count: three"), "pools.workers.count", "'three' is not an integer", "digits"),
    (edit_workers("role: wroker"), "pools.workers.role", "'wroker' is not one of", "Did you mean `worker`?"),
    (edit_workers("flavour: big"), "pools.workers.flavour", "unknown key 'flavour'", "Did you mean `flavor`?"),
    (edit_workers("root_volume: {size_gb: 40G}"), "pools.workers.root_volume.size_gb", "'40G'", "no unit"),
    (
        edit_workers("metadata: {a/b: c}"),
        "pools.workers.metadata.a/b",
        "'a/b' is not a valid Nova metadata key",
        "`labels`",
    ),
    (edit_workers("metadata: {'oscluster:x': c}"), "pools.workers.metadata.oscluster:x", "'oscluster:x'", "letters"),
    (edit_workers("ingress: [{ports: 9-1}]"), "pools.workers.ingress.ports", "'9-1' is a descending range", "1-9"),
    (edit_workers("ingress: [{ports: 70000}]"), "pools.workers.ingress.ports", "'70000' is not a port", "range"),
    (edit_workers("ingress: [{protocol: http}]"), "pools.workers.ingress.protocol", "'http' is not a protocol", "tcp"),
    (edit_workers("floating_ip: auto"), "pools.workers.floating_ip", "'auto' is not a valid", "absent"),
    (edit_network("cidr: 10.0.0.0/31"), "networks.a.cidr", "'10.0.0.0/31' is not an IPv4 subnet", "like"),
    (edit_network(f"{CIDR}, mtu: 70000"), "networks.a.mtu", "'70000' is too large", "65535 or less"),
    (edit_network(f"{CIDR}, dns: one.one"), "networks.a.dns", "'one.one' is not an IP address", "like"),
    (edit_nodes("replace: 3f2a"), "nodes.workers-0.replace", "'3f2a' is not a server ID", "8 digits"),
    (edit_nodes("count: 2"), "nodes.workers-0.count", "unknown key 'count'", "Choose from"),
]
CROSS_FIELD_ERRORS = [
    ("defaults: {role: worker}", "pools.masters", "its name implies master", "`role: master`"),
    ("pools: {storage: {count: 1}}", "pools.storage", "`role` is missing", "other"),
    (edit_workers("count: null"), "pools.workers", "`count` is missing", "count: 3"),
    (edit_workers("count: 300"), "pools", "303 nodes and endpoints are on main", "/23"),
    (edit_workers("after: master"), "pools.workers.after", "no pool 'master'", "`masters`"),
    ("pools: {masters: {after: workers}, workers: {after: masters}}", "pools.masters.after", "cycle", "Remove"),
    (edit_workers("hostname: box"), "pools.workers.hostname", "same host name 'box'", "%index%"),
    (edit_workers("hostname: '%idx%-%index%'"), "pools.workers.hostname", "'%idx%-2' is not a host name", "%index%"),
    (
        edit_workers("max_server_per_host: 2"),
        "pools.workers.max_server_per_host",
        "soft-anti-affinity",
        "anti-affinity",
    ),
    (edit_workers("affinity: affinity, zones: [a, b]"), "pools.workers.zones", "one host", "one zone"),
    (edit_workers("scheduler_hints: {group: g}"), "pools.workers.scheduler_hints.group", "`group`", "affinity: none"),
    (
        edit_workers("floating_ip: 192.0.2.1"),
        "pools.workers.floating_ip",
        "192.0.2.1 can be assigned to only one",
        "`nodes`",
    ),
    (edit_workers("networks: []"), "pools.workers.networks", "requires a network", "List"),
    (edit_workers("networks: [main, main]"), "pools.workers.networks", "'main, main'", "once"),
    (edit_workers("networks: mian"), "pools.workers.networks", "no network 'mian'", "`main`"),
    (edit_workers("root_volume: {type: ssd}"), "pools.workers.root_volume", "`size_gb` is missing", "size_gb: 40"),
    (edit_workers("volumes: {data: {}}"), "pools.workers.volumes.data", "`size_gb` is missing", "size_gb: 20"),
    (edit_workers("volumes: {d: {existing: v}}"), "pools.workers.volumes.d.existing", "only one node", "`nodes`"),
    (edit_workers("ingress: {ports: 80}"), "pools.workers.ingress", "`allow_from` is missing", "0.0.0.0/0"),
    (edit_workers("ingress: {allow_from: '::/0'}"), "pools.workers.ingress", "`ports` is missing", "1-65535"),
    (
        edit_workers("ingress: {protocol: icmp, ports: 1, allow_from: '::/0'}"),
        "pools.workers.ingress.ports",
        "icmp",
        "Remove",
    ),
    (
        edit_workers("user_data: '%var:chanel%', vars: {channel: a}"),
        "pools.workers.user_data",
        "%var:chanel%",
        "`channel`",
    ),
    (edit_workers("user_data: '%endpoint:api%'"), "pools.workers.user_data", "%endpoint:api%", "no valid values"),
    (
        edit_workers("metadata: {a: '%var:b%'}"),
        "pools.workers.metadata.a",
        "%var:b% works only in user data",
        "%index%",
    ),
    (edit_workers(f"metadata: {{a: {'x' * 249}%node%}}"), "pools.workers.metadata.a", "255 characters", "Shorten"),
    (
        "ssh: {existing_keypair: a, public_key: " + make_public_key("a") + "}",
        "ssh.existing_keypair",
        "both set",
        "Keep",
    ),
    ("nodes: {worker-1: {state: absent}}", "nodes.worker-1", "'worker-1' does not belong to any pool", "`workers-0`"),
    (edit_nodes("state: absent, replace: 3f2a9c1e"), "nodes.workers-0.replace", "absent node", "Keep"),
    (edit_nodes("addresses: {main: 10.9.0.5}"), "nodes.workers-0.addresses.main", "10.9.0.5 is outside", "10.10.0.254"),
    (
        edit_nodes("addresses: {main: 10.10.0.1}"),
        "nodes.workers-0.addresses.main",
        "10.10.0.1 is the gateway",
        "another",
    ),
    (
        edit_nodes(*["addresses: {main: 10.10.0.5}"] * 2),
        "nodes.workers-1.addresses.main",
        "assigned to workers-0",
        "once",
    ),
    (edit_nodes(*["floating_ip: 192.0.2.1"] * 2), "nodes.workers-1.floating_ip", "192.0.2.1 is also assigned", "once"),
    (
        edit_nodes(*["volumes: {d: {existing: v}}"] * 2),
        "nodes.workers-1.volumes.d.existing",
        "v is also assigned",
        "once",
    ),
    (
        f"{TWO_NETWORKS}\n" + edit_nodes("networks: a, addresses: {b: 10.1.0.5}"),
        "nodes.workers-0.addresses.b",
        "not on b",
        "Add",
    ),
    (
        f"{TWO_NETWORKS}\n" + edit_workers("networks: b, floating_ip: true"),
        "pools.workers.floating_ip",
        "reach b",
        "routed",
    ),
    ("external_network: none\n" + edit_workers("floating_ip: true"), "pools.workers.floating_ip", "external", "Remove"),
    ("external_network: none\n" + edit_network(f"{CIDR}, routed: true"), "networks.a.routed", "no router", "Remove"),
    (edit_network(""), "networks.a", "`cidr` is missing", "`existing`"),
    (edit_network(f"{CIDR}, existing: site"), "networks.a.cidr", "cannot be set on an existing network", "Remove"),
    (edit_network(f"{CIDR}, subnet: s"), "networks.a.subnet", "existing network", "existing"),
    (edit_network(f"{CIDR}, gateway: 10.9.0.1"), "networks.a.gateway", "10.9.0.1 is outside", "10.0.0.254"),
    (
        edit_network(f"{CIDR}, allocation_pools: 10.0.0.1-10.0.0.99"),
        "networks.a.allocation_pools",
        "gateway 10.0.0.1",
        "Exclude",
    ),
    (
        edit_network(f"{CIDR}, allocation_pools: 10.0.0.9-10.0.1.9"),
        "networks.a.allocation_pools",
        "10.0.1.9",
        "10.0.0.254",
    ),
    (edit_network(f"{CIDR}, allocation_pools: 10.0.0.2-10.0.0.7"), "networks.a.cidr", "addresses for 5", "Widen"),
    (edit_network(f"{CIDR}, ipv6: {{cidr: 'fd00::/48'}}"), "networks.a.ipv6.cidr", "fd00::/48 is not a /64", "/64"),
    (edit_network(f"{CIDR}, ipv6: {{}}"), "networks.a.ipv6", "`cidr` is missing", "subnet_pool"),
    (edit_network(f"{CIDR}, mtu: 1000, ipv6: {{subnet_pool: p}}"), "networks.a.mtu", "1000 is too small", "1280"),
    (TWO_NETWORKS.replace("10.1.0.0/24", "10.0.0.128/25"), "networks.b.cidr", "10.0.0.128/25 overlaps", "overlap"),
    (
        TWO_NETWORKS.replace("/24", "/24, ipv6: {cidr: 'fd00::/64'}"),
        "networks.b.ipv6.cidr",
        "fd00::/64 overlaps",
        "overlap",
    ),
    ("router: {existing: r, snat: true}", "router.snat", "existing router", "Remove"),
    ("endpoints: {api: {ports: 1}}", "endpoints.api", "`pool` is missing", "Set `pool`"),
    (edit_endpoint("scheme: https"), "endpoints.api", "`ports` is missing", "6443"),
    (edit_endpoint("ports: [80, '80:81']"), "endpoints.api.ports", "[80, 80]", "once"),
    (
        edit_endpoint("ports: '443:2379', floating_ip: true"),
        "endpoints.api.floating_ip",
        "cannot have a floating IP",
        "Remove",
    ),
    (edit_endpoint("via: virtual_ip, ports: '80:81'"), "endpoints.api.ports", "cannot forward 80:81", "load_balancer"),
    (edit_endpoint("via: virtual_ip, zone: z"), "endpoints.api.zone", "does not support `zone`", "load_balancer"),
    (
        edit_endpoint("ports: 1") + "\npools: {masters: {state: absent}}",
        "endpoints.api.pool",
        "'masters' is absent",
        "Remove",
    ),
    (
        f"{TWO_NETWORKS}\ndefaults: {{networks: a}}\n" + edit_endpoint("ports: 1, network: b"),
        "endpoints.api.network",
        "network b",
        "Add",
    ),
]
# One invalid value that would also fail other rules: the edit, and the reported key.
CASCADING_ERRORS = [
    ("defaults: {image: null, imgae: ubuntu}", "defaults.imgae"),
    ("defaults: {image: [a, b]}\n" + edit_nodes("labels: {}"), "defaults.image"),
    ("defaults: ubuntu", "defaults"),
    ("defaults: null\ndefault: {image: i, flavor: f}", "default"),
    ("pools: [masters]\n" + edit_nodes("labels: {}") + "\n" + edit_endpoint("ports: 1"), "pools"),
    ("pools: {workers: 3}\n" + edit_nodes("labels: {}"), "pools.workers"),
    ("pools: {old: {state: absnet}}", "pools.old.state"),
    ("flavors: {small: {cores: 1, ram: 1024}}", "flavors.small.ram"),
    (edit_workers("count: null, cuont: 3"), "pools.workers.cuont"),
    (edit_workers("image: ''") + "\n" + edit_nodes("labels: {}"), "pools.workers.image"),
    (edit_workers("affinity: anti, max_server_per_host: 2"), "pools.workers.affinity"),
    (edit_workers("ingress: {protocol: ping, allow_from: '::/0'}"), "pools.workers.ingress.protocol"),
    (edit_workers("vars: [a], user_data: '%var:a%'"), "pools.workers.vars"),
    (edit_workers("count: 300") + "\nnetworks: 10.0.0.0/16", "networks"),
    (edit_workers("networks: a") + "\nnetworks: {a: 10.0.0.0/24}", "networks.a"),
    (
        edit_workers("networks: b, floating_ip: true") + "\n" + TWO_NETWORKS[:-2] + ", routed: yse}}",
        "networks.b.routed",
    ),
    (edit_network("existing: [a, b], subnet: s"), "networks.a.existing"),
    (edit_network(f"{CIDR}, allocation_pools: 10.0.0.9-10.0.0.8"), "networks.a.allocation_pools"),
    (edit_network("cdir: 10.0.0.0/24"), "networks.a.cdir"),
    (edit_endpoint("via: vip"), "endpoints.api.via"),
    ("defaults: {image: null}\npools: {masters: null}\n" + edit_nodes("labels: {}"), "pools.workers"),
]


def get_only_diagnostic(edit):
    text = yaml.dump(apply_edits(edit), Dumper=yaml.CSafeDumper, sort_keys=False)
    (diagnostic,) = get_diagnostics(text)
    assert Path(diagnostic.location.file).name == "lab.yaml"
    assert diagnostic.location.key.rpartition(".")[2] in text.splitlines()[diagnostic.location.line - 1]
    return diagnostic


@pytest.mark.parametrize(
    ("edit", "expected_key", "expected_message", "expected_hint"), INVALID_VALUES + CROSS_FIELD_ERRORS
)
def test_invalid_edit_reports_one_diagnostic_with_line_value_and_hint(
    edit, expected_key, expected_message, expected_hint
):
    diagnostic = get_only_diagnostic(edit)
    assert diagnostic.location.key == expected_key
    assert expected_message in diagnostic.message
    assert expected_hint in diagnostic.hint


@pytest.mark.parametrize(("edit", "expected_key"), CASCADING_ERRORS)
def test_invalid_value_causes_no_cascading_errors(edit, expected_key):
    assert get_only_diagnostic(edit).location.key == expected_key


def test_all_diagnostics_are_reported_sorted_by_file_and_line():
    text = "extends: base.yaml\nprotect: 2\npools:\n  workers: {after: nobody}\n  extra: {}\nprotect: true\n"
    diagnostics = get_diagnostics(text, {"base.yaml": BASE + "tgas: a"})
    locations = [(Path(diagnostic.location.file).name, diagnostic.location.line) for diagnostic in diagnostics]
    assert locations == [("base.yaml", 5), *(("lab.yaml", line) for line in (2, 4, 5, 5, 6))]


def test_invalid_list_item_is_reported_at_its_line():
    (diagnostic,) = get_diagnostics(BASE + "ssh:\n  allow_from:\n    - 10.0.0.0/8\n    - office\n")
    assert diagnostic.location.line == 8


@pytest.mark.parametrize("text", ["", "# soon\n", "---\n", "defaults: {image: i}"])
def test_file_without_resources_is_rejected(text):
    assert [diagnostic.message for diagnostic in get_diagnostics(text)] == ["the file declares no resources"]
