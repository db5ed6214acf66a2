import pulumi

from oscluster import naming

from ..component import Component


class Guard(Component):
    """With `protect`, a protected dependent of every resource, so `pulumi destroy --target` can delete none of them.

    `protect` on the resources themselves would stop a pool from shrinking. `oscluster.provider` rejects a full destroy.
    """

    def __init__(self, cluster: Component, protect: bool, parent: pulumi.Resource | None) -> None:
        opts = pulumi.ResourceOptions(parent=parent, protect=protect, depends_on=[cluster] if protect else None)
        super().__init__(naming.GUARD, cluster.name, None, opts)
        self.register_outputs({})
