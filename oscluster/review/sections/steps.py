"""Compare the engine's steps with the plan. A destructive step that the plan did not predict is an oscluster bug."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from oscluster import naming
from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.checks.destructive_changes import find_destructive_changes
from oscluster.plan.resource_types import RESOURCE_TYPES, get_deleted_classes
from oscluster.plan.resource_types.model import predict_removals
from oscluster.plan.resources.adopted import plan_adopted_resources
from oscluster.review.findings import review_plan
from oscluster.review.review import Finding, Level, Review, format_count, format_list
from oscluster.review.sections.user_resources import UserStep, review_user_steps
from oscluster.review.topology import Topology, build_topology
from oscluster.state.renames import list_renamed_resources

# Pulumi reports a change of these inputs as an update, but Nova rebuilds or resizes the server.
_SERVER_UPDATES = {"imageId": "rebuild", "imageName": "rebuild", "flavorId": "resize", "flavorName": "resize"}
_SAFE_ACTIONS = {"create", "update"}


class Step(NamedTuple):
    operation: str
    """create, update, replace or delete."""
    kind: str
    """The resource's class, such as `Instance`."""
    name: str
    """Its logical name."""
    keys: tuple[str, ...] = ()
    """The inputs that differ."""

    @property
    def action(self) -> str:
        is_server_update = (self.operation, self.kind) == ("update", "Instance")
        destructive_actions = [_SERVER_UPDATES[key] for key in self.keys if is_server_update and key in _SERVER_UPDATES]
        return min(destructive_actions, default=self.operation)

    def __str__(self) -> str:
        return f"{self.action} {self.kind} {self.name}" + (f" ({format_list(self.keys)})" if self.keys else "")


def _iterate_deleted_resources(plan: Plan) -> Iterator[tuple[str, str]]:
    for change in find_destructive_changes(plan.previous_record, plan.next_record):
        name = naming.get_component_name(plan.name, change.owner)
        if change.kind in ("port", "volume"):
            name = naming.get_child_name(name, change.child_name)
        if not (change.kind == "server" and change.owner in plan.nodes):
            yield from ((kind, name) for kind in get_deleted_classes(change.kind))


def _predict_destructive_steps(plan: Plan) -> set[tuple[str, str, str]]:
    """Return the operation, Pulumi class and logical name of each delete and replacement."""
    predicted = {("delete", kind, name) for kind, name in _iterate_deleted_resources(plan)}
    predicted |= {("delete", each.kind, each.name) for each in plan_adopted_resources(plan).removed_resources}
    for kind, resource_type in RESOURCE_TYPES.items():
        # A resource with data or an address is deleted only by a `DestructiveChange`, which the file must name.
        removals = () if resource_type.destructive_changes else predict_removals(resource_type.list_names, plan)
        predicted |= {(operation, kind, name) for operation, name in (*removals, *resource_type.predict_steps(plan))}
    return predicted


def _review_updates(plan: Plan, steps: Sequence[Step]) -> list[Finding]:
    groups: dict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for step in steps:
        if step.action == "update":
            name = step.name.removeprefix(naming.get_component_name(plan.name, ""))
            node, _, suffix = name.partition(".")
            owner, suffix = (node, suffix) if node in plan.nodes else (name, "")
            groups[step.kind, suffix, step.keys].append(owner)
    findings = []
    for (kind, suffix, keys), owners in groups.items():
        subject = format_node_ranges(owners) if all(owner in plan.nodes for owner in owners) else format_list(owners)
        findings.append(Finding("~", f"{subject}: {format_list(keys) or 'changed'} ({f'{kind} {suffix}'.strip()})"))
    return findings


def _needs_no_key_pair(plan: Plan) -> bool:
    """Return whether a new key pair is only a copy for the current user, which a preview-only user never creates."""
    old_digests, new_digests = (
        {suffix.partition("-")[0] for suffix in record.key_pairs} for record in (plan.previous_record, plan.next_record)
    )
    return new_digests <= old_digests and all(node.change == "keep" for node in plan.nodes.values())


def review_steps(
    stack: str, plan: Plan, steps: Sequence[Step], before: Topology | None = None, user_steps: Sequence[UserStep] = ()
) -> Review:
    """Review `plan` with the cluster's `steps`. Without the topology `before`, connectivity is not compared."""
    # The engine reports the deletion of a renamed pool's resource under its old name.
    new_names = {(each.kind, each.stored_name): each.name for each in list_renamed_resources(plan.previous_record)}
    steps = [step._replace(name=new_names.get((step.kind, step.name), step.name)) for step in steps]
    if _needs_no_key_pair(plan):
        steps = [step for step in steps if (step.operation, step.kind) != ("create", "Keypair")]
    operations = [step.operation for step in steps] + [step.operation for step in user_steps]
    counts = ", ".join(f"{count:,} to {op}" for op, count in Counter(operations).items())
    engine_findings = [Finding(" ", f"resources: {counts}")] if operations else []
    sections = {
        "In place": _review_updates(plan, steps),
        "Your resources": review_user_steps(user_steps),
        "Pulumi": engine_findings,
    }
    review = review_plan(stack, plan, before or build_topology(plan), sections)
    predicted = _predict_destructive_steps(plan)
    destructive = (step for step in steps if step.action not in _SAFE_ACTIONS)
    if unexpected_steps := tuple(
        str(step) for step in destructive if (step.action, step.kind, step.name) not in predicted
    ):
        summary = f"{format_count(len(unexpected_steps), 'destructive step')} that the plan did not predict"
        verdict = f"STOP: Pulumi would take {summary}. Do not run `pulumi up`"
        return replace(review, level=Level.UNEXPECTED, verdict=verdict, unexpected_steps=unexpected_steps)
    return review
