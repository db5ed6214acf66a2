"""The writes that follow the import of an adopted state. Each can be repeated."""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from oscluster.cloud.client import OpenStackClient
from oscluster.commands.preview import preview_engine_steps
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.drift import apply_corrections, send_request
from oscluster.operations.importer.adoption_checks import is_additive, is_required_class
from oscluster.plan import Plan
from oscluster.plan.drift.model import ApiRequest
from oscluster.plan.inventory import ResourceKind
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.exported_state import ExportedState
from oscluster.state.resources import list_resources

type PrintMessage = Callable[[str], None]

_MAX_CONCURRENCY = 8


def finish_adoption(
    stack: DeployedStack, state: ExportedState, cloud: OpenStackClient, plan: Plan, print_message: PrintMessage
) -> None:
    """Create the key pair, write the ownership tags, and run `pulumi up`. `plan` is that of the imported `state`."""
    send_requests(cloud, list(_list_key_pair_requests(state, plan)))
    corrections = defaultdict(list)
    for drift in filter(is_additive, plan.drift):
        # A load balancer rejects a write while another is pending.
        balancer_ids = (request.load_balancer_id for request in (drift.correction.requests if drift.correction else ()))
        corrections[next(balancer_ids, "") or drift.id].append(drift)
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
        results = list(executor.map(partial(apply_corrections, cloud), corrections.values()))
    raise_errors(failure for failures in results for failure in failures.values())
    print_message("Running `pulumi up`")
    # Saving the state after each step takes quadratic time, and `repair` finds all that this run creates.
    cli = stack.cli
    command = cli.build_command("up", "--yes", "--skip-preview", "--suppress-outputs", "--color", "never")
    environment = cli.build_environment({"PULUMI_SKIP_CHECKPOINTS": "true"})
    process = subprocess.run(command, cwd=cli.root, env=environment, input="", capture_output=True, text=True)
    if process.returncode:
        details = (process.stdout.partition("Diagnostics:")[2] + process.stderr).strip()
        raise OsclusterError(
            Diagnostic("`pulumi up` failed", f"{details}\nResolve the error, and run this command again.")
        )


def check_engine_steps(stack: DeployedStack) -> None:
    """Raise an error if `pulumi up` would delete, replace or restart anything, or create a server or an address."""
    steps, user_steps = preview_engine_steps(stack)
    rejected = [
        str(step)
        for step in steps
        if step.action not in ("create", "update") or (step.action == "create" and is_required_class(step.kind))
    ]
    rejected += [f"{step.operation} {step.kind} {step.name}" for step in user_steps if step.operation != "create"]
    if rejected:
        hint = "The cluster is already imported. Apply edits of its file with `pulumi up`."
        raise OsclusterError(Diagnostic(f"`pulumi up` would also {', '.join(rejected)}", hint))


def _list_key_pair_requests(state: ExportedState, plan: Plan) -> Iterator[ApiRequest]:
    """Yield the request that creates the key pair which the adoption named, unless the user has it."""
    existing_names = {pair.id for pair in plan.inventory.listings.get(ResourceKind.KEY_PAIR, ())}
    for pair in list_resources(state):
        if pair.kind == "Keypair" and pair.id.endswith(plan.next_record.id) and pair.id not in existing_names:
            body = {"keypair": {"name": pair.id, "public_key": pair.inputs["publicKey"]}}
            yield ApiRequest("POST", "compute", "os-keypairs", body)


def send_requests(cloud: OpenStackClient, requests: Sequence[ApiRequest]) -> None:
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
        list(executor.map(partial(send_request, cloud), requests))


def raise_errors(diagnostics: Iterable[Diagnostic]) -> None:
    if errors := tuple(dict.fromkeys(diagnostics)):
        raise OsclusterError(*errors)
