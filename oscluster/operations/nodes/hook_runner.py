"""Run the hooks of a cluster's nodes, with their variables and concurrency limits."""

import re
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from threading import BoundedSemaphore, Lock
from typing import Self

from oscluster.cloud.client import OpenStackClient
from oscluster.export.logins import get_ssh_user
from oscluster.export.outputs import add_peer_addresses
from oscluster.operations.nodes.hooks import MAX_CONCURRENCY, Hook, read_skipped_nodes
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.nodes.peers import list_peers
from oscluster.operations.ssh_config import SshConfigWriter
from oscluster.plan.hooks import HookName, get_hook_command, get_node_pool
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.stack.pending_outputs import get_short_stack_name, write_pending_outputs
from oscluster.stack.pulumi_cli import PulumiCli


class HookRunner:
    """A context manager for the temporary files that hooks read. It is thread-safe."""

    def __init__(self, cluster: LiveCluster, cloud: OpenStackClient, cli: PulumiCli) -> None:
        self._cluster, self._cloud, self._cli = cluster, cloud, cli
        self.stack_name = get_short_stack_name(cli.stack)
        self._skipped_nodes = read_skipped_nodes()
        self._file_lock = Lock()
        self._hook_locks = {key: Lock() for key in ("drain", "join", "membership")}
        self._ready_semaphore = BoundedSemaphore(MAX_CONCURRENCY)

    def __enter__(self) -> Self:
        self._exit_stack = ExitStack()
        self._ssh_config = self._exit_stack.enter_context(SshConfigWriter(self._cli))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def has_hook(self, name: HookName, node: str) -> bool:
        return node not in self._skipped_nodes and bool(get_hook_command(self._cluster.plan, node, name))

    def get_hook_lock(self, name: HookName, node: str) -> AbstractContextManager[object]:
        """Return the lock to hold during a hook.

        A `drain` may wait for capacity that a `join` adds, but etcd accepts only one membership change at a time.
        """
        if not self.has_hook(name, node):
            return nullcontext()
        if name == "ready":
            return self._ready_semaphore
        is_member = self._cluster.get_node_attributes(node)["role"] in QUORUM_ROLES
        return self._hook_locks["membership" if is_member else name]

    def build_hooks(self, name: HookName, nodes: Sequence[str], busy_nodes: Collection[str] = ()) -> list[Hook]:
        """Return the hook `name` of each of `nodes` that has it. `OSCLUSTER_PEERS` omits `busy_nodes`."""
        cluster, plan = self._cluster, self._cluster.plan
        if not (nodes := [node for node in nodes if self.has_hook(name, node)]):
            return []
        with self._file_lock:
            config_path = self._ssh_config.write_config(cluster, self._cloud, nodes)
            new_nodes = add_peer_addresses(plan, cluster.new_outputs)
            variables = write_pending_outputs(config_path.parent, self._cli.stack, new_nodes)
        variables["OSCLUSTER_SSH_CONFIG"] = str(config_path)
        unavailable_nodes = {*busy_nodes, *cluster.checkpoints.unfinished}
        addresses = {
            peer: cluster.get_node_attributes(peer)["address"] or ""
            for peer in plan.nodes
            if peer not in unavailable_nodes and cluster.is_running(peer)
        }
        hooks = []
        for node in nodes:
            pool = get_node_pool(plan, node)
            peers = " ".join(addresses[peer] for peer in list_peers(cluster, node) if peer in addresses)
            hook = Hook(
                name=name,
                node=node,
                command=get_hook_command(plan, node, name) or "",
                location=plan.spec.get_location("pools", pool, "roll", name),
                timeout=plan.spec.file.pools[pool].roll.timeout,
                environment=variables | self._build_node_variables(node, peers),
            )
            hooks.append(hook)
        return hooks

    def _build_node_variables(self, node: str, peers: str) -> dict[str, str]:
        """Return the `OSCLUSTER_*` variables of `node`. Their names are public: see docs/hooks.md."""
        attributes = self._cluster.get_node_attributes(node)
        values = {
            **{key: value for key, value in attributes.items() if key != "addresses"},
            **{f"address_{network}": address for network, address in attributes["addresses"].items()},
            "status": attributes["status"] if attributes["server_id"] else "GONE",
            "stack": self.stack_name,
            "cluster": self._cluster.plan.spec.name,
            "node": node,
            "peers": peers,
            "ssh_user": get_ssh_user(self._cluster.plan, node, attributes["server_id"]),
        }
        return {
            "OSCLUSTER_" + re.sub(r"\W", "_", key).upper(): "" if value is None else str(value)
            for key, value in values.items()
        }
