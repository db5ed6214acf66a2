"""A new, warmed-up sandbox for each runner, with its request log, CPU usage and resources."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import psutil
from openstack.compute.v2.server import Server
from openstack.config import OpenStackConfig
from openstack.connection import Connection

from oscluster.sandbox import Sandbox, processes
from oscluster.sandbox.daemon.access_log import Request
from tools import CHECKOUT
from tools.environment import build_isolated_environment

from . import cluster
from .results import PROFILED_SERVICES, Measurement
from .timer import Command, get_cpu_seconds

PROJECT = "sandbox"
BOOT_SPREAD = 1 / 3
PROVIDER_USER_AGENT = "gophercloud"


class Port(TypedDict):
    id: str
    device_id: str
    security_groups: list[str]


class FloatingIp(TypedDict):
    port_id: str | None


class SecurityGroupRule(TypedDict):
    security_group_id: str
    remote_ip_prefix: str | None


@dataclass(frozen=True, kw_only=True)
class BenchmarkCloud:
    sandbox: Sandbox
    temporary_directory: Path

    def build_env(self, project: str = PROJECT) -> dict[str, str]:
        return build_isolated_environment() | self.sandbox.env(project)

    def build_peer_command(self, module: str, *arguments: str, project: str = PROJECT) -> Command:
        command_line = [sys.executable, "-m", f"benchmarks.peers.{module}", *arguments]
        return Command(arguments=command_line, directory=CHECKOUT, env=self.build_env(project))

    def list_requests(self, start_time: float) -> list[Request]:
        return [request for request in self.sandbox.requests(internal=True) if request.time >= start_time]

    def get_service_cpu_seconds(self) -> dict[str, float]:
        pids = {service: processes.read_pid(self.sandbox.root, service) for service in PROFILED_SERVICES}
        return {service: get_cpu_seconds(psutil.Process(pid)) for service, pid in pids.items()}

    def list_server_ids(self) -> set[str]:
        return {server.id for server in self._open_connection().compute.servers(details=False)}

    def set_boot_seconds(self, mean_seconds: float) -> None:
        """Spread the boot times, so that no result depends on where one constant falls between a tool's polls."""
        self.sandbox.set(boot_seconds=mean_seconds, boot_spread_seconds=mean_seconds * BOOT_SPREAD)

    def verify_cluster(self, node_count: int, previous_server_ids: set[str], kept_count: int) -> list[str]:
        """Return how the project differs from a cluster of `node_count` with `kept_count` of `previous_server_ids`."""
        connection = self._open_connection()
        servers = list(connection.compute.servers())
        floating_ips = connection.network.get("/floatingips").json()["floatingips"]
        differences = find_cluster_differences(
            node_count,
            servers=servers,
            ports=connection.network.get("/ports").json()["ports"],
            floating_ips=floating_ips,
            rules=connection.network.get("/security-group-rules").json()["security_group_rules"],
        )
        own_networks = connection.network.networks(project_id=connection.current_project_id)
        counts = {
            "previous servers": (len(previous_server_ids & {server.id for server in servers}), kept_count),
            "floating IPs": (len(floating_ips), node_count),
            "networks": (len(list(own_networks)), len(cluster.CIDRS) if node_count else 0),
        }
        return differences + [
            f"{count} {label}, expected {expected}" for label, (count, expected) in counts.items() if count != expected
        ]

    def _open_connection(self) -> Connection:
        config_files = [self.build_env()["OS_CLIENT_CONFIG_FILE"]]
        config = OpenStackConfig(config_files=config_files, secure_files=[os.devnull], load_envvars=False)
        return Connection(config=config.get_one(PROJECT, api_timeout=300))


@contextmanager
def start_cloud(boot_seconds: float) -> Iterator[BenchmarkCloud]:
    """Start an empty sandbox, and delete it on exit. A reused one would have larger tables and other boot times."""
    with tempfile.TemporaryDirectory(prefix="oscluster-bench-", ignore_cleanup_errors=True) as directory:
        cloud = BenchmarkCloud(sandbox=Sandbox(Path(directory, "cloud")), temporary_directory=Path(directory))
        try:
            cloud.sandbox.up(extra=["heat"])
            # Building one node with Heat, in another project, warms up every service that a runner uses.
            warm_up_project = cloud.sandbox.add_project("warm-up").cloud
            cloud.build_peer_command("heat", "create", "1", project=warm_up_project).run_untimed()
            cloud.set_boot_seconds(boot_seconds)
            yield cloud
        finally:
            cloud.sandbox.down()


def count_api_calls(measurement: Measurement, requests: Iterable[Request]) -> None:
    """Add `requests` to the call counts of `measurement`."""
    for request in requests:
        if request.internal:
            measurement.internal_call_count += 1
            continue
        measurement.api_call_count += 1
        if PROVIDER_USER_AGENT not in request.user_agent and "marker=" not in request.query:
            measurement.program_call_count += 1


def find_cluster_differences(
    node_count: int,
    *,
    servers: Sequence[Server],
    ports: Sequence[Port],
    floating_ips: Sequence[FloatingIp],
    rules: Sequence[SecurityGroupRule],
) -> list[str]:
    ssh_groups = [[rule["security_group_id"]] for rule in rules if rule["remote_ip_prefix"] == cluster.SSH_SOURCE_CIDR]
    nic_counts = Counter(port["device_id"] for port in ports if port["security_groups"] in ssh_groups)
    public_port_ids = {floating_ip["port_id"] for floating_ip in floating_ips}
    public_server_ids = {port["device_id"] for port in ports if port["id"] in public_port_ids}
    counts = {
        "servers": len(servers),
        "active servers": sum(server["status"] == "ACTIVE" for server in servers),
        "servers with two NICs in the security group": sum(nic_counts[server["id"]] == 2 for server in servers),
        "servers with a floating IP": sum(server["id"] in public_server_ids for server in servers),
        "servers with a config drive": sum(bool(server["has_config_drive"]) for server in servers),
    }
    used_zones = {server["availability_zone"] for server in servers}
    return [
        *(f"{count} {label}, expected {node_count}" for label, count in counts.items() if count != node_count),
        *(f"no server in {zone}" for zone in cluster.ZONES[:node_count] if zone not in used_zones),
    ]
