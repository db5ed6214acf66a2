"""One function per make target."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from oscluster.sandbox import Sandbox
from oscluster.sandbox.guests import preflight

from . import VENV_BIN, guests, programs, pulumi_cli
from .environment import build_isolated_environment
from .processes import Command, Environment, capture_output, run_commands, run_in_background

STACK = "dev"
INSTALL_PULUMI = (sys.executable, "-m", "tools", "pulumi")
PYTEST = (sys.executable, "-m", "pytest")
TEST_SANDBOX_OPTIONS = {
    "OSCLUSTER_TEST_SANDBOX": ("magnum", "designate", "heat"),
    "OSCLUSTER_TEST_GUEST_SANDBOX": ("guests", "heat"),
}

SUMMARY_TEMPLATE = f"""
Masters: {{masters}}
Workers: {{workers}}
These addresses are records in the sandbox: no guest is running.

Next:
  . .venv/bin/activate
  eval "$(oscluster sandbox env)"
  pulumi stack output nodes     # every node
  pulumi up                     # after an edit of stacks/{STACK}.yaml
  make down                     # destroy the cluster and stop the sandbox"""

GUEST_NODE = "masters-0"
GUEST_SCRIPT = 'echo "Logged in to $(hostname) as $(whoami), over SSH."'
GUEST_SUMMARY_TEMPLATE = f"""
Next:
  . .venv/bin/activate
  export OSCLUSTER_SANDBOX={{root}}
  oscluster sandbox exec oscluster ssh {STACK} {GUEST_NODE}   # a shell on that node
  oscluster sandbox exec bash                          # a shell for pulumi, ansible and ssh
  make down                                            # destroy the cluster and stop the sandbox"""


def install_pulumi() -> None:
    """Write the launcher .venv/bin/pulumi."""
    pulumi_cli.install_launcher(VENV_BIN / "pulumi")


def deploy_cluster(*arguments: str) -> None:
    """Start the sandbox, run `pulumi up` with `arguments`, and print the nodes' addresses."""
    outputs = _deploy_stack(_start_sandbox(Sandbox()), arguments)
    print(SUMMARY_TEMPLATE.format(masters=" ".join(outputs["masters_ips"]), workers=" ".join(outputs["workers_ips"])))


def deploy_guests(*arguments: str) -> None:
    """Start the sandbox with guests, run `pulumi up` with `arguments`, and run a command on a node over SSH."""
    guests.install_system_packages()
    sandbox = _get_guest_sandbox()
    env = _start_sandbox(sandbox, "--with", "guests")
    with sandbox.enter_namespace():
        for node in _deploy_stack(env, arguments)["nodes"].values():
            guests.wait_for_boot(sandbox, node["id"])
        run_commands(["oscluster", "ssh", STACK, GUEST_NODE, "--", GUEST_SCRIPT], env=env)
    print(GUEST_SUMMARY_TEMPLATE.format(root=shlex.quote(str(sandbox.root))))


def destroy_cluster(*arguments: str) -> None:
    """Run `pulumi destroy` with `arguments` where the stack has resources, and stop the sandboxes."""
    with ExitStack() as stack:
        sandboxes = {sandbox.root: sandbox for sandbox in (Sandbox(), _get_guest_sandbox())}.values()
        for sandbox in sandboxes:
            stack.callback(sandbox.down)
        for sandbox in filter(_has_cluster, sandboxes):
            env = _start_sandbox(sandbox)  # A stopped sandbox keeps its servers.
            with sandbox.enter_namespace():
                run_commands(["pulumi", "destroy", "--stack", STACK, "--yes", *arguments], env=env)
    print(f"Stack {STACK} has no cluster, and the sandbox is not running.")


def run_unit_tests(*arguments: str) -> None:
    """Run pytest with `arguments`."""
    run_commands([*PYTEST, *arguments], env=build_isolated_environment())


def run_e2e_tests(*arguments: str) -> None:
    """Run the end-to-end tests that are not marked `soak`."""
    command = [*PYTEST, "tests/e2e", "-m", "not soak", "-n", "3", "--dist", "loadscope", *arguments]
    _run_on_test_sandboxes(command, with_opentofu=False)


def run_soak_tests(*arguments: str) -> None:
    """Run all end-to-end tests. The slow ones continue from the clusters of the fast ones."""
    _run_on_test_sandboxes([*PYTEST, "tests/e2e", "-n", "5", "--dist", "loadgroup", *arguments], with_opentofu=True)


def run_benchmarks(*arguments: str) -> None:
    """Run the benchmarks with `arguments`."""
    install_pulumi()
    run_commands(
        [sys.executable, "-m", "benchmarks", *arguments],
        env=build_isolated_environment(programs.ensure_programs(bench=True)),
    )


TARGETS: dict[str, Callable[..., None]] = {
    "pulumi": install_pulumi,
    "up": deploy_cluster,
    "guests": deploy_guests,
    "guest-setup": guests.set_up_guests,
    "down": destroy_cluster,
    "test": run_unit_tests,
    "e2e": run_e2e_tests,
    "soak": run_soak_tests,
    "bench": run_benchmarks,
}


def _get_guest_sandbox() -> Sandbox:
    """Return the default sandbox if it has guests, or else its sibling, so that both can have a cluster."""
    sandbox = Sandbox()
    return sandbox if sandbox.has_guests else Sandbox(f"{sandbox.root}-guests")


def _start_sandbox(sandbox: Sandbox, *options: str) -> dict[str, str]:
    env = build_isolated_environment() | {"OSCLUSTER_SANDBOX": str(sandbox.root)}
    run_commands(["oscluster", "sandbox", "up", *options], INSTALL_PULUMI, env=env)
    return env | sandbox.env()


def _deploy_stack(env: Environment, arguments: Iterable[str]) -> Any:
    run_commands(["pulumi", "stack", "select", STACK, "--create", "--non-interactive"], env=env)
    run_commands(["pulumi", "up", "--stack", STACK, "--yes", *arguments], env=env)
    return json.loads(capture_output(["pulumi", "stack", "output", "--stack", STACK, "--json"], env))


def _has_cluster(sandbox: Sandbox) -> bool:
    if not (sandbox.root / "clouds.yaml").exists():
        return False
    install_pulumi()
    stacks = json.loads(
        capture_output(["pulumi", "stack", "ls", "--json"], build_isolated_environment() | sandbox.env())
    )
    return any(stack["name"] == STACK and stack.get("resourceCount") for stack in stacks)


def _run_on_test_sandboxes(command: Command, *, with_opentofu: bool) -> None:
    env = build_isolated_environment()
    options_by_variable = dict(TEST_SANDBOX_OPTIONS)
    if diagnostics := preflight.diagnose_requirements():
        print("Skipping the tests with guests.", *diagnostics, sep="\n", file=sys.stderr)
        del options_by_variable["OSCLUSTER_TEST_GUEST_SANDBOX"]
    roots: dict[str, str] = {}
    with ExitStack() as cleanup:
        with ExitStack() as setup:
            setup.enter_context(run_in_background(INSTALL_PULUMI, env=env))
            for variable, options in options_by_variable.items():
                if os.environ.get(variable) and (sandbox := Sandbox(os.environ[variable])).running:
                    roots[variable] = str(sandbox.root)
                    continue
                roots[variable] = str(cleanup.enter_context(_create_temporary_sandbox()))
                start_command = ["oscluster", "sandbox", "up", *(f"--with={option}" for option in options)]
                setup.enter_context(run_in_background(start_command, env=env | {"OSCLUSTER_SANDBOX": roots[variable]}))
            path_directories = programs.ensure_programs(bench=with_opentofu)
        roots["OSCLUSTER_SANDBOX"] = roots["OSCLUSTER_TEST_SANDBOX"]
        sandbox_variables = roots | Sandbox(roots["OSCLUSTER_SANDBOX"]).env()
        run_commands(command, env=build_isolated_environment(path_directories) | sandbox_variables)


@contextmanager
def _create_temporary_sandbox() -> Iterator[Path]:
    """Yield a sandbox's directory. If a command fails, copy its logs to build/: they have the cause of an HTTP 500."""
    with tempfile.TemporaryDirectory(prefix="oscluster-") as directory:
        sandbox = Sandbox(directory)
        try:
            yield sandbox.root
        except CalledProcessError:
            if (log_directory := sandbox.root / "log").exists():
                saved_directory = shutil.copytree(log_directory, f"build/{sandbox.root.name}")
                print(f"The sandbox's logs: {saved_directory}", file=sys.stderr)
            raise
        finally:
            sandbox.down()
