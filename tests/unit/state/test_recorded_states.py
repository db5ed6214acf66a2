"""States that releases created on the real engine must produce a plan without changes."""

import json
from pathlib import Path

import pulumi
import pytest

from oscluster import naming
from oscluster.components import Cluster
from oscluster.errors import OsclusterError
from oscluster.plan import CloudInventory, make_plan
from oscluster.plan.inventory import CloudResource, Quota
from oscluster.spec import load_spec
from oscluster.state.reader import read_record
from oscluster.testing import mock_program

STATES_DIRECTORY = Path(__file__).parent / "states"
EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "stacks/examples"
SECRET_SIGNATURE = "4dabf18193072939515e22adb298388d"


class ReplayMocks(pulumi.runtime.Mocks):
    """Mocks that return the stored ID and outputs of each resource."""

    def __init__(self, entries):
        self.entries = {(entry["type"], entry["urn"].rpartition("::")[2]): entry for entry in entries}

    def new_resource(self, args):
        entry = self.entries.get((args.typ, args.name), {})
        if args.typ.endswith(":Stash"):
            return entry.get("id"), {"output": args.inputs["input"]}
        outputs = {key: value for key, value in entry.get("outputs", {}).items() if not is_secret(value)}
        return entry.get("id", "new"), outputs

    def call(self, args):
        raise AssertionError("components must not invoke provider functions")


def is_secret(value):
    return isinstance(value, dict) and SECRET_SIGNATURE in value


def remove_defaults(value):
    """Return the stored input `value` without the defaults that the provider added."""
    if isinstance(value, dict):
        defaults = {"__defaults", *value.get("__defaults", ())}
        return {key: remove_defaults(item) for key, item in value.items() if key not in defaults}
    return [remove_defaults(item) for item in value] if isinstance(value, list) else value


def plan_recording(recording, directory):
    (directory / "large-core.yaml").write_text((EXAMPLES_DIRECTORY / "large-core.yaml").read_text())
    (path := directory / "stack.yaml").write_text(recording["file"])
    inventory = recording["survey"] | {
        "listings": {
            kind: [CloudResource(*item.values()) for item in items]
            for kind, items in recording["survey"]["listings"].items()
        },
        "quotas": {name: Quota(*quota) for name, quota in recording["survey"]["quotas"].items()},
    }
    return make_plan(load_spec(path, recording["stack"]), read_record(recording["state"]), CloudInventory(**inventory))


def test_each_example_has_a_recorded_state():
    assert {path.stem for path in EXAMPLES_DIRECTORY.glob("*.yaml")} <= {
        path.stem for path in STATES_DIRECTORY.glob("*.json")
    }


@pytest.mark.parametrize("path", sorted(STATES_DIRECTORY.glob("*.json")), ids=lambda path: path.stem)
def test_recorded_state_has_no_changes_and_no_stale_nodes(path, tmp_path):
    recording = json.loads(path.read_text())
    plan = plan_recording(recording, tmp_path)
    assert (
        plan.diagnostics,
        plan.added_nodes,
        plan.removed_nodes,
        plan.replaced_nodes,
        plan.stale_nodes,
        plan.faults,
    ) == (
        (),
        [],
        (),
        [],
        {},
        {},
    )

    entries = recording["state"]["deployment"]["resources"]
    outside_cluster = ("pulumi:pulumi", "pulumi:providers", naming.STACK_GUARD)
    stored = {entry["urn"]: entry for entry in entries if not entry["type"].startswith(outside_cluster)}
    declared = mock_program(lambda: Cluster(plan.name, plan), recording["stack"], ReplayMocks(entries)).resources
    # The only addition is the rule that admits `allowed_addresses` on OVN.
    declared = [each for each in declared if each.urn in stored or not each.urn.endswith(".any.all.10.244.0.0/16")]
    assert {resource.urn for resource in declared} == stored.keys()
    for resource in declared:
        entry, options = stored[resource.urn], resource.options
        old, new = remove_defaults(entry.get("inputs", {})), resource.inputs
        if entry["type"] == naming.NODE:  # port ownership exists only in the state
            new = new | {"record": {key: value for key, value in new["record"].items() if key != "ports"}}
        # The provider only stores `stopBeforeDestroy`, with no call to the cloud.
        compared_keys = (
            (old.keys() | new.keys()) - {*options.ignoreChanges, "stopBeforeDestroy"} - resource.secret_inputs
        )
        assert {key: new.get(key) for key in compared_keys} == {key: old.get(key) for key in compared_keys}, (
            resource.urn
        )
        assert options.replacement_trigger.number_value == entry.get("replacementTrigger", 0), resource.urn


def test_newer_record_format_is_rejected():
    state = json.loads((STATES_DIRECTORY / "bastion.json").read_text().replace('"format":1', '"format":2'))["state"]
    with pytest.raises(OsclusterError, match=r"format 2, but this oscluster reads up to 1\n.*upgrade"):
        read_record(state)


def test_malformed_state_is_rejected():
    state = json.loads((STATES_DIRECTORY / "bastion.json").read_text().replace('"oscluster:networks"', '"other"'))[
        "state"
    ]
    with pytest.raises(OsclusterError, match="state is malformed"):
        read_record(state)
