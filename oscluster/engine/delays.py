"""Delay a resource's step until other steps have ended, without adding a dependency to the state."""

from collections.abc import Collection

import pulumi


def add_delay(
    args: pulumi.ResourceTransformationArgs, dependencies: pulumi.Output[list[pulumi.Resource]]
) -> pulumi.ResourceTransformationResult:
    """Return the resource of `args`, registered only once `dependencies` has resolved."""
    options = pulumi.ResourceOptions.merge(args.opts, pulumi.ResourceOptions(depends_on=dependencies))
    return pulumi.ResourceTransformationResult(args.props, options)


async def list_failed_resources(resources: Collection[pulumi.CustomResource]) -> list[pulumi.Resource]:
    """Wait for the steps of `resources`, and return those that failed. The engine skips whatever depends on them."""
    return [resource for resource in list(resources) if not await resource.id.future()]
