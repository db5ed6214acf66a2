from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi_openstack import containerinfra

from oscluster import naming

from .component import Component
from .magnum_common import (
    MagnumNodeSettings,
    ManagedNodeGroup,
    build_label_inputs,
    build_node_group_options,
    hide_record_diff,
    store_applied_count,
)


@dataclass(frozen=True, kw_only=True)
class MagnumNodeGroupArgs(MagnumNodeSettings):
    """An additional group of workers. Only the counts can change after creation."""

    count: pulumi.Input[int]
    """The number of nodes."""
    min_count: pulumi.Input[int] = 0
    """The autoscaler's lower bound."""
    max_count: pulumi.Input[int] | None = None
    """The autoscaler's upper bound. Default: none."""
    image: pulumi.Input[str] | None = None
    """Default: the template's."""
    managed: ManagedNodeGroup | None = None

    def _validate(self) -> None:
        self._check_integer("min_count", 0)
        self._check_integer("count", self.min_count if isinstance(self.min_count, int) else 0)
        self._check_integer("max_count", max(self.count, 1) if isinstance(self.count, int) else 1)
        self._check_integer("docker_volume_size_gb", 1)


class MagnumNodeGroup(Component):
    """The node group `key` of `cluster`. Only `MagnumCluster` declares it."""

    def __init__(
        self,
        parent: Component,
        key: str,
        args: MagnumNodeGroupArgs,
        cluster: containerinfra.Cluster,
        timeout_minutes: int | None,
    ) -> None:
        name, managed = naming.get_child_name(parent.name, key), args.managed
        super().__init__(naming.MAGNUM_NODE_GROUP, name, managed, hide_record_diff(parent.get_child_options()))
        immutable_inputs: dict[str, Any] = {
            "name": key,
            "flavor_id": args.flavor,
            "image_id": args.image,
            **build_label_inputs(args.labels, managed),
            "docker_volume_size": args.docker_volume_size_gb,
        }
        group = containerinfra.NodeGroup(
            name,
            cluster_id=cluster.id,
            node_count=args.count,
            min_node_count=args.min_count,
            max_node_count=args.max_count,
            **immutable_inputs,
            opts=self.get_child_options(
                **build_node_group_options(immutable_inputs, managed, timeout_minutes),
                additional_secret_outputs=["labels"],
            ),
        )
        if managed:
            store_applied_count(self, args.count, group)
        # The provider's ID is `<cluster ID>/<node group ID>`.
        self.group_id = group.id.apply(lambda provider_id: provider_id.rpartition("/")[2])
        self.register_outputs({})
