"""Declare the stack guard: the resource that makes `refresh` and `destroy` load `oscluster.provider`."""

import json
from collections.abc import Mapping

import pulumi

from oscluster import naming
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plugin import PLUGIN_NAME, PLUGIN_VERSION, install_plugin
from oscluster.provider.config import GuardConfig
from oscluster.state.adoption import PORT_RETENTION
from oscluster.state.record import StackRecord


def declare_guard(record: StackRecord, settings: Mapping[str, str]) -> pulumi.Resource:
    """Return the guard. The cluster must depend on it, so that it is created first and deleted last."""
    try:
        install_plugin()
    except OSError as error:
        hint = "Make the directory writable, or set PULUMI_HOME."
        raise OsclusterError(Diagnostic(f"cannot install oscluster's Pulumi plugin: {error}", hint)) from None
    config = GuardConfig(
        organization=pulumi.get_organization(),
        project=record.project,
        region=record.region,
        protect=record.protect,
        settings=json.dumps(settings, sort_keys=True),
    )
    inputs = {**config, "settings": pulumi.Output.secret(config["settings"])}
    provider = pulumi.ProviderResource(PLUGIN_NAME, "guard", inputs, pulumi.ResourceOptions(version=PLUGIN_VERSION))

    def set_provider(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.type_ != PORT_RETENTION:
            return None
        options = pulumi.ResourceOptions.merge(args.opts, pulumi.ResourceOptions(provider=provider))
        return pulumi.ResourceTransformationResult(args.props, options)

    pulumi.runtime.register_stack_transformation(set_provider)
    return pulumi.CustomResource(naming.STACK_GUARD, "guard", {}, pulumi.ResourceOptions(provider=provider))
