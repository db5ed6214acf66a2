"""The Pulumi program: validate and plan the stack file, declare the cluster, and export its outputs."""

from typing import Any

import pulumi

from oscluster.components import Cluster
from oscluster.engine.program import prepare


async def main() -> dict[str, Any]:
    context = prepare()
    cluster = Cluster(context.plan.name, context.plan, context.options)
    return context.finish(await cluster.outputs())


pulumi.run(main)
