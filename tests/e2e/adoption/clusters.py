"""Build and delete the source clusters, and capture what an adoption must not change."""

import os
import shutil
from ipaddress import ip_address, ip_network
from itertools import product
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from benchmarks.tofu_provider import ensure_mirror
from tests.e2e.harness import wait_until

DIRECTORY = Path(__file__).parent
PRIVATE_KEY = Ed25519PrivateKey.generate()
PUBLIC_KEY = PRIVATE_KEY.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
JOIN_TOKEN = "abcdef.0123456789abcdef"
OUTSIDE_ADDRESSES = ("203.0.113.9", "198.51.100.9", "192.0.2.53", "2001:db8::9")
SERVICES = (("icmp", 8), ("icmp", 13), ("udp", 53), *product(["tcp"], (22, 80, 443, 6443, 30000, 32767)))


def prepare_new_stack(harness):
    """Remove the harness's Pulumi stack and its config, so that `adopt` must create them."""
    harness.run_pulumi("stack", "rm", "--yes")
    harness.set_env({"OS_CLOUD": harness.project.cloud})
    return harness


def create_plain_servers(harness, names):
    """Create a server for each of `names` on a new network. Nova creates the ports, in the default security group."""
    network = harness.cloud.network.create_network(name="lab")
    harness.cloud.network.create_subnet(network_id=network.id, cidr="10.20.0.0/24", ip_version=4)
    image, flavor = harness.cloud.image.find_image("ubuntu-24.04"), harness.cloud.compute.find_flavor("m1.small")
    for name in names:
        server = {"name": name, "imageRef": image.id, "flavorRef": flavor.id, "networks": [{"uuid": network.id}]}
        harness.cloud.compute.post("/servers", json={"server": server}, raise_exc=True)
    wait_until(lambda: all(server["status"] == "ACTIVE" for server in harness.list_servers()))


def create_heat_stack(harness, name, template=None):
    body = {
        "stack_name": name,
        "template": template or (DIRECTORY / "heat_cluster.yaml").read_text(),
        "files": {"file:///elsewhere/node.yaml": (DIRECTORY / "heat_node.yaml").read_text()},
        "environment": {"resource_registry": {"Cluster::Node": "file:///elsewhere/node.yaml"}},
        "parameters": {"public_key": PUBLIC_KEY, "join_token": JOIN_TOKEN},
    }
    harness.cloud.orchestration.post("/stacks", json=body, raise_exc=True)
    wait_until(lambda: not find_heat_stack(harness, name)["stack_status"].endswith("IN_PROGRESS"), 600)
    stack = find_heat_stack(harness, name)
    assert stack["stack_status"] == "CREATE_COMPLETE", stack["stack_status_reason"]


def find_heat_stack(harness, name):
    return next(iter(harness.cloud.orchestration.get("/stacks", params={"name": name}).json()["stacks"]), None)


def add_group_member(harness, name, group):
    """Update the nested stack of `group` as a scaling policy does. The sandbox's Heat cannot create a policy's user."""
    heat = harness.cloud.orchestration
    resource = heat.get(f"/stacks/{name}/{find_heat_stack(harness, name)['id']}/resources/{group}").json()["resource"]
    url = next(link["href"] for link in resource["links"] if link["rel"] == "nested")
    template = heat.get(f"{url}/template").json()
    template["resources"]["added"] = next(iter(template["resources"].values()))
    heat.patch(url, json={"template": template}, raise_exc=True)
    wait_until(lambda: heat.get(url).json()["stack"]["stack_status"] == "UPDATE_COMPLETE")


def delete_heat_stack(harness, name):
    harness.cloud.orchestration.delete(f"/stacks/{name}/{find_heat_stack(harness, name)['id']}", raise_exc=True)
    wait_until(lambda: not find_heat_stack(harness, name))


def apply_tofu_module(harness):
    """Create the cluster of cluster.tf, with its state in the harness's directory."""
    shutil.copy(DIRECTORY / "cluster.tf", harness.directory)
    harness.set_env({"TF_CLI_CONFIG_FILE": os.devnull, "TF_VAR_public_key": PUBLIC_KEY})
    harness.run("tofu", "init", f"-plugin-dir={ensure_mirror()}")
    harness.run("tofu", "apply", "-auto-approve", "-no-color")


def capture_servers(harness):
    """Return each server's ID, addresses, volumes, status, and the actions that Nova has logged, such as a reboot."""
    snapshots = harness.get_server_snapshots()
    for name, server in harness.get_servers_by_name().items():
        actions = harness.cloud.compute.get(f"/servers/{server['id']}/os-instance-actions").json()["instanceActions"]
        snapshots[name] |= {"status": server["status"], "actions": sorted(each["action"] for each in actions)}
    return snapshots


def list_connections(harness):
    """Evaluate Neutron's rules. Return the allowed probes with `OUTSIDE_ADDRESSES`, and those between servers."""
    rules = harness.list_neutron_resources("security-group-rules")
    ports = [port for port in harness.list_neutron_resources("ports") if port["device_owner"].startswith("compute:")]
    outside, inside = set(), set()
    for port, direction, service in product(ports, ("ingress", "egress"), SERVICES):
        port_rules = [
            rule
            for rule in rules
            if rule["security_group_id"] in port["security_groups"]
            and rule["direction"] == direction
            and _matches_service(rule, *service)
        ]
        versions = {ip_address(ip["ip_address"]).version for ip in port["fixed_ips"]}
        peers = [(outside, address, ()) for address in OUTSIDE_ADDRESSES if ip_address(address).version in versions]
        peers += [(inside, peer["fixed_ips"][0]["ip_address"], peer["security_groups"]) for peer in ports]
        for allowed, address, groups in peers:
            if not port["port_security_enabled"] or any(_matches_peer(rule, address, groups) for rule in port_rules):
                allowed.add((port["fixed_ips"][0]["ip_address"], direction, service, address))
    return outside, inside


def _matches_service(rule, protocol, number):
    first, last = rule["port_range_min"], rule["port_range_max"]
    if rule["protocol"] not in (None, protocol):
        return False
    return first is None or (number == first if protocol == "icmp" else first <= number <= last)


def _matches_peer(rule, address, groups):
    if rule["ethertype"] != f"IPv{ip_address(address).version}":
        return False
    if rule["remote_group_id"]:
        return rule["remote_group_id"] in groups
    return not rule["remote_ip_prefix"] or ip_address(address) in ip_network(rule["remote_ip_prefix"])


class ClusterSnapshot:
    def __init__(self, harness):
        self.harness = harness
        self.servers, self.resources = capture_servers(harness), harness.list_all_resources()
        self.outside_connections, self.inside_connections = list_connections(harness)

    def assert_preserved(self):
        """Assert that nothing was deleted, renamed, restarted, closed, or opened to the outside."""
        current = ClusterSnapshot(self.harness)
        assert current.servers == self.servers
        assert self.resources.items() <= current.resources.items()
        assert current.outside_connections == self.outside_connections
        assert current.inside_connections >= self.inside_connections


def assert_in_sync(harness):
    """Assert that the stack has no pending change, drift or stale node, before and after a refresh."""
    harness.assert_empty_preview(refresh=True)
    harness.run_oscluster("drift", harness.stack)
    assert ", 0 stale\n" in harness.run_oscluster("status", harness.stack).stdout


def get_release_commands(output):
    return output.partition("To release it from that tool, run:\n")[2].partition("\n")[2]
