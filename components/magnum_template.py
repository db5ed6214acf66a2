from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi_openstack import containerinfra

from oscluster import naming

from .args import Managed
from .component import Component
from .magnum_common import MagnumClusterSettings, build_labels_input, hide_record_diff, mark_secret


@dataclass(frozen=True, kw_only=True)
class ManagedMagnumTemplate(Managed):
    """The planner's settings for a template. See `TemplatePlan`."""

    kept_versions: Sequence[str] = ()
    labels_to_encrypt: Mapping[str, Mapping[str, str] | None] = frozendict()


@dataclass(frozen=True, kw_only=True)
class MagnumTemplateArgs(MagnumClusterSettings):
    """The arguments of a `MagnumTemplate`. An unset field has Magnum's default."""

    image: pulumi.Input[str]
    """The name or ID of the nodes' image."""
    version: str = "first"
    """Changing it creates a new template from the current arguments. Other changes are ignored."""
    coe: pulumi.Input[str] = "kubernetes"
    """The container orchestration engine."""
    external_network_id: pulumi.Input[str] | None = None
    """The external network."""
    dns: pulumi.Input[str] | None = None
    """The name server."""
    docker_storage_driver: pulumi.Input[str] | None = None
    """Such as `overlay2`."""
    http_proxy: pulumi.Input[str] | None = None
    """The HTTP proxy URL, stored as a secret."""
    https_proxy: pulumi.Input[str] | None = None
    """The HTTPS proxy URL, stored as a secret."""
    no_proxy: pulumi.Input[str] | None = None
    """Comma-separated hosts that bypass the proxy."""
    network_driver: pulumi.Input[str] | None = None
    """Such as `calico`."""
    volume_driver: pulumi.Input[str] | None = None
    """Such as `cinder`."""
    server_type: pulumi.Input[str] | None = None
    """`vm` or `bm`."""
    public: pulumi.Input[bool] | None = None
    """Whether every project can use it, which requires the admin role."""
    registry: pulumi.Input[bool] | None = None
    """Whether to run a local image registry."""
    tls_disabled: pulumi.Input[bool] | None = None
    """Whether to serve the API without TLS."""
    managed: ManagedMagnumTemplate | None = None

    def _validate(self) -> None:
        super()._validate()
        self._check_required("image", "coe")
        if not (self.version and isinstance(self.version, str)):
            self._reject("version", "must be a non-empty plain string, because it determines the logical name")


class MagnumTemplate(Component):
    """A Magnum cluster template."""

    template_id: pulumi.Output[str]
    """The ID of the current version, for `MagnumClusterArgs.template_id`."""

    def __init__(self, name: str, args: MagnumTemplateArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.MAGNUM_TEMPLATE, name, args.managed, hide_record_diff(opts))
        managed = args.managed or ManagedMagnumTemplate()
        # Clusters of other stacks can still use an earlier version.
        for version in managed.kept_versions:
            if version != args.version:
                self._declare_version(args, version, f"{name}-{version}", managed.labels_to_encrypt.get(version))
        self.template_id = self._declare_version(args, args.version, name, managed.labels_to_encrypt.get(args.version))
        self.register_attributes("template_id")

    def _declare_version(
        self, args: MagnumTemplateArgs, version: str, cloud_name: str, labels_to_encrypt: Mapping[str, str] | None
    ) -> pulumi.Output[str]:
        inputs: dict[str, Any] = {
            "image": args.image,
            "coe": args.coe,
            "flavor": args.flavor,
            "master_flavor": args.master_flavor,
            "keypair_id": args.keypair,
            "docker_volume_size": args.docker_volume_size_gb,
            "docker_storage_driver": args.docker_storage_driver,
            "external_network_id": args.external_network_id,
            "floating_ip_enabled": args.floating_ip,
            "master_lb_enabled": args.master_load_balancer,
            "dns_nameserver": args.dns,
            "http_proxy": mark_secret(args.http_proxy),
            "https_proxy": mark_secret(args.https_proxy),
            "no_proxy": args.no_proxy,
            "network_driver": args.network_driver,
            "volume_driver": args.volume_driver,
            "server_type": args.server_type,
            "public": args.public,
            "registry_enabled": args.registry,
            "tls_disabled": args.tls_disabled,
            **args.get_network_inputs(),
        }
        # Magnum rejects any change to a template in use, except to its name.
        ignored_inputs = [*inputs, "hidden", "apiserver_port", "insecure_registry"]
        return containerinfra.ClusterTemplate(
            naming.get_child_name(self.name, version),
            name=cloud_name,
            labels=build_labels_input(labels_to_encrypt or args.labels),
            **inputs,
            opts=self.get_child_options(
                ignore_changes=ignored_inputs if labels_to_encrypt else [*ignored_inputs, "labels"],
                additional_secret_outputs=["labels", "http_proxy", "https_proxy"],
                depends_on=args.get_network_dependencies(),
            ),
        ).id
