"""Import a running cluster into an empty stack.

The state is written in one step, before any ownership tag. `resume_adoption` can repeat each later write.
"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.inventory import fetch_inventory
from oscluster.cloud.list_cache import cache_lists
from oscluster.cloud.orphans import OrphanFinder
from oscluster.commands.adopt.completion import (
    PrintMessage,
    check_engine_steps,
    finish_adoption,
    raise_errors,
    send_requests,
)
from oscluster.commands.repair.confirmation import run_repair
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.importer.adopted_record import build_adopted_record, check_servers
from oscluster.operations.importer.adopted_state import AdoptedState
from oscluster.operations.importer.adoption_checks import check_adopted_plan, check_declared_resources
from oscluster.operations.importer.attachment_updates import list_attachment_updates
from oscluster.operations.importer.mapping import ClusterMapping
from oscluster.plan import make_plan
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.review.review import format_count
from oscluster.stack import lock
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.state.exported_state import ExportedState


class Adoption:
    """The import of the objects of `mapping`. The constructor only reads, and raises each mismatch; `apply` writes."""

    def __init__(
        self, stack: DeployedStack, mapping: ClusterMapping, state: ExportedState, cloud: OpenStackClient
    ) -> None:
        self._stack, self._cloud = stack, cloud
        _check_empty(stack, state)
        cloud = cache_lists(cloud)
        finder = OrphanFinder(cloud, "")
        raise_errors(check_servers(stack.spec, mapping, finder))
        record = build_adopted_record(stack.spec, mapping, finder)
        offline_plan = make_plan(stack.spec, record)
        inventory = fetch_inventory(cloud, offline_plan.inventory_requests)
        # Its errors are mostly about the cluster's own addresses, since `record` is partial.
        draft = make_plan(stack.spec, record, replace(inventory, secrets=stack.get_config(stack.project)))
        try:
            self._adopted = AdoptedState(stack, draft, mapping, finder)
        except ValueError:  # a component rejected a value that the planner had reported
            raise_errors(draft.diagnostics)
            raise
        raise_errors(check_declared_resources(self._adopted))
        self._plan = stack.make_plan(self._add_entries(state), cloud)
        raise_errors(check_adopted_plan(self._plan))
        self._attachment_updates = list(list_attachment_updates(self._plan.previous_record, finder, mapping.owned_ids))

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return self._plan.warnings

    @property
    def change_descriptions(self) -> list[str]:
        imported = {found.id + each.kind: each.kind for each, found in self._adopted.imported if each.kind != "Members"}
        created = [each.kind for each in self._adopted.missing]
        created += ["Keypair"] * len(self._plan.previous_record.key_pairs)
        lines = [f"Import {_format_counts(imported.values())}"]
        if created:
            lines.append(f"Create {_format_counts(created)}")
        if "SecGroup" in created:
            lines.append("Add the new security groups to the nodes' ports, which keep their other groups")
        drift_counts = Counter((drift.resource_type, drift.attribute) for drift in self._plan.drift)
        for (noun, attribute), count in drift_counts.items():
            lines.append(f"Add to the `{attribute}` of {format_count(count, noun)}")
        for is_root, count in Counter(update.is_root for update in self._attachment_updates).items():
            action, noun = ("Set", "root volume") if is_root else ("Clear", "data volume")
            lines.append(f"{action} `delete_on_termination` of {format_count(count, noun)}")
        return lines

    def apply(self, print_message: PrintMessage) -> None:
        cli = self._stack.cli
        _check_empty(self._stack, empty_state := cli.export_state())
        state = self._add_entries(empty_state)
        # First, so that no state has a data volume that Nova would delete.
        send_requests(self._cloud, [update.request for update in self._attachment_updates])
        _import_state(cli, state)
        print_message("Imported the state")
        finish_adoption(self._stack, state, self._cloud, self._plan, print_message)

    def _add_entries(self, state: ExportedState) -> ExportedState:
        return state | {"deployment": state["deployment"] | {"resources": self._adopted.entries}}


def resume_adoption(stack: DeployedStack, print_message: PrintMessage) -> None:
    """Complete the adoption that has written the state of `stack`."""
    run_repair(stack.cli.stack, print_message, None, unlock=False)
    state, cloud = stack.fetch_state_and_client()
    plan = stack.make_plan(state, cloud)
    raise_errors(plan.diagnostics)
    check_engine_steps(stack)
    finish_adoption(stack, state, cloud, plan, print_message)


def _import_state(cli: PulumiCli, state: ExportedState) -> None:
    """Import `state`, and clear the lock that a killed import left on this host."""
    try:
        cli.run("stack", "import", stdin=json.dumps(state))
    except OsclusterError:
        lock.check_lock_owners(owners := lock.list_lock_owners(cli))
        if not owners or not all(owner.is_local for owner in owners):
            raise
        cli.run("cancel", "--yes")
        cli.run("stack", "import", stdin=json.dumps(state))


def _check_empty(stack: DeployedStack, state: ExportedState) -> None:
    if any(entry["type"] != "pulumi:pulumi:Stack" for entry in state["deployment"].get("resources") or ()):
        hint = "Adopt into a new stack. It can `join` this one."
        raise OsclusterError(Diagnostic(f"the stack {stack.cli.stack} already has resources", hint))


def _format_counts(pulumi_classes: Iterable[str]) -> str:
    return ", ".join(format_count(count, RESOURCE_TYPES[kind].noun) for kind, count in Counter(pulumi_classes).items())
