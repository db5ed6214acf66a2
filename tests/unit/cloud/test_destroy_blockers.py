from types import SimpleNamespace

import pytest

from oscluster import naming
from oscluster.cloud.destroy_blockers import find_blockers

ROUTE = {"destination": "10.244.0.0/24", "nexthop": "10.10.0.20"}
BALANCER = {"id": "lb", "name": "web", "vip_port_id": "vip", "vip_network_id": "net", "project_id": "project-1"}


def make_entry(kind, id_, name="lab", **fields):
    return {"urn": f"{kind}::{name}", "type": f"openstack:module:{kind}", "custom": True, "id": id_} | fields


ENTRIES = [
    {"urn": "::lab", "type": naming.CLUSTER, "inputs": {"record": {"id": "stack"}}},
    {"urn": "::node", "type": naming.NODE},
    make_entry("Instance", "node-server", parent="::node"),
    make_entry("Instance", "program-server", "extra"),
    make_entry("Network", "net", "lab-main"),
    make_entry("Subnet", "subnet", outputs={"cidr": "10.10.0.0/24", "networkId": "net"}),
    make_entry("SecGroup", "group", "lab.nodes"),
    make_entry("Router", "router"),
    make_entry("RouterInterface", "interface", outputs={"routerId": "router", "subnetId": "subnet"}),
]


def make_port(id_, owner="", device="", **attributes):
    identity = {"id": id_, "device_owner": owner, "device_id": device}
    return {"name": "", "network_id": "net", "project_id": "project-1"} | identity | attributes


def list_blockers(*ports, entries=ENTRIES, **lists):
    lists["ports"] = ports
    cloud = SimpleNamespace(project_id="project-1", list=lambda service, path, key, **_: lists.get(key, []))
    return find_blockers(cloud, {"deployment": {"resources": entries}}, "my cloud")


def test_managed_service_and_unrelated_ports_are_not_blockers():
    ports = [
        make_port("interface", "network:router_interface", "router"),
        make_port("vip"),
        make_port("a", "network:dhcp"),
        make_port("b", description="oscluster:stack"),
        make_port("c", "network:router_centralized_snat", "router"),
        make_port("d", name="octavia-lb-vrrp-1"),
        make_port("e", "network:router_gateway", "router", network_id="public"),
        make_port("f", "compute:az1", "program-server"),
        make_port("g", network_id="existing"),
    ]
    entries = [*ENTRIES, make_entry("LoadBalancer", "lb")]
    assert list_blockers(*ports, entries=entries, loadbalancers=[BALANCER]) == []


def test_port_commands_depend_on_device_owner():
    blockers = list_blockers(
        make_port("p", "compute:az1", "s; x", project_id="project-2"), make_port("q", "network:router_interface", "r")
    )
    prefix = "openstack --os-cloud 'my cloud'"
    assert [(blocker.owner, blocker.commands) for blocker in blockers] == [
        ("server s; x; project project-2", (f"{prefix} server remove port 's; x' p", f"{prefix} port delete p")),
        ("router r", (f"{prefix} router remove port r q",)),
    ]


@pytest.mark.parametrize(
    ("port", "expected_path"),
    [
        (make_port("p"), "ports/p"),
        (make_port("p", "compute:az1", "node-server"), "ports/p"),
        (
            make_port("p", "network:router_interface", "router", network_id="x"),
            "routers/router/remove_router_interface",
        ),
        (make_port("p", "compute:az1", "other-server"), None),
        (make_port("p", "network:router_interface", "other-router"), None),
        (make_port("p", project_id="project-2"), None),
        (make_port("p", network_id="existing", security_groups=["group"]), None),
    ],
)
def test_port_is_removable_only_if_no_foreign_device_project_or_network_changes(port, expected_path):
    (blocker,) = list_blockers(port)
    assert (blocker.removal and blocker.removal.path) == expected_path


@pytest.mark.parametrize(
    "port",
    [
        make_port("p", description="oscluster:other"),
        make_port("p", "network:router_interface", "router", network_id="x"),
    ],
)
def test_port_of_another_stack_has_no_command_and_no_removal(port):
    (blocker,) = list_blockers(port, subnets=[{"id": "x-v4", "description": "oscluster:other"}])
    assert "destroy that stack first" in blocker.owner
    assert (blocker.commands, blocker.removal) == ((), None)


def test_route_blocks_only_if_its_next_hop_is_in_a_subnet_of_the_stack():
    routers = [
        {"id": "router", "name": "lab", "routes": [ROUTE, ROUTE | {"nexthop": "192.0.2.1"}]},
        {"id": "unrelated", "name": "", "routes": [ROUTE]},
    ]
    (blocker,) = list_blockers(routers=routers)
    assert blocker.removal.body == {"router": {"routes": [ROUTE]}}
    assert blocker.commands[0].endswith("remove route --route destination=10.244.0.0/24,gateway=10.10.0.20 router")


def test_route_on_existing_router_is_not_removable():
    entries = [entry for entry in ENTRIES if entry.get("id") != "router"]
    (blocker,) = list_blockers(entries=entries, routers=[{"id": "router", "name": "shared", "routes": [ROUTE]}])
    assert blocker.removal is None


def test_route_that_the_program_declares_is_not_a_blocker():
    inputs = {"routerId": "router", "destinationCidr": ROUTE["destination"], "nextHop": ROUTE["nexthop"]}
    entries = [*ENTRIES, make_entry("RouterRoute", "route", inputs=inputs)]
    assert list_blockers(entries=entries, routers=[{"id": "router", "name": "lab", "routes": [ROUTE]}]) == []


def test_resources_on_the_network_of_a_magnum_cluster_are_never_removable():
    lists = {"loadbalancers": [BALANCER], "clusters": [{"uuid": "magnum", "fixed_network": "net"}]}
    assert [blocker.removal for blocker in list_blockers(make_port("p"), **lists)] == [None, None]
    assert list_blockers(make_port("p"), entries=[*ENTRIES, make_entry("Cluster", "magnum")], **lists) == []


@pytest.mark.parametrize("port_name", ["octavia-lb-member-1", "ovn-lb-hm-subnet"])
def test_member_of_a_load_balancer_on_another_network_blocks_through_its_port(port_name):
    port = make_port("p", "Octavia", "amphora", name=port_name)
    lists = {
        "loadbalancers": [BALANCER | {"vip_network_id": "public", "pools": [{"id": "pool"}]}],
        "members": [{"id": f"on-{subnet}", "name": "", "subnet_id": subnet} for subnet in ("subnet", "other")],
    }
    (blocker,) = list_blockers(port, **lists)
    assert (blocker.removal.path, blocker.removal.load_balancer_id) == ("lbaas/pools/pool/members/on-subnet", "lb")
    assert list_blockers(**lists) == []
    assert list_blockers(port, entries=[*ENTRIES, make_entry("LoadBalancer", "lb")], **lists) == []
    (blocker,) = list_blockers(port)
    assert (blocker.id, blocker.removal) == ("p", None)
