"""Move the resources of renamed pools to their new logical names."""

import pulumi

from oscluster.state.record import StackRecord
from oscluster.state.renames import list_renamed_resources


def add_rename_aliases(record: StackRecord, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions | None:
    """Return `opts` with a transformation that gives each renamed resource of `record` its stored URN as an alias.

    The engine derives the aliases of children only in the update that moves their parent, and that update may fail.
    """
    urns = {(each.entry["type"], each.name): each.entry["urn"] for each in list_renamed_resources(record)}

    def add_alias(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if not (urn := urns.get((args.type_, args.name))):
            return None
        args.opts.aliases = [*(args.opts.aliases or ()), urn]
        return pulumi.ResourceTransformationResult(args.props, args.opts)

    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=[add_alias])) if urns else opts
