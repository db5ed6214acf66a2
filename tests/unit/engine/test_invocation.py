import json
import shlex

import pytest

from oscluster.engine.invocation import EngineInvocation
from oscluster.state.reader import read_record
from tests.support.stacks import ROOT

STATE = json.loads((ROOT / "tests/unit/state/states/ha-load-balancer.json").read_text())["state"]
NODES = set(read_record(STATE).nodes)
SERVER = "'**:Instance::*-workers-1'"


def parse_command(text, **environment):
    return EngineInvocation(shlex.split(f"pulumi {text}"), environment)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("up --refresh --run-program", True),
        ("-C refresh up --stack destroy", True),
        ("destroy --run-program", False),
        ("refresh --run-program -m up", False),
    ],
)
def test_only_up_is_an_update(command, expected):
    assert parse_command(command).is_update == expected


@pytest.mark.parametrize(
    ("options", "expected_nodes"),
    [
        ("", NODES),
        (f"--replace {SERVER}", NODES),
        *((f"{option}{SERVER}", {"workers-1"}) for option in ("--target ", "--target=", "-t ", "-t", "-yt ")),
        (f"--target-replace {SERVER} -t '**:Instance::*-workers-0'", {"workers-0", "workers-1"}),
        ("--target '*:Instance::*'", set()),
        ("--target '**:Node::*-workers-1'", set()),
        ("--target '**:Node::*-workers-1' --target-dependents", {"workers-1"}),
        ("--target '**:Port::*-workers-1.*' --target-dependents=false", set()),
        ("--target '**:Port::*-workers-1.*' --target-dependents", {"workers-1"}),
        (f"--exclude {SERVER}", NODES - {"workers-1"}),
        ("--exclude '**:Node::*-workers-1' --exclude-dependents", NODES - {"workers-1"}),
    ],
)
def test_options_select_the_servers_that_the_engine_changes(options, expected_nodes):
    assert NODES - parse_command(f"up {options}").list_excluded_nodes(STATE) == expected_nodes


def test_options_are_also_read_from_the_environment():
    invocation = parse_command("up", PULUMI_OPTION_REPLACE="**:Instance::*-workers-1,**:Instance::*-masters-0")
    assert invocation.list_forced_nodes(STATE) == {"workers-1", "masters-0"}


@pytest.mark.parametrize(
    ("options", "project_default", "expected"),
    [
        *(("", default, default) for default in (False, True)),
        *((option, False, True) for option in ("--refresh", "--refresh=true", "-r", "-yrf", "-yr=1")),
        *((option, True, False) for option in ("--refresh=false", "-r=false")),
        *((option, False, False) for option in ("-sprod", "--run-program", "--replace x")),
    ],
)
def test_refresh_option_overrides_the_project_default(options, project_default, expected):
    assert parse_command(f"up {options}").is_refreshing(default=project_default) == expected
