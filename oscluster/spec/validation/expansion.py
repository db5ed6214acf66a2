"""Limits on the products of a file's lists, so that a small file cannot expand to millions of objects."""

from collections import Counter

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.spec.models.networks import Endpoint
from oscluster.spec.parsing.limits import MAX_INGRESS_RULES
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import NodeSpec, Spec
from oscluster.spec.validation.firewall import count_policy_rules

MAX_STACK_RULES = 50_000
MAX_PORTS_AND_VOLUMES = 200_000
MAX_EXPANDED_VALUES = 1_000_000

_NODE_COLLECTION_KEYS = (
    *("labels", "taints", "groups", "metadata", "scheduler_hints", "vars"),
    *("zones", "security_groups", "allowed_addresses"),
)
_RULES_HINT = "Use fewer ports, and wider CIDRs."
_NODES_HINT = "Use fewer of them, or split the cluster into stacks with `join`."


def check_expansion_limits(spec: Spec) -> None:
    """Raise at the first exceeded limit, because the other rules and the planner iterate over these products."""
    ssh_rule_count = len(spec.file.ssh.allow_from)
    _check_total(spec, {("ssh", "allow_from"): ssh_rule_count}, MAX_INGRESS_RULES, "SSH rules", "Use wider CIDRs.")
    endpoint_rule_counts: Counter[str | None] = Counter()
    member_counts: Counter[str | None] = Counter()
    for name, endpoint in spec.endpoints.items():
        for pool in endpoint.pools or (None,):
            endpoint_rule_counts[pool] += _count_rules(endpoint)
            member_counts[pool] += max(len(endpoint.ports), 1)
            counts: dict[KeyPath, int] = {("endpoints", name, "allow_from"): endpoint_rule_counts[pool]}
            _check_total(spec, counts, MAX_INGRESS_RULES, "firewall rules for one pool's endpoints", _RULES_HINT)

    rule_counts: dict[KeyPath, int] = {}
    resource_counts: dict[KeyPath, int] = {}
    value_counts: dict[KeyPath, int] = {}
    node_counts = Counter(id(node.settings) for node in spec.nodes.values())
    for node in spec.distinct_nodes:
        settings, node_count = node.settings, node_counts[id(node.settings)]
        # A node shares its pool's security group, unless it overrides `ingress`.
        group_path = ("pools", node.pool) if settings.ingress == spec.pools[node.pool].ingress else node.path
        rule_counts[group_path] = _count_own_rules(spec, node) + endpoint_rule_counts[node.pool]
        resource_counts[node.path] = node_count * (len(spec.get_port_networks(settings)) + len(settings.volumes))
        entry_count = sum(len(getattr(settings, key) or ()) for key in _NODE_COLLECTION_KEYS)
        value_counts[node.path] = node_count * (entry_count + member_counts[node.pool] + len(spec.file.ssh.more_keys))
    rule_counts |= count_policy_rules(spec)
    _check_total(spec, rule_counts, MAX_STACK_RULES, "firewall rules", _RULES_HINT)
    _check_total(spec, resource_counts, MAX_PORTS_AND_VOLUMES, "network ports and volumes", _NODES_HINT)
    description = "labels, endpoint members and other per-node values"
    _check_total(spec, value_counts, MAX_EXPANDED_VALUES, description, _NODES_HINT)

    magnum = spec.file.magnum
    label_counts: dict[KeyPath, int] = {
        ("magnum", "clusters", name): len(template.labels)
        for name, cluster in magnum.clusters.items()
        if (template := magnum.templates.get(cluster.template or ""))
    }
    _check_total(spec, label_counts, MAX_EXPANDED_VALUES, "labels of Magnum clusters", "Use fewer labels or clusters.")


def _count_rules(endpoint: Endpoint) -> int:
    return len(endpoint.ports) * len(endpoint.allow_from)


def _count_own_rules(spec: Spec, node: NodeSpec) -> int:
    """Return the rules for `ingress` and SSH in the security group of `node`."""
    ingress_count = sum(rule.rule_count for rule in node.settings.ingress)
    has_ssh_rules = node.role == "bastion" or spec.owner is not None
    # An `ingress` above its own limit is reported with the pool's other errors.
    return min(ingress_count, MAX_INGRESS_RULES) + has_ssh_rules * len(spec.file.ssh.allow_from)


def _check_total(spec: Spec, counts: dict[KeyPath, int], limit: int, description: str, hint: str) -> None:
    """Raise if the sum of `counts` exceeds `limit`, at the path that has the highest count."""
    if (total := sum(counts.values())) > limit:
        message = f"the file expands to {total:,} {description}, which exceeds the limit of {limit:,}"
        raise OsclusterError(Diagnostic(message, hint, spec.get_location(*max(counts, key=counts.__getitem__))))
