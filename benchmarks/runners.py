"""One runner per compared tool. A runner does the untimed setup, and returns the command to measure."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Protocol

import yaml

from tools import CHECKOUT

from . import cluster, tofu_provider
from .cloud import PROJECT, BenchmarkCloud
from .results import BUILD, DESTROY, DIRECT_API, HEAT, OSCLUSTER, PREVIEW, ROLL, TOFU, TOFU_TUNED
from .timer import Command

STACK_NAME = "bench"


class Runner(Protocol):
    def prepare_command(self, action: str, node_count: int) -> Command:
        """Return the command for `action`, after which the cluster has `node_count` nodes."""


class DirectApiRunner:
    def __init__(self, cloud: BenchmarkCloud) -> None:
        self.cloud = cloud

    def prepare_command(self, action: str, node_count: int) -> Command:
        return self.cloud.build_peer_command("direct_api", action, str(node_count))


class HeatRunner:
    def __init__(self, cloud: BenchmarkCloud) -> None:
        self.cloud = cloud

    def prepare_command(self, action: str, node_count: int) -> Command:
        operation = {BUILD: "create", PREVIEW: "preview", DESTROY: "delete"}.get(action, "update")
        return self.cloud.build_peer_command("heat", operation, str(node_count), _get_worker_image(action))


class TofuRunner:
    def __init__(self, cloud: BenchmarkCloud, *options: str) -> None:
        self.directory, self.options = cloud.temporary_directory / "tofu", options
        self.env = cloud.build_env() | {"TF_CLI_CONFIG_FILE": os.devnull}
        self.directory.mkdir()
        shutil.copy(Path(__file__).parent / "peers" / "cluster.tf", self.directory)
        self._build_command("init", f"-plugin-dir={tofu_provider.ensure_mirror()}").run_untimed()

    def prepare_command(self, action: str, node_count: int) -> Command:
        if action == DESTROY:
            return self._build_command("destroy", "-auto-approve", "-no-color", *self.options)
        parameters = cluster.build_template_parameters(node_count, _get_worker_image(action))
        (self.directory / "terraform.tfvars.json").write_text(json.dumps(parameters))
        subcommand = ["plan", "-detailed-exitcode"] if action == PREVIEW else ["apply", "-auto-approve"]
        command = self._build_command(*subcommand, "-no-color", *self.options)
        if action != ROLL:
            return command
        # A tuned loop skips the refresh, which would otherwise read every resource for each batch.
        indexes = range(parameters["master_count"], node_count)
        replacements = (f"-replace=openstack_compute_instance_v2.node[{index}]" for index in indexes)
        batches = batched(replacements, cluster.MAX_UNAVAILABLE, strict=False)
        script = "\n".join(shlex.join([*command.arguments, "-refresh=false", *batch]) for batch in batches)
        return replace(command, arguments=["sh", "-ec", script])

    def _build_command(self, *arguments: str) -> Command:
        return Command(arguments=["tofu", *arguments], directory=self.directory, env=self.env)


class OsclusterRunner:
    def __init__(self, cloud: BenchmarkCloud, directory_name: str = OSCLUSTER) -> None:
        self.directory = cloud.temporary_directory / directory_name
        self.env = cloud.build_env() | {"PULUMI_BACKEND_URL": f"file://{self.directory}/state"}
        create_project(self.directory)
        (self.directory / "state").mkdir()
        (self.directory / f"Pulumi.{STACK_NAME}.yaml").write_text(f"config:\n  openstack:cloud: {PROJECT}\n")
        self.build_command("pulumi", "stack", "init", STACK_NAME).run_untimed()

    def prepare_command(self, action: str, node_count: int) -> Command:
        update = self.build_command("pulumi", "up", "--yes", "--skip-preview", "--stack", STACK_NAME)
        if action == DESTROY:
            self.write_stack_file(self.stack_file | {"protect": False})
            update.run_untimed()
            return self.build_command("pulumi", "destroy", "--yes", "--skip-preview", "--stack", STACK_NAME)
        self.write_stack_file(cluster.build_stack_file(node_count, _get_worker_image(action)))
        if action == PREVIEW:
            return self.build_command("pulumi", "preview", "--expect-no-changes", "--stack", STACK_NAME)
        return self.build_command("oscluster", "roll", STACK_NAME, "--yes") if action == ROLL else update

    def build_command(self, *arguments: str) -> Command:
        return Command(arguments=arguments, directory=self.directory, env=self.env)

    def write_stack_file(self, stack_file: cluster.StackFile) -> None:
        self.stack_file = stack_file
        write_yaml(self.directory / "stacks" / f"{STACK_NAME}.yaml", stack_file)

    def get_state_size(self) -> tuple[int, int]:
        """Return the byte count and the resource count of the state file."""
        state = next(self.directory.glob(f"state/.pulumi/stacks/*/{STACK_NAME}.json")).read_bytes()
        return len(state), len(json.loads(state)["checkpoint"]["latest"]["resources"])


def _get_worker_image(action: str) -> str:
    return cluster.NEXT_IMAGE if action == ROLL else cluster.IMAGE


def create_runner(name: str, cloud: BenchmarkCloud) -> Runner:
    if name == DIRECT_API:
        return DirectApiRunner(cloud)
    if name == HEAT:
        return HeatRunner(cloud)
    if name == TOFU:
        return TofuRunner(cloud)
    if name == TOFU_TUNED:
        return TofuRunner(cloud, "-parallelism=256")
    return OsclusterRunner(cloud)


def create_project(directory: Path) -> None:
    """Create a Pulumi project in `directory` that runs this checkout's program."""
    (directory / "stacks").mkdir(parents=True)
    (directory / ".venv").symlink_to(sys.prefix)
    for name in ("__main__.py", "Pulumi.yaml"):
        shutil.copy(CHECKOUT / name, directory)


def write_yaml(path: Path, content: Mapping[str, object]) -> None:
    # The JSON round trip copies shared objects, so that the YAML has no aliases.
    path.write_text(yaml.dump(json.loads(json.dumps(content)), Dumper=yaml.CSafeDumper, sort_keys=False))
