"""The keys under `magnum`."""

from collections.abc import Iterator

from pydantic import Field

from oscluster.redaction import is_secret
from oscluster.spec.models.values import Count, Model, Name, NameOrId, PositiveInt, State


class _MagnumResource(Model):
    flavor: NameOrId | None = None
    """The flavor of the worker nodes."""
    labels: dict[NameOrId, str] = Field(default_factory=dict)
    """Magnum's labels, such as `kube_tag`."""
    docker_volume_size_gb: PositiveInt | None = None
    """The size of each node's container storage volume."""
    state: State = "present"
    """`absent` deletes the resource."""

    def get_settings(self, *excluded_keys: str) -> dict[str, str | int | bool]:
        """Return the values that are set, except `excluded_keys`, with each label as `labels.KEY`."""
        values = self.model_dump(exclude={"labels", "state", "node_groups", *excluded_keys}, exclude_none=True)
        return values | {f"labels.{key}": value for key, value in self.labels.items()}


def filter_present[Entry: _MagnumResource](entries: dict[str, Entry]) -> dict[str, Entry]:
    return {name: entry for name, entry in entries.items() if entry.state == "present"}


class _ClusterSettings(_MagnumResource):
    master_flavor: NameOrId | None = None
    """The flavor of the master nodes. Default: `flavor`."""
    keypair: NameOrId | None = None
    """An existing key pair."""
    network: NameOrId | None = None
    """A network in this file, or an existing network. Default: Magnum creates one."""
    subnet: NameOrId | None = None
    """The subnet of an existing `network`."""
    floating_ip: bool | None = None
    """Assign a floating IP to each node. Default: false in a template, and the template's in a cluster."""
    master_load_balancer: bool | None = None
    """Create a load balancer for the masters. Default: the template's, and true with several masters."""


class Template(_ClusterSettings):
    image: NameOrId | None = None
    """The nodes' image. Required."""
    coe: NameOrId = "kubernetes"
    """The container orchestration engine."""
    external_network: NameOrId | None = None
    """The external network. Default: the stack's `external_network`."""
    dns: NameOrId | None = None
    """The DNS server."""
    docker_storage_driver: NameOrId | None = None
    """The container storage driver, such as `overlay2`."""
    http_proxy: NameOrId | None = None
    """The nodes' proxy for HTTP."""
    https_proxy: NameOrId | None = None
    """The nodes' proxy for HTTPS."""
    no_proxy: str | None = None
    """Comma-separated hosts that bypass the proxy."""
    network_driver: NameOrId | None = None
    """The network driver, such as `calico` or `flannel`."""
    volume_driver: NameOrId | None = None
    """The volume driver, such as `cinder`."""
    server_type: NameOrId | None = None
    """`vm` (virtual machine) or `bm` (bare metal)."""
    public: bool | None = None
    """Share the template with all projects. Requires the admin role."""
    registry: bool | None = None
    """Run a local image registry."""
    tls_disabled: bool | None = None
    """Serve the API without TLS."""


class NodeGroup(_MagnumResource):
    count: Count | None = None
    """The number of nodes. Required."""
    min_count: Count | None = None
    """The autoscaler's lower bound."""
    max_count: PositiveInt | None = None
    """The autoscaler's upper bound."""
    image: NameOrId | None = None
    """The nodes' image. Default: the template's."""


class MagnumCluster(_ClusterSettings):
    template: NameOrId | None = None
    """A template in this file, or an existing template. Required."""
    master_count: PositiveInt = 1
    """The number of master nodes."""
    node_count: Count = 1
    """The number of workers in the default node group. Without this key, an existing cluster keeps its count."""
    discovery_url: NameOrId | None = None
    """The etcd discovery URL."""
    timeout: PositiveInt | None = None
    """The creation timeout, in minutes."""
    node_groups: dict[Name, NodeGroup] = Field(default_factory=dict)
    """Additional node groups by name."""


class Magnum(Model):
    templates: dict[NameOrId, Template] = Field(default_factory=dict)
    """Cluster templates by name."""
    clusters: dict[NameOrId, MagnumCluster] = Field(default_factory=dict)
    """Clusters by name."""

    @property
    def has_secrets(self) -> bool:
        return any(is_secret(*setting) for entry in self._iter_resources() for setting in entry.get_settings().items())

    def _iter_resources(self) -> Iterator[_MagnumResource]:
        yield from self.templates.values()
        for cluster in self.clusters.values():
            yield from (cluster, *cluster.node_groups.values())
