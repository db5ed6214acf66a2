"""The arguments of a node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pulumi

from oscluster.state.record import ServerGroupKey

from .args import Args, Managed, is_deferred
from .floating_ip import FloatingIpArgs
from .port import PortArgs
from .trunk import TrunkArgs, check_trunk_keys
from .volume import VolumeArgs

type AddressGetter = Callable[[str], pulumi.Output[str]]
type VolumeIds = Mapping[str, pulumi.Output[str]]


@dataclass(frozen=True, kw_only=True)
class RootVolumeArgs(Args):
    """A boot volume, which is created from the image and deleted with the server."""

    size_gb: pulumi.Input[int]
    """The size."""
    type: pulumi.Input[str] | None = None
    """The volume type. Default: the cloud's."""

    def _validate(self) -> None:
        self._check_integer("size_gb", 1)


@dataclass(frozen=True, kw_only=True)
class ManagedNode(Managed):
    """The planner's settings for a node. See `NodePlan` and `ServerPlan`."""

    server_networks: Sequence[str]
    """The keys of the ports that a new server boots with. An existing server can have other ports."""
    digests: Mapping[str, str] = frozendict()
    frozen: bool = False
    keeps_power_state: bool = True
    writes_networks: bool = False
    """Whether `server_networks` are attached to the existing server, whose metadata must then record them."""
    render_user_data: Callable[[AddressGetter, VolumeIds], pulumi.Output[str]] | None = None
    """Returns encoded user data. It takes `Node.address` and `Node.volume_ids`, whose values the text can contain."""
    server_group_key: ServerGroupKey | None = None
    boot_dependencies: Sequence[str] = ()
    """The logical names of nodes."""


@dataclass(frozen=True, kw_only=True)
class NodeArgs(Args):
    """The arguments of a `Node`. An existing server applies a change to `metadata` only; see `generation`."""

    image_id: pulumi.Input[str]
    """The Glance image ID."""
    flavor_id: pulumi.Input[str]
    """The Nova flavor ID."""
    ports: Mapping[str, PortArgs]
    """The ports, by a key that is part of their logical name. The first is the primary port."""
    trunks: Mapping[str, TrunkArgs] = frozendict()
    """The trunks, by the key of their parent port. Open vSwitch adds one only to a port without a server."""
    key_name: pulumi.Input[str] | None = None
    """The Nova key pair. Default: none."""
    hostname: pulumi.Input[str] | None = None
    """The server name. Default: the node's name."""
    zone: pulumi.Input[str] | None = None
    """The availability zone. Default: Nova selects one."""
    user_data: pulumi.Input[str] | None = None
    """The cloud-init user data as plain text. It is stored as a secret."""
    metadata: Mapping[str, pulumi.Input[str]] = frozendict()
    """The server metadata."""
    config_drive: pulumi.Input[bool] | None = None
    """Whether to attach a config drive. Default: if a subnet has no DHCP, or the first network is new and unrouted."""
    root_volume: RootVolumeArgs | None = None
    """Default: boot from the flavor's disk."""
    volumes: Mapping[str, VolumeArgs] = frozendict()
    """The data volumes, by a key that is part of their logical name."""
    floating_ip: FloatingIpArgs | None = None
    """The floating IP of the primary port. Default: none."""
    server_group_id: pulumi.Input[str] | None = None
    """The Nova server group. `ServerGroup` sets it for its nodes."""
    scheduler_hints: Mapping[str, pulumi.Input[str]] = frozendict()
    """Additional scheduler hints."""
    boot_after: Sequence[pulumi.Resource] = ()
    """The resources to create before the server, such as another node's `server`."""
    generation: int = 1
    """Changing it replaces the server, using the current arguments. Ports and data volumes are kept."""
    managed: ManagedNode | None = None

    def _validate(self) -> None:
        self._check_required("image_id", "flavor_id")
        if not (self.ports and isinstance(self.ports, Mapping)):
            self._reject("ports", "must be a non-empty mapping of keys to PortArgs")
        self._check_keys("ports")
        self._check_keys("volumes")
        self._check_items("ports", self.ports.values(), PortArgs)
        self._check_items("volumes", self.volumes.values(), VolumeArgs)
        self._check_items("trunks", self.trunks.values(), TrunkArgs)
        check_trunk_keys(self.ports, self.trunks)
        self._check_lists("boot_after")
        self._check_integer("generation", 1, allow_output=False)
        if not isinstance(self.floating_ip, FloatingIpArgs | None):
            self._reject("floating_ip", "must be a FloatingIpArgs")
        if not (isinstance(self.user_data, str | None) or is_deferred(self.user_data)):
            # The value can contain secrets.
            raise ValueError(f"NodeArgs.user_data must be a string or an Output; got {type(self.user_data).__name__}")
