from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi_openstack import containerinfra

from oscluster import naming

from .component import Component
from .magnum_common import (
    MagnumClusterSettings,
    ManagedNodeGroup,
    build_label_inputs,
    build_node_group_options,
    hide_record_diff,
    mark_secret,
    store_applied_count,
)
from .magnum_node_group import MagnumNodeGroup, MagnumNodeGroupArgs


@dataclass(frozen=True, kw_only=True)
class MagnumClusterArgs(MagnumClusterSettings):
    """The arguments of a `MagnumCluster`. Only `template_id`, `node_count` and `node_groups` can change later."""

    template_id: pulumi.Input[str]
    """The cluster template. Changing it upgrades the cluster."""
    master_count: pulumi.Input[int] = 1
    """The number of masters."""
    node_count: pulumi.Input[int] = 1
    """The number of workers in the default node group."""
    node_groups: Mapping[str, MagnumNodeGroupArgs] = frozendict()
    """Additional node groups, by name."""
    discovery_url: pulumi.Input[str] | None = None
    """The etcd discovery URL, stored as a secret. Default: Magnum's."""
    timeout_minutes: int | None = None
    """The timeout of a create or update. Default: 60."""
    managed: ManagedNodeGroup | None = None

    def _validate(self) -> None:
        super()._validate()
        self._check_required("template_id")
        self._check_integer("master_count", 1)
        self._check_integer("node_count", 0)
        self._check_integer("timeout_minutes", 1, allow_output=False)
        self._check_keys("node_groups")
        self._check_items("node_groups", self.node_groups.values(), MagnumNodeGroupArgs)


class MagnumCluster(Component):
    """A Magnum cluster with its node groups."""

    cluster_id: pulumi.Output[str]
    """The ID."""
    api_address: pulumi.Output[str]
    """The URL of the Kubernetes API."""
    master_addresses: pulumi.Output[list[str]]
    """The masters' addresses."""
    node_addresses: pulumi.Output[list[str]]
    """The workers' addresses when the provider last read the cluster."""
    node_group_ids: dict[str, pulumi.Output[str]]
    """The ID of each additional node group, by name."""
    kubeconfig: pulumi.Output[str]
    """The admin kubeconfig, as a secret."""

    def __init__(self, name: str, args: MagnumClusterArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        managed = args.managed
        super().__init__(naming.MAGNUM_CLUSTER, name, managed, hide_record_diff(opts))
        immutable_inputs: dict[str, Any] = {
            "name": name,
            "master_count": args.master_count,
            "flavor": args.flavor,
            "master_flavor": args.master_flavor,
            "keypair": args.keypair,
            **build_label_inputs(args.labels, managed),
            "docker_volume_size": args.docker_volume_size_gb,
            "floating_ip_enabled": args.floating_ip,
            "master_lb_enabled": args.master_load_balancer,
            "discovery_url": mark_secret(args.discovery_url),
            "create_timeout": args.timeout_minutes,
            **args.get_network_inputs(),
        }
        cluster = containerinfra.Cluster(
            name,
            cluster_template_id=args.template_id,
            node_count=args.node_count,
            **immutable_inputs,
            opts=self.get_child_options(
                **build_node_group_options(immutable_inputs, managed, args.timeout_minutes),
                additional_secret_outputs=["labels", "discovery_url"],
                depends_on=args.get_network_dependencies(),
            ),
        )
        if managed:
            store_applied_count(self, args.node_count, cluster)
        self.node_group_ids = {
            key: MagnumNodeGroup(self, key, group, cluster, args.timeout_minutes).group_id
            for key, group in args.node_groups.items()
        }
        self.cluster_id, self.template_id = cluster.id, args.template_id
        self.api_address = cluster.api_address.apply(lambda address: address or "")
        self.master_addresses = cluster.master_addresses.apply(_remove_empty_addresses)
        self.node_addresses = cluster.node_addresses.apply(_remove_empty_addresses)
        self.kubeconfig = pulumi.Output.secret(
            cluster.kubeconfig.apply(lambda kubeconfig: (kubeconfig or {}).get("raw_config", ""))
        )
        self.register_attributes("cluster_id", "api_address", "node_group_ids")


def _remove_empty_addresses(addresses: Sequence[str] | None) -> list[str]:
    return list(filter(None, addresses or ()))
