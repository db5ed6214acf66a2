"""A small cluster, and a change for each managed attribute in the registry. A batch's changes are applied in order."""

from tests.e2e.drift_changes import (
    add_member,
    add_rule,
    change_field,
    change_fields,
    delete_default_egress,
    delete_members,
    delete_object,
    delete_subports,
    detach_port,
    fail_load_balancer,
    remove_interface,
    resize_node_group,
    run_volume_action,
    upgrade_magnum_cluster,
)

STACK_FILE = {
    "tags": ["team-a"],
    "networks": {
        "main": {"cidr": "10.10.0.0/24", "allocation_pools": [{"start": "10.10.0.10", "end": "10.10.0.99"}]},
        "spare": {"cidr": "10.11.0.0/24", "routed": True},
        "vlan": {"cidr": "10.13.0.0/24"},
        "lab": {
            "cidr": "10.12.0.0/24",
            "dns": "9.9.9.9",
            "mtu": 1400,
            "allocation_pools": [{"start": "10.12.0.10", "end": "10.12.0.99"}],
        },
    },
    "defaults": {"networks": ["main"]},
    "pools": {
        "masters": {
            "count": 1,
            "floating_ip": True,
            "volumes": {name: {"size_gb": 1} for name in ("data", "grown", "failed")},
            "metadata": {"rack": "a", "join_token": "not-a-real-token"},
        },
        "workers": {
            "count": 1,
            "floating_ip": False,
            "allowed_addresses": ["10.244.0.0/16"],
            "ports": {"main": {"vnic_type": "normal", "trunk": {"vlan": 100}}},
        },
    },
    "endpoints": {
        "api": {"pool": "masters", "ports": [80, 6443], "via": "load_balancer", "allow_from": ["203.0.113.0/24"]}
    },
}
_LABELS = {"description": "edited", "tags": []}
_DISABLED = {"name": "edited", "admin_state_up": False}

CORRECTABLE_BATCHES = {
    "common": [
        delete_object("VolumeAttach", "data"),
        change_field("FloatingIp", "masters-0", "port_id", None),
        delete_object("SecGroupRule", "tcp.22"),
        add_rule(),
        delete_default_egress(),
        remove_interface("spare"),
        delete_members("tcp.6443"),
        add_member("tcp.80"),
        change_field("Listener", "tcp.6443", "allowed_cidrs", []),
        delete_object("Monitor", "tcp.6443"),
        change_field("Port", "masters-0", "admin_state_up", False),
        *change_fields("Port", "workers-0", allowed_address_pairs=[], security_groups=[], port_security_enabled=False),
    ],
    "attributes": [
        *change_fields("FloatingIp", "api", **_LABELS, port_id=None),
        change_field("FloatingIp", "masters-0", "port_id", None),
        change_field("FloatingIpAssociate", "workers-0", "port_id", None),
        *change_fields("Router", "", **_LABELS, admin_state_up=False, external_gateway_info={}),
        *change_fields("Network", "lab", **_LABELS, admin_state_up=False, mtu=1300, port_security_enabled=False),
        *change_fields("Subnet", "lab", **_LABELS, enable_dhcp=False, gateway_ip="10.12.0.1", dns_nameservers=[]),
        change_field("Subnet", "lab", "allocation_pools", [{"start": "10.12.0.20", "end": "10.12.0.29"}]),
        *change_fields("SecGroup", "nodes", **_LABELS, name="edited"),
        *change_fields("Port", "masters-0", **_LABELS, name="edited", fixed_ips=[{"ip_address": "10.10.0.150"}]),
        delete_subports(),
        *change_fields("Trunk", "", **_LABELS, **_DISABLED),
        detach_port("workers-0"),
        change_field("Port", "workers-0", "binding:vnic_type", "direct"),
        *change_fields("Volume", "data", name="edited", description="edited"),
        change_field("Instance", "masters-0", "metadata", None, "/metadata", {"metadata": {"rack": "b"}}, "POST"),
        *change_fields("Instance", "masters-0", tags=[]),
        *change_fields("Monitor", "tcp.80", **_DISABLED, delay=20, timeout=7, max_retries=5),
        *change_fields("Pool", "tcp.80", **_DISABLED, lb_algorithm="LEAST_CONNECTIONS"),
        *change_fields("Listener", "tcp.80", **_DISABLED, timeout_client_data=1000, timeout_member_data=1000),
        change_field("Listener", "tcp.6443", "default_pool_id", None),
        *change_fields("LoadBalancer", "", **_LABELS, **_DISABLED),
    ],
    "deletions": [
        *(change_field("FloatingIp", name, "port_id", None) for name in ("api", "masters-0")),
        change_field("FloatingIpAssociate", "workers-0", "port_id", None),
        *map(remove_interface, ("main", "spare")),
        delete_object("Router", ""),
        change_field("Port", "masters-0", "security_groups", []),
        delete_object("SecGroup", "pool-masters"),
        delete_object("ServerGroup", "workers"),
        detach_port("workers-0"),
        delete_object("Trunk", ""),
        *(delete_object(kind, name) for kind in ("Monitor", "Pool", "Listener") for name in ("tcp.80", "tcp.6443")),
        delete_object("Members", "tcp.80"),
        delete_object("LoadBalancer", ""),
    ],
}
UNCORRECTABLE_BATCH = [
    delete_object("FloatingIp", "masters-0"),
    delete_object("FloatingIpAssociate", "workers-0"),
    delete_object("Instance", "workers-0"),
    delete_object("Trunk", ""),
    delete_object("Port", "workers-0"),
    delete_object("Subnet", "lab"),
    delete_object("Network", "lab"),
    delete_object("Volume", "data"),
    run_volume_action("grown", "size", {"os-extend": {"new_size": 2}}),
    run_volume_action("failed", "status", {"os-reset_status": {"status": "error"}}),
    fail_load_balancer(),
]
MAGNUM_EDITS = [
    resize_node_group("Cluster", "default-worker", 3),
    resize_node_group("NodeGroup", "gpu", 2),
    upgrade_magnum_cluster(),
]
MAGNUM_BATCH = [
    delete_object("NodeGroup", "gpu"),
    delete_object("Cluster", ""),
    delete_object("ClusterTemplate", "k8s"),
]
