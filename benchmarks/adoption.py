"""Compare `oscluster adopt` with OpenTofu's import, on one cluster that OpenTofu built."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .cloud import BenchmarkCloud, start_cloud
from .online import measure_with_cloud_usage
from .results import ADOPT, BUILD, OSCLUSTER, TOFU, TOFU_TUNED, Case
from .runners import STACK_NAME, OsclusterRunner, TofuRunner
from .timer import Command, CommandTimer

STATE_FILE = "terraform.tfstate"
TOFU_OPTIONS = {TOFU: (), TOFU_TUNED: ("-parallelism=256",)}


def measure_adoption(timer: CommandTimer, runner_names: Sequence[str], node_count: int) -> None:
    """Measure an import of `node_count` nodes by each of `runner_names` that has one."""
    with timer.recorder.record_exception(Case(OSCLUSTER, ADOPT, node_count)), start_cloud(boot_seconds=0) as cloud:
        source = TofuRunner(cloud, "-parallelism=32")
        build_command = source.prepare_command(BUILD, node_count)
        build_command.run_untimed()
        server_ids = cloud.list_server_ids()
        # oscluster is last, because it tags the servers.
        for runner_name in [name for name in (*TOFU_OPTIONS, OSCLUSTER) if name in runner_names]:
            if runner_name == OSCLUSTER:
                command, check = _prepare_adoption(cloud, source.directory / STATE_FILE)
            else:
                command, check = _prepare_tofu_import(build_command, runner_name)
            with timer.recorder.record_exception(case := Case(runner_name, ADOPT, node_count)):
                measurement = measure_with_cloud_usage(timer, cloud, case, command)
                if not measurement.error:
                    check.run_untimed()
                    measurement.error = "" if cloud.list_server_ids() == server_ids else "a server was replaced"
                timer.recorder.add_measurement(measurement)


def _prepare_adoption(cloud: BenchmarkCloud, state_path: Path) -> tuple[Command, Command]:
    """Return the command to measure, and one that fails if a change is pending afterwards."""
    runner = OsclusterRunner(cloud)
    return (
        runner.build_command("oscluster", "adopt", STACK_NAME, "--terraform-state", str(state_path), "--yes"),
        runner.build_command("pulumi", "preview", "--expect-no-changes", "--stack", STACK_NAME),
    )


def _prepare_tofu_import(build_command: Command, runner_name: str) -> tuple[Command, Command]:
    """Return the same two commands for OpenTofu, in a copy of the source's module without its state.

    This is its fastest import: one apply, with an `import` block for each resource. The configuration is given, and
    ignores all changes, because the provider's import is lossy and would replace every server.
    """
    source_directory = build_command.directory
    directory = source_directory.with_name(f"import-{runner_name}")
    shutil.copytree(source_directory, directory, symlinks=True, ignore=shutil.ignore_patterns(f"{STATE_FILE}*"))
    imports, overrides = [], []
    for resource in json.loads((source_directory / STATE_FILE).read_bytes())["resources"]:
        if resource["mode"] == "managed":
            overrides.append(
                f'resource "{resource["type"]}" "{resource["name"]}" {{\nlifecycle {{ ignore_changes = all }}\n}}'
            )
            for instance in resource["instances"]:
                index = f"[{instance['index_key']}]" if "index_key" in instance else ""
                address = f"{resource['type']}.{resource['name']}{index}"
                imports.append(f'import {{\nto = {address}\nid = "{instance["attributes"]["id"]}"\n}}')
    (directory / "imports.tf").write_text("\n".join(imports))
    (directory / "override.tf").write_text("\n".join(overrides))
    options = ["-no-color", *TOFU_OPTIONS[runner_name]]
    return (
        replace(build_command, arguments=["tofu", "apply", "-auto-approve", *options], directory=directory),
        replace(build_command, arguments=["tofu", "plan", "-detailed-exitcode", *options], directory=directory),
    )
