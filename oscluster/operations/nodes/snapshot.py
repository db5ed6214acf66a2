"""The stack file, state and cloud of a stack, as last read by a command that changes them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from oscluster.operations.nodes.live_cluster import LiveCluster, check_same_cloud
from oscluster.spec import load_spec
from oscluster.spec.surge import add_surge_nodes
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.reader import read_record


class StackSnapshot:
    """The spec of `stack` also has the surge nodes of an unfinished roll, so that no command plans their removal."""

    def __init__(self, stack: DeployedStack) -> None:
        self.stack, self.stack_name = stack, stack.cli.stack
        self.reload_stack()

    def reload_stack(self) -> None:
        """Read the state and the cloud again, and also the stack file, since each `pulumi up` reads it."""
        self.file_spec = load_spec(self.stack.spec.path, Path(self.stack_name).name)
        self.stack = replace(self.stack, spec=self.file_spec)
        self.state, self.cloud = self.stack.fetch_state_and_client()
        self.surge_nodes: list[str] = []
        self.add_surge_nodes(
            name for name, node in read_record(self.state).nodes.items() if node.is_surge and node.server
        )
        self.recorded_stack = self.stack
        """`stack`, without the surge nodes that a later `add_surge_nodes` plans."""
        check_same_cloud(self.cluster.plan.previous_record, self.cloud)

    @property
    def recorded_surge_nodes(self) -> list[str]:
        """The surge nodes in the state, also those without a server, unless a higher `count` now includes them."""
        nodes = self.cluster.plan.previous_record.nodes
        return [name for name, node in nodes.items() if node.is_surge and name not in self.file_spec.nodes]

    def add_surge_nodes(self, names: Iterable[str]) -> None:
        """Plan again with the surge nodes `names`, in addition to `surge_nodes`."""
        spec = add_surge_nodes(self.file_spec, [*self.surge_nodes, *names])
        self.surge_nodes = [name for name in spec.nodes if name not in self.file_spec.nodes]
        self.stack = replace(self.stack, spec=spec)
        self.reload_cluster()

    def reload_cluster(self) -> None:
        """Read only the cloud again."""
        self.cluster = LiveCluster(self.stack.make_plan(self.state, self.cloud))
