"""`isolated`, `egress`, rules limited by `networks`, and trunks, on booted guests."""

import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from oscluster.sandbox.daemon.guests.linux import enter_namespace
from tests.e2e.guests.probes import TIMEOUT_SECONDS, Probe, assert_connectivity

pytestmark = pytest.mark.soak

NFS_PORT, METRICS_PORT, OTHER_PORT = 2049, 9100, 8080
STACK_FILE = {
    "networks": {"main": {"cidr": "10.10.0.0/24", "dns": "9.9.9.9"}, "data": {"cidr": "10.11.0.0/24"}},
    "defaults": {"config_drive": True},
    "pools": {
        "workers": {"count": 1},
        "monitoring": {"role": "other", "count": 1, "ports": {"main": {"trunk": {"data": 100}}}},
        "storage": {"role": "other", "count": 2, "ingress": [{"ports": 80, "allow_from": "192.0.2.0/24"}]},
    },
}
POLICY = {
    "isolated": True,
    "ingress": [
        {"ports": NFS_PORT, "protocol": "udp", "from_pools": "workers", "networks": "data"},
        {"ports": METRICS_PORT, "from_pools": "monitoring"},
    ],
    "egress": [
        {"ports": 443, "allow_to": "203.0.113.0/24"},
        {"ports": 53, "protocol": "udp", "allow_to": "9.9.9.9"},
    ],
}


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.write_file(STACK_FILE)
    harness.up()
    harness.wait_for_boot()
    return harness


@contextmanager
def assert_uninterrupted(flows):
    """Assert that no packet is dropped during the block. A flow is a client, a server, its address and a UDP port."""
    stopped = threading.Event()

    def count_replies(client, server, address, port):
        # Each probe is a new connection without retransmission, so it detects even a short interruption.
        reply_count = 0
        while not stopped.wait(0.02):
            assert Probe(client, address, port, "udp").fetch_reply() == server.name, f"{client} to {address}:{port}"
            reply_count += 1
        return reply_count

    with ExitStack() as stack, ThreadPoolExecutor(len(flows)) as executor:
        for server, port in {(server, port) for _, server, _, port in flows}:
            stack.enter_context(server.serve(port, "udp"))
        assert_connectivity(allowed=[Probe(client, address, port, "udp") for client, _, address, port in flows])
        futures = [executor.submit(count_replies, *flow) for flow in flows]
        try:
            yield
        finally:
            stopped.set()
        assert all(future.result() for future in futures)


@contextmanager
def assert_connection_survives(client, server, address, port):
    """Assert that a TCP connection from before the block still carries data in both directions after it."""
    with (
        server.create_socket(socket.AF_INET, "tcp") as listener,
        client.create_socket(socket.AF_INET, "tcp") as outgoing,
    ):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("0.0.0.0", port))
        listener.listen()
        outgoing.settimeout(10 * TIMEOUT_SECONDS)
        outgoing.connect((address, port))
        with listener.accept()[0] as incoming:
            yield
            for sender, receiver in ((incoming, outgoing), (outgoing, incoming)):
                receiver.settimeout(TIMEOUT_SECONDS)
                sender.send(b"data")
                assert receiver.recv(4) == b"data"


def test_policy_applies_without_interrupting_allowed_traffic(harness):
    addresses = {name: node["addresses"] for name, node in harness.get_outputs()["nodes"].items()}
    worker, monitor, first, second = map(harness.get_host, ("workers-0", "monitoring-0", "storage-0", "storage-1"))
    main_address, data_address = addresses["storage-0"]["main"], addresses["storage-0"]["data"]
    operator_address, other_address = harness.operator.source_address, harness.other_operator.source_address
    allowed = [
        Probe(second, main_address, OTHER_PORT),
        Probe(monitor, main_address, METRICS_PORT),
        Probe(first, addresses["workers-0"]["main"], OTHER_PORT),
        Probe(first, operator_address, 443),
        Probe(worker, other_address, 443),
    ]
    denied = [
        Probe(worker, main_address, METRICS_PORT),  # another pool
        Probe(monitor, main_address, OTHER_PORT),  # another port
        Probe(worker, main_address, NFS_PORT, "udp"),  # another network
        Probe(first, other_address, 443),  # another destination
        Probe(first, operator_address, OTHER_PORT),
    ]
    flows = [
        (worker, first, data_address, NFS_PORT),
        (second, first, main_address, OTHER_PORT),
        (first, second, addresses["storage-1"]["main"], OTHER_PORT),
        (first, worker, addresses["workers-0"]["main"], OTHER_PORT),
    ]
    snapshots = harness.get_server_snapshots()
    with assert_uninterrupted(flows), assert_connection_survives(monitor, first, main_address, METRICS_PORT):
        assert_connectivity(allowed=allowed + denied)
        with harness.edit_temporarily({"pools": {"storage": POLICY}}):
            harness.up()
            assert_connectivity(allowed=allowed, denied=denied)
        harness.up()
        assert_connectivity(allowed=allowed + denied)
    assert harness.get_server_snapshots() == snapshots


def test_new_node_of_restricted_pool_gets_address_and_resolves_names(harness):
    harness.edit_file({"pools": {"storage": POLICY | {"count": 3}}})
    harness.up()
    harness.wait_for_boot("storage-2")
    node, operator_address = harness.get_host("storage-2"), harness.operator.source_address
    assert "dynamic" in harness.run_on_node("storage-2", "ip -4 address show scope global").stdout
    assert operator_address in harness.run_on_node("storage-2", "getent ahostsv4 operator.example.org").stdout
    assert_connectivity(allowed=[Probe(node, operator_address, 443)], denied=[Probe(node, operator_address, 80)])


def is_arp_answered(host, interface, vlan_id, source_address, target_address):
    """Send a tagged ARP request as a VLAN interface would: the guests' kernel may lack the 8021q module."""
    with enter_namespace(host.namespace):
        raw_socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(socket.ETH_P_ALL))
    with raw_socket, suppress(TimeoutError):
        raw_socket.bind((interface, 0))
        mac_address, target = raw_socket.getsockname()[4], socket.inet_aton(target_address)
        header = struct.pack("!6s6sHHH", b"\xff" * 6, mac_address, socket.ETHERTYPE_VLAN, vlan_id, socket.ETHERTYPE_ARP)
        request = struct.pack(
            "!HHBBH6s4s6x4s", 1, socket.ETHERTYPE_IP, 6, 4, 1, mac_address, socket.inet_aton(source_address), target
        )
        raw_socket.send(header + request)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (timeout_seconds := deadline - time.monotonic()) > 0:
            raw_socket.settimeout(timeout_seconds)
            frame = raw_socket.recv(1500)
            # The kernel removes the tag of a received frame.
            if int.from_bytes(frame[12:14]) == socket.ETHERTYPE_ARP and frame[28:32] == target:
                return True
    return False


def test_subport_reaches_its_network_only_on_its_vlan(harness):
    nodes = harness.get_outputs()["nodes"]
    interface = harness.run_on_node("monitoring-0", "ip route show default").stdout.split()[4]
    addresses = [nodes[name]["addresses"]["data"] for name in ("monitoring-0", "workers-0")]
    assert is_arp_answered(harness.get_host("monitoring-0"), interface, 100, *addresses)
    assert not is_arp_answered(harness.get_host("monitoring-0"), interface, 101, *addresses)
