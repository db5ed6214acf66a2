"""Plan and run `oscluster stop` and `oscluster start`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import format_node_ranges, format_value, suggest_names
from oscluster.operations.exclusive_access import lock_stack
from oscluster.operations.power import RUNNING, PowerTarget, fetch_servers, set_power_state
from oscluster.plan.api_objects import Server
from oscluster.stack.connected_stack import ConnectedStack
from oscluster.state.record import StackRecord

# The other roles stop first. etcd stops after the masters, whose API servers write to it.
_STOP_RANKS = frozendict(master=1, etcd=2)


def select_server_ids(record: StackRecord, pools: Collection[str]) -> dict[str, str]:
    """Return the server ID of each node of `pools`, or of all pools if `pools` is empty."""
    known_pools = {node.pool for node in record.nodes.values()}
    if unknown_pools := [pool for pool in pools if pool not in known_pools]:
        message = f"the stack has no node in a pool {format_value(unknown_pools[0])}"
        raise OsclusterError(Diagnostic(message, suggest_names(unknown_pools[0], known_pools)))
    nodes = sorted(record.nodes.items(), key=lambda entry: (entry[1].pool, entry[1].index))
    return {name: node.server.id for name, node in nodes if node.server and (not pools or node.pool in pools)}


def plan_stages(record: StackRecord, servers: Mapping[str, Server], target: PowerTarget) -> list[list[str]]:
    """Return the nodes of `servers` that have not reached `target`, in stages that run sequentially."""
    stages = defaultdict(list)
    for name, server in servers.items():
        if not target.is_reached(server):
            stages[_STOP_RANKS.get(record.nodes[name].role, 0)].append(name)
    return [stages[rank] for rank in sorted(stages, reverse=target == RUNNING)]


def split_stage(record: StackRecord, servers: Mapping[str, Server], stage: list[str]) -> Iterator[list[str]]:
    """Yield batches that unshelve one server per hard server group: concurrent scheduling can violate its policy."""
    batches: dict[int, list[str]] = defaultdict(list)
    group_sizes: dict[object, int] = defaultdict(int)
    for name in stage:
        node = record.nodes[name]
        key = node.server.server_group_key if node.server else None
        batch_index = 0
        if key and key.is_hard and servers[name]["status"] == "SHELVED_OFFLOADED":
            batch_index = group_sizes[node.pool, key]
            group_sizes[node.pool, key] += 1
        batches[batch_index].append(name)
    yield from batches.values()


class PowerChange:
    def __init__(self, stack: ConnectedStack, pools: Collection[str], target: PowerTarget) -> None:
        self._stack, self._target = stack, target
        self._server_ids = select_server_ids(stack.record, pools)
        self._servers = fetch_servers(stack.cloud, self._server_ids)
        self.stages = plan_stages(stack.record, self._servers, target)

    def format_plan(self) -> str:
        lines = [f"Servers to {self._target.verb} in {self._stack.cli.stack}. Disks and addresses stay."]
        lines += [f"{number}. {format_node_ranges(stage)}" for number, stage in enumerate(self.stages, 1)]
        if self._stack.record.magnum.clusters:
            lines.append("The servers of Magnum clusters are not changed.")
        return "\n".join(lines)

    def apply(self, print_message: Callable[[str], None], *, unlock: bool) -> None:
        """Run every stage, and then raise if a server has not reached the target."""
        stack, failures = self._stack, []
        with lock_stack(stack.cli, stack.state, stack.cloud, unlock=unlock):
            for stage in self.stages:
                for batch in split_stage(stack.record, self._servers, stage):
                    server_ids = {name: self._server_ids[name] for name in batch}
                    failures += set_power_state(stack.cloud, server_ids, self._target, print_message)
        if failures:
            raise OsclusterError(*failures)
