"""Changes to a deployed cluster that bypass Pulumi."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from oscluster.plan.drift.model import EXISTENCE
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.state.resources import list_resources
from tests.e2e.harness import wait_until
from tests.e2e.test_magnum import MagnumClient

_MICROVERSIONS = {"compute": "2.47", "block-storage": "3.42"}


class Cluster:
    """The API objects of a harness's stack, by Pulumi class and a fragment of the logical name."""

    def __init__(self, harness):
        self.harness = harness
        self.resources = [each for each in list_resources(harness.export_state()) if each.id]

    def get_id(self, kind, name=""):
        return next(each.id for each in self.resources if each.kind == kind and name in each.name)

    def get_path(self, kind, name=""):
        id_ = self.get_id(kind, name)
        if kind == "VolumeAttach":
            return "servers/{}/os-volume_attachments/{}".format(*id_.split("/"))
        if kind == "NodeGroup":
            return "clusters/{}/nodegroups/{}".format(*id_.split("/"))
        listing = RESOURCE_TYPES[kind].listing
        return listing.path.format(poolId=id_) if kind == "Members" else listing.get_object_path(id_)

    def send_request(self, method, kind, path, body=None, as_admin=False):
        service = RESOURCE_TYPES[kind].listing.service
        if service == "container-infra":
            headers = {"OpenStack-API-Version": "container-infra 1.10"}
            response = self.harness.cloud.session.request(
                MagnumClient(self.harness).url + path, method, headers=headers, raise_exc=False
            )
        else:
            adapter = getattr(self.harness.admin if as_admin else self.harness.cloud, service.replace("-", "_"))
            response = adapter.request(f"/{path}", method, json=body, microversion=_MICROVERSIONS.get(service))
        assert response.ok or method == "GET", f"{method} {path}: {response.text}"
        return response

    def fetch_object(self, kind, name=""):
        """Return the API object, or None if it does not exist."""
        response = self.send_request("GET", kind, self.get_path(kind, name))
        return next(iter(response.json().values())) if response.ok else None


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    attribute: str
    apply_change: Callable
    """Takes a `Cluster`. Returns the ID that the report must contain, if it is not the resource's."""
    read_value: Callable
    """Takes a `Cluster`. Returns a value from the cloud that the change alters and a correction restores."""

    def __str__(self):
        return f"{self.kind}:{self.name}:{self.attribute}"


def change_field(kind, name, field, value, suffix="", body=None, method="PUT"):
    def apply_change(cluster):
        request_body = body or {RESOURCE_TYPES[kind].listing.object_key: {field: value}}
        cluster.send_request(method, kind, cluster.get_path(kind, name) + suffix, request_body)

    def read_value(cluster):
        actual = cluster.fetch_object(kind, name)[field]
        if field == "external_gateway_info":
            return actual and (actual["network_id"], actual["enable_snat"])
        if field == "security_groups":  # by logical name, because a recreated group has a new ID
            return sorted(each.name for each in cluster.resources if each.id in actual)
        return sorted(actual, key=str) if isinstance(actual, list) else actual

    return Case(kind, name, field, apply_change, read_value)


def change_tags(kind, name):
    if kind == "LoadBalancer":
        return change_field(kind, name, "tags", [])
    return change_field(kind, name, "tags", None, "/tags", {"tags": []})


def change_fields(kind, name, /, **values):
    """Return a case for each of `values`. The tags are always cleared."""
    return [
        change_tags(kind, name) if field == "tags" else change_field(kind, name, field, value)
        for field, value in values.items()
    ]


def run_volume_action(name, field, action):
    def apply_change(cluster):
        previous_value = read_value(cluster)
        cluster.send_request("POST", "Volume", cluster.get_path("Volume", name) + "/action", action, as_admin=True)
        wait_until(lambda: read_value(cluster) != previous_value)

    read_value = change_field("Volume", name, field, None).read_value
    return Case("Volume", name, field, apply_change, read_value)


def fail_load_balancer():
    def apply_change(cluster):
        """Write the status as a provider's agent would: no API request causes it."""
        with closing(sqlite3.connect(cluster.harness.sandbox.root / "db/octavia.db", timeout=60)) as database, database:
            query = "UPDATE load_balancer SET provisioning_status = 'ERROR' WHERE id = ?"
            database.execute(query, [cluster.get_id("LoadBalancer")])

    return replace(change_field("LoadBalancer", "", "provisioning_status", None), apply_change=apply_change)


def delete_object(kind, name):
    def apply_change(cluster):
        if is_present(cluster):
            cluster.send_request("DELETE", kind, cluster.get_path(kind, name))
        wait_until(lambda: not is_present(cluster))

    def is_present(cluster):
        return cluster.send_request("GET", kind, cluster.get_path(kind, name)).ok

    return Case(kind, name, EXISTENCE, apply_change, is_present)


def remove_interface(name):
    def apply_change(cluster):
        body = {"port_id": cluster.get_id("RouterInterface", name)}
        cluster.send_request("PUT", "Router", cluster.get_path("Router") + "/remove_router_interface", body)

    return Case("RouterInterface", name, EXISTENCE, apply_change, delete_object("RouterInterface", name).read_value)


def add_rule():
    def apply_change(cluster):
        rule = {"security_group_id": cluster.get_id("SecGroup"), "direction": "ingress", "protocol": "tcp"}
        body = {"security_group_rule": rule | {"remote_ip_prefix": "0.0.0.0/0"}}
        response = cluster.send_request("POST", "SecGroupRule", "security-group-rules", body)
        return response.json()["security_group_rule"]["id"]

    def list_rules(cluster):
        rules = cluster.harness.list_neutron_resources("security-group-rules")
        fields = ("direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix")
        return sorted(str([rule[field] for field in fields]) for rule in rules)

    return Case("SecGroupRule", "", EXISTENCE, apply_change, list_rules)


def list_members(cluster, name):
    return sorted((each["address"], each["protocol_port"]) for each in cluster.fetch_object("Members", name) or ())


def delete_default_egress():
    def list_rule_ids(cluster):
        rules = cluster.fetch_object("SecGroup", "nodes")["security_group_rules"]
        return [rule["id"] for rule in rules if (rule["direction"], rule["ethertype"]) == ("egress", "IPv4")]

    def apply_change(cluster):
        cluster.send_request("DELETE", "SecGroupRule", f"security-group-rules/{list_rule_ids(cluster)[0]}")

    return Case("SecGroup", "nodes", "security_group_rules", apply_change, lambda cluster: len(list_rule_ids(cluster)))


def add_member(name):
    def apply_change(cluster):
        body = {"member": {"address": "10.10.0.200", "protocol_port": 22}}
        cluster.send_request("POST", "Members", cluster.get_path("Members", name), body)

    return Case("Members", name, "members", apply_change, lambda cluster: list_members(cluster, name))


def delete_members(name):
    def apply_change(cluster):
        cluster.send_request("PUT", "Members", cluster.get_path("Members", name), {"members": []})

    return Case("Members", name, "members", apply_change, lambda cluster: list_members(cluster, name))


def delete_subports():
    def apply_change(cluster):
        body = {"sub_ports": cluster.fetch_object("Trunk")["sub_ports"]}
        cluster.send_request("PUT", "Trunk", cluster.get_path("Trunk") + "/remove_subports", body)

    return replace(change_field("Trunk", "", "sub_ports", None), apply_change=apply_change)


def detach_port(name):
    def apply_change(cluster):
        path = f"{cluster.get_path('Instance', name)}/os-interface/{cluster.get_id('Port', name)}"
        cluster.send_request("DELETE", "Instance", path)
        wait_until(lambda: not cluster.fetch_object("Port", name)["device_id"])

    return Case("Port", name, "device_id", apply_change, change_field("Port", name, "device_id", None).read_value)


def resize_node_group(kind, group, node_count):
    def read_count(cluster):
        return MagnumClient(cluster.harness).get_node_counts()[group]

    def apply_change(cluster):
        MagnumClient(cluster.harness).resize_group(group, node_count)
        wait_until(lambda: read_count(cluster) == node_count)

    return Case(kind, group if kind == "NodeGroup" else "", "node_count", apply_change, read_count)


def upgrade_magnum_cluster():
    def read_template_id(cluster):
        return MagnumClient(cluster.harness).get_cluster()["cluster_template_id"]

    def apply_change(cluster):
        magnum = MagnumClient(cluster.harness)
        template_id = cluster.get_id("ClusterTemplate", "next")
        magnum.send_request(
            "POST", "clusters/trial-apps/actions/upgrade", cluster_template=template_id, max_batch_size=1
        )
        wait_until(lambda: read_template_id(cluster) == template_id)

    return Case("Cluster", "", "cluster_template_id", apply_change, read_template_id)
