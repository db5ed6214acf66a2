"""Select the nodes to which the engine's `--target`, `--exclude` and `--replace` apply."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise

import psutil

from oscluster import naming
from oscluster.provider.command import PulumiCommand
from oscluster.state.exported_state import ExportedState, StateEntry
from oscluster.state.resources import list_resources

_SERVER_TYPE = "openstack:compute/instance:Instance"


class EngineInvocation(PulumiCommand):
    @classmethod
    def detect(cls) -> EngineInvocation:
        """Return the invocation of the process that started this program's language host."""
        pairs = pairwise(psutil.Process().parents())
        engine = next((parent for process, parent in pairs if process.name().startswith("pulumi-language")), None)
        return cls(engine.cmdline() if engine else (), os.environ)

    def is_refreshing(self, *, default: bool) -> bool:
        """Return whether the engine refreshes before its steps. `default` is the project's `options.refresh`."""
        return self.get_flag("refresh", "r", default=default)

    def list_excluded_nodes(self, state: ExportedState) -> set[str]:
        """Return the nodes in `state` whose server is not changed because of `--target` or `--exclude`."""
        servers = _read_server_entries(state)
        entries = [*(state["deployment"].get("resources") or ()), *servers.values()]
        if targets := [*self.get_values("target", "t"), *self.get_values("target-replace")]:
            urns = _select_urns(entries, targets, with_dependents=self.get_flag("target-dependents"))
            return {name for name, server in servers.items() if server["urn"] not in urns}
        urns = _select_urns(entries, self.get_values("exclude"), with_dependents=self.get_flag("exclude-dependents"))
        return {name for name, server in servers.items() if server["urn"] in urns}

    def list_forced_nodes(self, state: ExportedState) -> set[str]:
        """Return the nodes whose server is tainted, or named by `--replace`."""
        servers = _read_server_entries(state)
        patterns = [*self.get_values("replace"), *self.get_values("target-replace")]
        urns = _select_urns(list(servers.values()), patterns, with_dependents=False)
        return {name for name, server in servers.items() if server["urn"] in urns or server.get("taint")}


def _read_server_entries(state: ExportedState) -> dict[str, StateEntry]:
    """Return the server's entry by node name. A node that lacks one gets the entry that it will have."""
    entries = {}
    for node in list_resources(state):
        if node.kind == naming.NODE and node.record_input:
            prefix, server = node.entry["urn"].rpartition("::")[0], node.get_child("Instance")
            entries[node.record_input["name"]] = (
                server.entry
                if server
                else StateEntry(
                    urn=f"{prefix}${_SERVER_TYPE}::{node.name}", type=_SERVER_TYPE, parent=node.entry["urn"]
                )
            )
    return entries


def _select_urns(entries: Sequence[StateEntry], patterns: Sequence[str], *, with_dependents: bool) -> set[str]:
    """Return the URNs that match one of `patterns`, in which `*` matches no colon and `**` matches anything."""
    if not patterns:
        return set()
    expression = re.compile(
        "|".join(re.escape(each).replace(r"\*\*", ".*").replace(r"\*", "[^:]*") for each in patterns)
    )
    urns: set[str] = set()
    # The state lists each resource after those that it depends on.
    for entry in entries:
        dependencies = {entry.get("parent"), entry.get("provider", "").rpartition("::")[0]}
        dependencies.update(entry.get("dependencies") or ())
        if expression.fullmatch(entry["urn"]) or (with_dependents and not urns.isdisjoint(dependencies)):
            urns.add(entry["urn"])
    return urns
