"""The arguments, inputs and options that the Magnum components share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypedDict

import pulumi

from oscluster import naming
from oscluster.tuning import get_client_timeout_minutes

from .args import Args, Managed
from .component import Component
from .network import Network
from .secret_values import StringInputs, may_contain_secret

# Without a label, the provider rejects the update by which the engine completes a create whose first poll failed.
_DEFAULT_LABELS = frozendict(managed_by="oscluster")


@dataclass(frozen=True, kw_only=True)
class MagnumNodeSettings(Args):
    flavor: pulumi.Input[str] | None = None
    """The workers' flavor. Default: inherited from the template or the cloud."""
    labels: Mapping[str, pulumi.Input[str]] = frozendict()
    """Magnum labels, such as `kube_tag`."""
    docker_volume_size_gb: pulumi.Input[int] | None = None
    """The size of each node's container volume. Default: inherited."""


@dataclass(frozen=True, kw_only=True)
class MagnumClusterSettings(MagnumNodeSettings):
    master_flavor: pulumi.Input[str] | None = None
    """The masters' flavor. Default: inherited."""
    keypair: pulumi.Input[str] | None = None
    """The Nova key pair. Default: inherited."""
    network: Network | pulumi.Input[str] | None = None
    """A `Network`, or the name or ID of one. Default: Magnum creates one."""
    subnet: pulumi.Input[str] | None = None
    """The subnet, if `network` is a name or ID."""
    floating_ip: pulumi.Input[bool] | None = None
    """Whether each node has a floating IP. Default: inherited."""
    master_load_balancer: pulumi.Input[bool] | None = None
    """Whether the masters have a load balancer. Default: inherited."""

    def get_network_inputs(self) -> dict[str, pulumi.Input[str] | None]:
        if isinstance(self.network, Network):
            subnet_id = next((subnet.id for subnet in self.network.subnets), None)
            return {"fixed_network": self.network.network_id, "fixed_subnet": subnet_id}
        return {"fixed_network": self.network, "fixed_subnet": self.subnet}

    def get_network_dependencies(self) -> list[pulumi.Resource] | None:
        return self.network.router_interfaces if isinstance(self.network, Network) else None

    def _validate(self) -> None:
        self._check_integer("docker_volume_size_gb", 1)
        if isinstance(self.network, Network):
            self._check_exclusive("network", "subnet")


@dataclass(frozen=True, kw_only=True)
class ManagedNodeGroup(Managed):
    """The planner's settings for a cluster or node group. See `NodeCountPlan` and `get_labels_to_encrypt`."""

    ignores_count: bool = False
    labels_to_encrypt: Mapping[str, str] | None = None


class NodeGroupOptions(TypedDict):
    ignore_changes: list[str]
    delete_before_replace: bool
    custom_timeouts: pulumi.CustomTimeouts


def build_node_group_options(
    immutable_inputs: Iterable[str], managed: ManagedNodeGroup | None, timeout_minutes: int | None
) -> NodeGroupOptions:
    """Return the options of a cluster or node group, which the provider would replace if the cloud added a label."""
    managed = managed or ManagedNodeGroup()
    timeout = f"{get_client_timeout_minutes(timeout_minutes)}m"
    ignored_inputs = [key for key in immutable_inputs if key != "labels" or not managed.labels_to_encrypt]
    return {
        "ignore_changes": [*ignored_inputs, "node_count"] if managed.ignores_count else ignored_inputs,
        "delete_before_replace": True,
        "custom_timeouts": pulumi.CustomTimeouts(create=timeout, update=timeout),
    }


def store_applied_count(owner: Component, count: pulumi.Input[int], resource: pulumi.Resource) -> None:
    """Store `count` once `resource` has applied it. A refresh overwrites the resource's with the autoscaler's."""
    pulumi.Stash(owner.name, input=count, opts=owner.get_child_options(depends_on=[resource]))


def hide_record_diff(opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """Return `opts` with the record hidden from Pulumi's diff, whose old value may contain an unencrypted secret."""
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(hide_diffs=[naming.RECORD_INPUT]))


def mark_secret(text: pulumi.Input[str] | None) -> pulumi.Output[str] | None:
    return pulumi.Output.secret(text) if text else None


def build_labels_input(labels: StringInputs) -> pulumi.Input[StringInputs] | None:
    return pulumi.Output.secret(dict(labels)) if may_contain_secret(labels) else dict(labels) or None


def build_label_inputs(labels: StringInputs, managed: ManagedNodeGroup | None) -> dict[str, object]:
    """Return the inputs `labels` and `merge_labels` of a cluster or node group."""
    if managed:
        labels = managed.labels_to_encrypt or labels or _DEFAULT_LABELS
    return {"labels": build_labels_input(labels), "merge_labels": bool(labels) or None}
