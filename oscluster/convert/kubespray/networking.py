"""Convert Kubespray's network and firewall variables. Its default rules, which allow any source, are not converted."""

from oscluster.convert.common.networks import parse_cidr, read_cidr, read_ingress_rule
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import (
    EgressRuleConfig,
    EndpointConfig,
    IngressRuleConfig,
    NetworkConfig,
    RouterConfig,
    SshConfig,
    StackConfig,
    drop_empty_values,
    normalize_name,
)

DEFAULT_CIDR = "10.0.0.0/24"
API_PORT = 6443
DEFAULT_RULES = {  # By node type: the variable that replaces the default rule, and what that rule opens.
    "master": ("master_allowed_remote_ips", f"port {API_PORT} of the masters"),
    "worker": ("worker_allowed_ports", "the workers' node ports"),
}


def read_networking(variables: SourceMap) -> StackConfig:
    """Return the `external_network`, `router` and `networks` sections."""
    name = variables.get_string("network_name")
    # With `use_neutron = false`, the Terraform module creates no network either.
    if name and (variables.get_boolean("use_existing_network") or variables.get_boolean("use_neutron") is False):
        network = NetworkConfig(existing=name)
    else:
        if not (cidr := read_cidr(variables, "subnet_cidr")):
            message = f"{DEFAULT_CIDR}, Kubespray's default"
            variables.notes.add_assumption(message, variables.get_location("subnet_cidr"))
        network = NetworkConfig(
            cidr=cidr or DEFAULT_CIDR,
            dns=variables.get_strings("dns_nameservers"),
            port_security=False if variables.get_boolean("port_security_enabled") is False else None,
        )
    floating_ip_pool, external_network = variables.get_string("floatingip_pool"), variables.get_string("external_net")
    if floating_ip_pool and external_network and floating_ip_pool != external_network:
        message = f"this is the same network as `floatingip_pool`, `{floating_ip_pool}`"
        variables.notes.add_assumption(message, variables.get_location("external_net"))
    return StackConfig(
        external_network=floating_ip_pool or external_network,
        router=drop_empty_values(RouterConfig(existing=variables.get_string("router_id"))),
        networks={normalize_name(name or "main"): drop_empty_values(network)},
    )


def read_ssh(variables: SourceMap, *, has_bastion: bool) -> SshConfig:
    if variables.get_string("public_key_path"):
        hint = 'The stack generates a key unless you set one: --set ssh.public_key="$(cat KEY.pub)"'
        variables.notes.add_omission("the key file is not read", variables.get_location("public_key_path"), hint)
    key = "bastion_allowed_remote_ips" if has_bastion else "k8s_allowed_remote_ips"
    if has_bastion:
        _report_default_rule(variables, key, "SSH on the bastion")
    return drop_empty_values(SshConfig(user=variables.get_string("ssh_user"), allow_from=_read_cidrs(variables, key)))


def read_ingress_rules(variables: SourceMap, node_type: str) -> list[IngressRuleConfig]:
    if node_type not in ("bastion", "master", "worker"):
        return []
    if node_type in DEFAULT_RULES:
        _report_default_rule(variables, *DEFAULT_RULES[node_type])
    rules = [read_ingress_rule(rule, "tcp") for rule in variables.get_maps(f"{node_type}_allowed_ports")]
    if node_type == "master" and (cidrs := _read_cidrs(variables, "master_allowed_remote_ips")):
        rules.insert(0, IngressRuleConfig(ports=API_PORT, protocol="tcp", allow_from=cidrs))
    return list(filter(None, rules))


def read_egress_rules(variables: SourceMap) -> list[EgressRuleConfig] | None:
    """Return the `egress` of every pool, or None if it is unrestricted."""
    key = "k8s_allowed_egress_ips"
    if key not in variables or "0.0.0.0/0" in (cidrs := _read_cidrs(variables, key)):
        return None
    return [EgressRuleConfig(protocol="any", allow_to=cidrs)] if cidrs else []


def read_endpoints(variables: SourceMap, *, has_masters: bool) -> dict[str, EndpointConfig]:
    if not has_masters or not variables.get_boolean("k8s_master_loadbalancer_enabled"):
        return {}
    listener_port = variables.get_integer("k8s_master_loadbalancer_listener_port") or API_PORT
    member_port = variables.get_integer("k8s_master_loadbalancer_server_port") or API_PORT
    endpoint = EndpointConfig(
        pool="masters",
        ports=listener_port if listener_port == member_port else f"{listener_port}:{member_port}",
        via="load_balancer",
        floating_ip=variables.get_string("k8s_master_loadbalancer_public_ip") or True,
        allow_from=_read_cidrs(variables, "master_allowed_remote_ips"),
    )
    return {"api": drop_empty_values(endpoint)}


def _report_default_rule(variables: SourceMap, key: str, target: str) -> None:
    """If `key` is unset, report that Kubespray's default rule for `target` is omitted."""
    if key not in variables:
        message = f"Kubespray's default rule, which opens {target} to any address"
        variables.notes.add_omission(message, variables.get_location(key))


def _read_cidrs(variables: SourceMap, key: str) -> list[str]:
    location = variables.get_location(key)
    return [cidr for text in variables.get_strings(key) if (cidr := parse_cidr(text, location, variables.notes))]
