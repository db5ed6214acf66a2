"""The benchmarks of the commands that need no cloud."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tools.environment import build_isolated_environment

from . import layouts
from .results import Case, Measurement
from .runners import create_project, write_yaml
from .timer import Command, CommandTimer

COMMAND_ARGUMENTS = {
    "validate": ["validate", "big"],
    "show": ["show", "big"],
    "diff": ["diff", "old.yaml", "stacks/big.yaml"],
    "diff --base": ["diff", "--base", "HEAD"],
    "convert": ["convert", "heat", "heat.yaml"],
    "schema": ["schema"],
}
MAX_RUN_COUNT = 3
REPEAT_BUDGET_SECONDS = 3
SDK_IMPORT_PATTERN = re.compile(r"^import time:.*\| +(pulumi|pulumi_openstack|openstack)\b", re.MULTILINE)


def measure_commands(timer: CommandTimer, node_counts: Sequence[int]) -> None:
    for layout in layouts.STACK_FILE_BUILDERS:
        for node_count in node_counts:
            setup_case = Case(layout, "setup", node_count)
            with timer.recorder.record_exception(setup_case), tempfile.TemporaryDirectory() as directory:
                _write_project(Path(directory), layout, node_count)
                is_smallest = node_count == min(node_counts)
                for action, arguments in COMMAND_ARGUMENTS.items():
                    # `schema` reads no stack file, so its time is independent of the node count.
                    if action == "schema" and not is_smallest:
                        continue
                    case = Case(layout, action, node_count)
                    command = Command(
                        arguments=["oscluster", *arguments], directory=Path(directory), env=build_isolated_environment()
                    )
                    sdk_imports = _trace_sdk_imports(timer, case, command) if is_smallest else None
                    measurement = _measure_fastest_run(timer, case, command)
                    timer.recorder.add_measurement(replace(measurement, sdk_imports=sdk_imports))


def _write_project(directory: Path, layout: str, node_count: int) -> None:
    """Write a project with an edited stack file, whose previous version is both committed and in old.yaml."""
    create_project(directory)
    previous_stack_file, path = layouts.STACK_FILE_BUILDERS[layout](node_count), directory / "stacks" / "big.yaml"
    write_yaml(path, previous_stack_file)
    env = {"PATH": os.environ["PATH"]}  # Without HOME, git ignores the user's hooks and signing settings.
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    for arguments in (["init"], ["add", "stacks", "Pulumi.yaml"], ["commit", "--message", "Add the stack"]):
        Command(arguments=[*git, *arguments], directory=directory, env=env).run_untimed()
    write_yaml(directory / "old.yaml", previous_stack_file)
    write_yaml(path, layouts.edit_stack_file(previous_stack_file))
    write_yaml(directory / "heat.yaml", layouts.build_heat_template(previous_stack_file))


def _trace_sdk_imports(timer: CommandTimer, case: Case, command: Command) -> list[str]:
    """Return the SDKs that `command` imports. This extra run also warms the bytecode cache and the page cache."""
    timer.measure_command(case, replace(command, env={**command.env, "PYTHONPROFILEIMPORTTIME": "1"}))
    return sorted(set(SDK_IMPORT_PATTERN.findall(timer.recorder.prepare_log_path(case).read_text())))


def _measure_fastest_run(timer: CommandTimer, case: Case, command: Command) -> Measurement:
    runs: list[Measurement] = []
    while len(runs) < MAX_RUN_COUNT and sum(run.seconds for run in runs) < REPEAT_BUDGET_SECONDS:
        runs.append(timer.measure_command(case, command))
        if runs[-1].error:
            return runs[-1]
    return min(runs, key=lambda run: run.seconds)
