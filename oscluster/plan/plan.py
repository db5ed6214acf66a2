"""The planner's result: the resources to declare, the diagnostics, and the next record."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from oscluster.errors import Diagnostic
from oscluster.naming import OwnershipTags
from oscluster.plan.drift.model import Drift
from oscluster.plan.inventory import CloudInventory, ResourceKind
from oscluster.plan.magnum.plans import MagnumPlan
from oscluster.plan.resources.dns import DnsPlan
from oscluster.plan.resources.plans import (
    EndpointPlan,
    FirewallPlan,
    KeyPairPlan,
    NetworkPlan,
    NodeChange,
    NodePlan,
    PoolPlan,
    RouterPlan,
)
from oscluster.spec import Spec
from oscluster.state.record import StackRecord


@dataclass(frozen=True, kw_only=True)
class ResourcePlans:
    """The resources to declare."""

    router: RouterPlan | None
    external_network_id: str | None
    """None unless the router or a floating IP needs it."""
    networks: Mapping[str, NetworkPlan]
    key_pair: KeyPairPlan | None
    firewall: FirewallPlan
    pools: tuple[PoolPlan, ...]
    """In topological order: no node depends on a later one."""
    nodes: Mapping[str, NodePlan]
    """In the file's order."""
    endpoints: Mapping[str, EndpointPlan]
    dns: DnsPlan
    magnum: MagnumPlan


@dataclass(frozen=True, kw_only=True)
class Plan(ResourcePlans):
    """The resources to declare, with the inputs and the other results of planning."""

    spec: Spec = field(repr=False)
    inventory: CloudInventory = field(repr=False)
    previous_record: StackRecord
    next_record: StackRecord
    removed_nodes: tuple[str, ...]
    required_quota: Counter[str]
    """The quota that the new resources use. Creates run before deletes."""
    diagnostics: tuple[Diagnostic, ...]
    """The errors. A plan that has any must not be applied."""
    warnings: tuple[Diagnostic, ...]
    inventory_requests: Mapping[ResourceKind, frozenset[str]]
    """The names that were looked up, by kind. Those of an offline plan determine the inventory to fetch."""
    quota_requests: frozenset[str]
    drift: tuple[Drift, ...] = ()
    """The differences between the file as deployed and the cloud, in dependency order. Empty offline."""
    renamed_pools: Mapping[str, str] = frozendict()
    """The new name of each pool that this plan renames, by its old name. `previous_record` has the new names."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def ownership_tags(self) -> OwnershipTags:
        return OwnershipTags(self.next_record.id, tuple(dict.fromkeys(self.spec.file.tags)))

    def select_nodes(self, *changes: NodeChange) -> list[str]:
        return [name for name, node in self.nodes.items() if node.change in changes]

    @property
    def added_nodes(self) -> list[str]:
        return self.select_nodes("add", "rebuild")

    @property
    def replaced_nodes(self) -> list[str]:
        return self.select_nodes("replace")

    @property
    def stale_nodes(self) -> dict[str, tuple[str, ...]]:
        return {name: node.stale_settings for name, node in self.nodes.items() if node.stale_settings}

    @property
    def faults(self) -> dict[str, Diagnostic]:
        """The errors of failed nodes, by name. The update applies all other changes, and then fails."""
        return {name: node.fault for name, node in self.nodes.items() if node.fault}
