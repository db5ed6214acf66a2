"""The path of the example stack files, and the OpenStack queries that their tests share."""

from tools import CHECKOUT

EXAMPLES = CHECKOUT / "stacks/examples"


def get_ports(harness):
    return {port["name"].removeprefix("trial-"): port for port in harness.list_neutron_resources("ports")}


def get_ingress_rules(harness, port):
    rules = [
        rule
        for rule in harness.list_neutron_resources("security-group-rules")
        if rule["security_group_id"] in port["security_groups"]
    ]
    cidr_rules = [rule for rule in rules if rule["direction"] == "ingress" and rule["remote_ip_prefix"]]
    return {(rule["protocol"], rule["port_range_min"], rule["remote_ip_prefix"]) for rule in cidr_rules}


def get_octavia_resource(harness, path):
    return next(iter(harness.cloud.load_balancer.get(f"/lbaas/{path}").json().values()))
