"""Make a Heat stack retain its resources when it is deleted. `stack abandon` does that too, but is off by default."""

import json
import time
from copy import deepcopy
from typing import Any

import yaml

from oscluster.commands.adopt.sources.heat_stack import (
    MAX_NESTING_DEPTH,
    SERVICE,
    HeatStack,
    StackSummary,
    Template,
    get_definitions,
    get_stack_id,
)
from oscluster.errors import Diagnostic, OsclusterError

_POLL_INTERVAL_SECONDS = 1
_INCOMPLETE_STATUSES = ("CREATE_FAILED", "UPDATE_FAILED", "ROLLBACK_FAILED", "RESTORE_FAILED", "DELETE_FAILED")
# Each update resizes a scaling group to this property, if it is set. The required properties identify the group's type.
_CAPACITY_PROPERTIES = {
    "desired_capacity": {"resource", "min_size", "max_size"},
    "DesiredCapacity": {"AvailabilityZones", "MinSize", "MaxSize"},
}


def check_release(heat_stack: HeatStack) -> None:
    """Raise an error if an update of `heat_stack` could delete or change a resource, even with the same templates."""
    name, status = heat_stack.summary["stack_name"], heat_stack.summary["stack_status"]
    errors = []
    # A release that failed has no other pending change.
    if status in _INCOMPLETE_STATUSES and heat_stack.template != _add_retain_policies(heat_stack.template):
        message = f"the Heat stack {name} is {status}, so an update would apply its pending changes"
        errors.append(Diagnostic(message, "Update it to a template that matches the cluster. Do not delete it."))
    group_ids = {
        each["physical_resource_id"]
        for each in heat_stack.resources
        if each["resource_type"].endswith("AutoScalingGroup")
    }
    for member in heat_stack.resources:
        if get_stack_id(member) in group_ids and member["resource_status"].endswith("FAILED"):
            message = (
                f"the member {member['resource_name']} of the scaling group {get_stack_id(member)} is "
                f"{member['resource_status']}, so an update would delete it"
            )
            errors.append(Diagnostic(message, "Reset its status in Heat. Do not delete the Heat stack."))
    if errors:
        raise OsclusterError(*errors)


def retain_resources(heat_stack: HeatStack) -> None:
    """Update `heat_stack` with `deletion_policy: Retain` on each resource of each template, and wait for the result."""
    body = {
        "template": _add_retain_policies(heat_stack.template),
        "files": {
            url: _serialize_template(_add_retain_policies(template), heat_stack.files[url])
            for url, template in heat_stack.nested_templates.items()
        },
        "environment": {"resource_registry": {"resources": _forbid_replacements(MAX_NESTING_DEPTH)}},
        # A rollback would run without that restriction.
        "disable_rollback": True,
    }
    heat_stack.cloud.request("PATCH", SERVICE, heat_stack.path, body)
    summary = _wait_until_finished(heat_stack)
    deployed = HeatStack(heat_stack.cloud, summary).template
    if summary["stack_status"] != "UPDATE_COMPLETE" or deployed != _add_retain_policies(deployed):
        message = f"the update of {summary['stack_name']} ended in {summary['stack_status']}"
        hint = f"{summary['stack_status_reason']}\nDo not delete the Heat stack: it would still delete its resources."
        raise OsclusterError(Diagnostic(message, hint))


def _add_retain_policies(template: Template) -> Template:
    result = deepcopy(template)
    policy_key = "deletion_policy" if "heat_template_version" in template else "DeletionPolicy"
    for definition in get_definitions(result).values():
        definition[policy_key] = "Retain"
    _remove_capacities(get_definitions(result))
    return result


def _remove_capacities(definitions: dict[str, Any]) -> None:
    """Make each scaling group in `definitions` keep its current size, also one that is another group's member."""
    for key, required_keys in _CAPACITY_PROPERTIES.items():
        if required_keys <= definitions.keys():
            definitions.pop(key, None)
    for value in definitions.values():
        if isinstance(value, dict):
            _remove_capacities(value)


def _serialize_template(template: Template, original_text: str) -> str:
    """Keep the format of `original_text`: JSON would turn a YAML template's integer keys into strings."""
    try:
        json.loads(original_text)
    except ValueError:
        return yaml.safe_dump(template, sort_keys=False)
    return json.dumps(template)


def _forbid_replacements(depth: int) -> dict[str, Any]:
    """Return the registry entries that fail an update instead of replacing a resource, such as a failed server."""
    return {"*": {"restricted_actions": "replace", **(_forbid_replacements(depth - 1) if depth else {})}}


def _wait_until_finished(heat_stack: HeatStack) -> StackSummary:
    """Poll until the update has started and ended. Heat fails an update that exceeds the stack's timeout."""
    while True:
        time.sleep(_POLL_INTERVAL_SECONDS)
        summary: StackSummary = heat_stack.cloud.get(SERVICE, heat_stack.path, resolve_outputs=False)["stack"]
        if summary["stack_status"].startswith("UPDATE") and not summary["stack_status"].endswith("IN_PROGRESS"):
            return summary
