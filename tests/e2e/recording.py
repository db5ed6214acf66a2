"""Record a deployed stack's file, state and cloud inventory for tests/unit/state/test_recorded_states.py."""

import json
import os
import sys

from tests.e2e.harness import CHECKOUT

STATES_DIRECTORY = CHECKOUT / "tests/unit/state/states"
_PRINT_INVENTORY_SCRIPT = """
import dataclasses, json, sys
from oscluster.stack.deployed_stack import DeployedStack
stack = DeployedStack.load(sys.argv[1])
print(json.dumps(dataclasses.asdict(stack.make_plan(*stack.fetch_state_and_client()).inventory), default=sorted))
"""
# These values are large, and neither the stack record nor the planner reads them.
_OMITTED_KEYS = {"__pulumi_raw_state_delta", "__meta", "propertyDependencies", "links", "manifest", "stackTrace"}


def _remove_omitted_keys(value):
    if isinstance(value, dict):
        return {key: _remove_omitted_keys(item) for key, item in value.items() if key not in _OMITTED_KEYS}
    return [_remove_omitted_keys(item) for item in value] if isinstance(value, list) else value


def record_state_if_requested(harness, example):
    """Record `example` if OSCLUSTER_RECORD_STATES is set. An existing recording is from a release, and is preserved."""
    path = STATES_DIRECTORY / f"{example}.json"
    if os.environ.get("OSCLUSTER_RECORD_STATES") and not path.exists():
        inventory = json.loads(harness.run(sys.executable, "-c", _PRINT_INVENTORY_SCRIPT, harness.stack).stdout)
        recording = {
            "stack": harness.stack,
            "file": harness.path.read_text(),
            "state": harness.export_state(),
            "survey": inventory,
        }
        text = json.dumps(_remove_omitted_keys(recording), separators=(",", ":"))
        STATES_DIRECTORY.mkdir(exist_ok=True)
        path.write_text(text.replace('{"urn"', '\n{"urn"').replace(',"survey"', ',\n"survey"') + "\n")
