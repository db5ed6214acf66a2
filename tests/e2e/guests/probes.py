"""Connectivity probes. Their sockets are in a guest's or the operator's network namespace, so they start no process."""

import errno
import os
import select
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from oscluster.sandbox.daemon.guests.linux import enter_namespace
from tests.e2e.harness import wait_until

TIMEOUT_SECONDS = 3
CONVERGENCE_TIMEOUT_SECONDS = 60
SOCKET_TYPES = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM, "icmp": socket.SOCK_DGRAM}
ICMP_PROTOCOLS = {socket.AF_INET: socket.IPPROTO_ICMP, socket.AF_INET6: socket.IPPROTO_ICMPV6}
ECHO_REQUEST_TYPES = {socket.AF_INET: 8, socket.AF_INET6: 128}
UNREACHABLE_ERRORS = (errno.EHOSTUNREACH, errno.ENETUNREACH)


@dataclass(frozen=True)
class Host:
    name: str
    namespace: Path
    source_address: str | None = None
    """Default: the address that the host's routes select."""

    def __repr__(self):
        return self.name

    def create_socket(self, family, protocol):
        with enter_namespace(self.namespace):
            if protocol == "icmp":
                Path("/proc/sys/net/ipv4/ping_group_range").write_text(f"0 {os.getgid()}")
            return socket.socket(family, SOCKET_TYPES[protocol], ICMP_PROTOCOLS[family] if protocol == "icmp" else 0)

    @contextmanager
    def serve(self, port, protocol="tcp"):
        """Reply with the host's name to each TCP connection or UDP datagram on `port` during the block."""
        stopped = threading.Event()

        def reply_to_clients():
            while not stopped.is_set():
                if select.select([listener], [], [], 0.1)[0]:
                    with suppress(OSError):
                        _send_reply(listener, self.name.encode())

        with self.create_socket(socket.AF_INET6, protocol) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("::", port))
            if protocol == "tcp":
                listener.listen()
            (thread := threading.Thread(target=reply_to_clients)).start()
            try:
                yield
            finally:
                stopped.set()
                thread.join()


@dataclass(frozen=True)
class Probe:
    """Traffic from `source` to `address`. `protocol` is tcp, udp or icmp; icmp has no `port`."""

    source: Host
    address: str
    port: int = 0
    protocol: str = "tcp"

    def is_reachable(self):
        """Return whether the destination responds. ECONNREFUSED counts, so no listener is needed: firewalls drop."""
        try:
            with self._connect() as client:
                if self.protocol != "tcp":
                    client.recv(1024)
        except ConnectionRefusedError:
            pass
        except OSError as error:
            if isinstance(error, TimeoutError) or error.errno in UNREACHABLE_ERRORS:
                return False
            raise
        return True

    def fetch_reply(self):
        """Return the first text that the destination sends, such as the name from `Host.serve`, or None."""
        with suppress(OSError), self._connect() as client:
            return client.recv(1024).decode()
        return None

    @contextmanager
    def _connect(self):
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        with self.source.create_socket(family, self.protocol) as client:
            client.settimeout(TIMEOUT_SECONDS)
            if self.source.source_address:
                client.bind((self.source.source_address, 0))
            client.connect((self.address, self.port))
            if self.protocol != "tcp":
                client.send(struct.pack("!B7x", ECHO_REQUEST_TYPES[family]))
            yield client


def assert_connectivity(*, allowed, denied=()):
    """Wait until every `allowed` probe is reachable and no `denied` one is, then assert that this is stable."""
    assert allowed, "a denied probe proves nothing without an allowed one"
    expected = dict.fromkeys(allowed, True) | dict.fromkeys(denied, False)
    mismatches = {}

    def has_converged():
        with ThreadPoolExecutor(len(expected)) as executor:
            results = dict(zip(expected, executor.map(Probe.is_reachable, expected), strict=True))
        mismatches.clear()
        mismatches.update({probe: result for probe, result in results.items() if result != expected[probe]})
        return not mismatches

    # OVN applies a change asynchronously. The second pass detects a denied probe that failed only by being early.
    with suppress(AssertionError):
        wait_until(lambda: has_converged() and (not denied or has_converged()), CONVERGENCE_TIMEOUT_SECONDS)
    assert not mismatches, f"unexpected reachability: {mismatches}"


def _send_reply(listener, reply):
    if listener.type == socket.SOCK_DGRAM:
        listener.sendto(reply, listener.recvfrom(1024)[1])
    else:
        with listener.accept()[0] as connection:
            connection.send(reply)
