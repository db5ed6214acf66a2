"""A temporary SSH config for the current servers of a stack, for hooks and `oscluster ssh`."""

import json
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from oscluster import naming
from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.host_keys import fetch_host_keys
from oscluster.errors import OsclusterError
from oscluster.export.hosts import Host, is_token, read_hosts
from oscluster.export.logins import get_ssh_user
from oscluster.export.output_types import NetworkOutput, NodeOutput, StackOutputs
from oscluster.export.ssh import quote_path, render_host_entry, render_known_hosts
from oscluster.operations.nodes.live_cluster import LiveCluster
from oscluster.operations.watchdog import run_if_interrupted
from oscluster.plan import Plan
from oscluster.plan.resources.key_pairs import GENERATED_KEY_DIGEST
from oscluster.project.stack_files import locate_stack
from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.state.resources import list_resources

# `ssh -F` reads neither file, but they can define the user's keys and jump host. The first value of an option applies.
_DEFAULT_CONFIGS = "Match all\n  Include ~/.ssh/config /etc/ssh/ssh_config\n"
# A hook can connect to these for any node: as its jump host, or to run `etcdctl` or `kubectl`.
_SHARED_ROLES = ("bastion", *QUORUM_ROLES)
# No node name has a dot.
_OWNER_PREFIX = "owner."


class SshConfigWriter:
    """A context manager for a private directory with the config, the host keys and the stack's generated key."""

    def __init__(self, cli: PulumiCli, *, is_interactive: bool = False) -> None:
        """Unless `is_interactive`, SSH never prompts, and trusts on first use a host key that no console shows."""
        self._cli, self._is_interactive = cli, is_interactive
        self._host_keys: dict[str, list[str]] = {}
        self._fetched_ids: set[str] = set()
        """The servers whose console was read while they were in service, and so will show no further key."""
        self._users: dict[str, str | None] = {}
        self._owner_outputs: StackOutputs | None = None

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self._directory = Path(mkdtemp(prefix="oscluster-ssh-"))
        self._cleanup.enter_context(run_if_interrupted("rm", "-rf", str(self._directory)))
        self._cleanup.callback(shutil.rmtree, self._directory)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def write_config(self, cluster: LiveCluster, cloud: OpenStackClient, nodes: Iterable[str]) -> Path:
        """Write the config for the servers of `cluster`, with the host keys of `nodes` and of the shared roles."""
        plan, selected_nodes = cluster.plan, set(nodes)
        outputs_by_stack = {self._cli.stack: self._build_outputs(cluster)}
        if not outputs_by_stack[self._cli.stack]["nodes"]:
            return self._write_file("config", _DEFAULT_CONFIGS)
        if owner_outputs := self._read_owner_bastions(plan):
            outputs_by_stack[""] = owner_outputs
        hosts = read_hosts(outputs_by_stack)
        self._write_host_keys(cloud, hosts, selected_nodes, cluster.checkpoints.unfinished)
        aliases = _list_unique_aliases(cluster, hosts)
        entries = [render_host_entry(host, aliases[host.name], self._build_options(cluster, host)) for host in hosts]
        return self._write_file("config", "\n".join([*entries, _DEFAULT_CONFIGS]))

    def _build_outputs(self, cluster: LiveCluster) -> StackOutputs:
        """Return the outputs that SSH routes need. The stored ones are outdated until an update has ended.

        Each host name is the node's name, which stays unique while `hostname` changes.
        """
        plan, nodes = cluster.plan, {}
        for name in {*plan.previous_record.nodes, *cluster.new_outputs}:
            attributes = cluster.get_node_attributes(name)
            if not (server_id := attributes["server_id"]) or not attributes["address"]:
                continue
            if server_id not in self._users:
                self._users[server_id] = get_ssh_user(plan, name, server_id)
            nodes[name] = NodeOutput(
                id=server_id,
                hostname=name,
                pool=attributes["pool"],
                index=attributes["index"],
                role=attributes["role"],
                ssh_user=self._users[server_id],
                address=attributes["address"],
                addresses={network: address for network, address in attributes["addresses"].items() if address},
                floating_ip=attributes["floating_ip"],
            )
        bastions = {name for name, node in nodes.items() if node["role"] == "bastion"}
        if running_bastions := set(filter(cluster.is_running, bastions)):
            for name in bastions - running_bastions:
                nodes[name]["role"] = "other"
        network_ids = {name: name for name in plan.previous_record.networks}
        network_ids |= {name: network.existing_id or name for name, network in plan.networks.items()}
        networks = {name: NetworkOutput(id=network_id) for name, network_id in network_ids.items()}
        return {"nodes": nodes, "networks": networks, "ssh_jump": plan.spec.file.ssh.jump}

    def _write_host_keys(
        self,
        cloud: OpenStackClient,
        hosts: Sequence[Host],
        selected_nodes: Collection[str],
        unfinished: Collection[str],
    ) -> None:
        shared_roles = ("bastion",) if self._is_interactive else _SHARED_ROLES
        server_ids = {
            host.node_name: host.node["id"]
            for host in hosts
            if host.node_name in selected_nodes or host.role in shared_roles
            if not self._host_keys.get(host.node["id"]) and host.node["id"] not in self._fetched_ids
        }
        self._host_keys |= fetch_host_keys(cloud, list(server_ids.values()))
        self._fetched_ids.update(server_id for name, server_id in server_ids.items() if name not in unfinished)
        self._write_file("console_known_hosts", render_known_hosts(self._host_keys))

    def _build_options(self, cluster: LiveCluster, host: Host) -> dict[str, str]:
        known_hosts = [quote_path(self._directory / "console_known_hosts"), "~/.ssh/known_hosts"]
        # A shared connection is identified by the address, which a replacement server reuses.
        options = {"ControlPath": "none", "UpdateHostKeys": "no", "CheckHostIP": "no"}
        if self._is_interactive:
            known_hosts.reverse()  # SSH adds an accepted key to the first file.
        else:
            known_hosts.insert(0, quote_path(self._directory / "known_hosts"))
            options |= {"BatchMode": "yes", "ConnectTimeout": "10", "ServerAliveInterval": "15", "LogLevel": "ERROR"}
            options["StrictHostKeyChecking"] = "accept-new"
        if self._host_keys.get(host.node["id"]):
            options["StrictHostKeyChecking"] = "yes"
        options["UserKnownHostsFile"] = " ".join(known_hosts)
        if key_path := self._write_private_key(cluster, host):
            options |= {"IdentityFile": quote_path(key_path), "IdentitiesOnly": "yes"}
        return options

    def _write_private_key(self, cluster: LiveCluster, host: Host) -> Path | None:
        """Return the file of the generated key that `host` authorizes, or None if it authorizes a user's key."""
        if host.node_name.startswith(_OWNER_PREFIX):
            owner_key = (self._owner_outputs or {}).get("ssh_private_key")
            return self._write_file("owner_key", owner_key) if owner_key else None
        if not _has_generated_key(cluster, host.node_name):
            return None
        if not (path := self._directory / "key").exists():
            self._write_file(path.name, _read_private_key(self._cli))
        return path

    def _read_owner_bastions(self, plan: Plan) -> StackOutputs | None:
        """Return the outputs of the joined stack with only its bastions, if this stack's nodes need one."""
        owner = plan.spec.owner
        if self._owner_outputs is None and owner and owner.has_bastion and not plan.spec.has_bastion:
            self._owner_outputs = {}
            # A hook that does not use SSH must not require access to that stack.
            with suppress(OsclusterError):
                cli = replace(self._cli, stack=locate_stack(str(owner.path), self._cli.root)[0])
                outputs: StackOutputs = json.loads(cli.run("stack", "output", "--json", "--show-secrets"))
                nodes = {_OWNER_PREFIX + name: node for name, node in outputs.get("nodes", {}).items()}
                if bastions := {name: node for name, node in nodes.items() if node["role"] == "bastion"}:
                    self._owner_outputs = outputs | {"nodes": bastions}
        return self._owner_outputs

    def _write_file(self, name: str, text: str) -> Path:
        """Replace the file `name` atomically, because a running hook may be reading it."""
        temporary_file = self._directory / f"{name}.new"
        temporary_file.touch(0o600)
        temporary_file.write_text(text, encoding="utf-8")
        return temporary_file.replace(self._directory / name)


def _list_unique_aliases(cluster: LiveCluster, hosts: Sequence[Host]) -> dict[str, list[str]]:
    """Omit an alias that is also the name or an alias of another host: SSH would use the first entry that has it."""
    aliases = {host.name: _list_aliases(cluster, host) for host in hosts}
    counts = Counter(alias for name, host_aliases in aliases.items() for alias in {name, *host_aliases})
    return {name: [alias for alias in each if counts[alias] == 1] for name, each in aliases.items()}


def _list_aliases(cluster: LiveCluster, host: Host) -> list[str]:
    is_of_owner = host.node_name.startswith(_OWNER_PREFIX)
    hostname = None if is_of_owner else cluster.get_node_attributes(host.node_name)["hostname"]
    return [*([hostname] if hostname and is_token(hostname) else []), *host.node["addresses"].values()]


def _has_generated_key(cluster: LiveCluster, name: str) -> bool:
    is_new = name in cluster.new_outputs
    server = cluster.plan.nodes[name].server if is_new else cluster.plan.previous_record.nodes[name].server
    return bool(server and server.digests.get("key") == GENERATED_KEY_DIGEST)


def _read_private_key(cli: PulumiCli) -> str:
    """Read the key from its resource, because the stack outputs are stored only at the end of an update."""
    resources = list_resources(cli.export_state(show_secrets=True))
    stashes = (resource.get_child("Stash") for resource in resources if resource.kind == naming.KEY_PAIR)
    return next((str(json.loads(stash.outputs["output"]["plaintext"])) for stash in stashes if stash), "")
