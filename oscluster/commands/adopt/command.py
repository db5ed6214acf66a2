"""Plan an adoption, confirm it, and apply it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import cast

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.connection import connect_to_stack_cloud
from oscluster.cloud.list_cache import cache_lists
from oscluster.commands.adopt.discovery.cluster import discover_cluster
from oscluster.commands.adopt.discovery.context import DiscoveryContext
from oscluster.commands.adopt.discovery.live_cloud import LiveCloud, fetch_details, fetch_live_cloud
from oscluster.commands.adopt.discovery.user_data import collect_secrets
from oscluster.commands.adopt.mismatches import list_mismatches
from oscluster.commands.adopt.sources.heat import read_heat_stack
from oscluster.commands.adopt.sources.heat_release import check_release, retain_resources
from oscluster.commands.adopt.sources.heat_stack import HeatStack
from oscluster.commands.adopt.sources.model import Source
from oscluster.commands.adopt.sources.name_patterns import select_servers
from oscluster.commands.adopt.sources.terraform import read_terraform_state
from oscluster.commands.adopt.stack_file import load_text, render_stack_file
from oscluster.commands.adopt.target import TargetStack
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import escape_control_characters, format_node_ranges
from oscluster.plan.inventory import ResourceKind
from oscluster.spec import Spec, load_spec
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.adoption import is_adopted
from oscluster.state.exported_state import ExportedState
lazy from oscluster.commands.adopt.adoption import Adoption, resume_adoption

_EMPTY_STATE = cast(ExportedState, {"version": 3, "deployment": {}})


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """Exactly one is set."""

    heat_stack: str | None = None
    terraform_state: Path | None = None
    server_selectors: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Terminal:
    print_message: Callable[[str], None]
    print_file: Callable[[str], None] | None
    """Set for a dry run."""
    require_confirmation: Callable[[str], None]
    """Raises unless the answer to its question is yes."""

    def print_list(self, title: str, lines: Sequence[str]) -> None:
        if lines:
            self.print_message("\n  ".join([f"{title}:", *map(escape_control_characters, lines)]))

    def ask_to_continue(self, question: str) -> bool:
        """Return False in a dry run. Otherwise return True, or raise unless the answer to `question` is yes."""
        if not self.print_file:
            self.require_confirmation(question)
        return not self.print_file


def adopt_cluster(target: TargetStack, options: SourceOptions, terminal: Terminal) -> None:
    if not target.project and not terminal.print_file:
        hint = "Create a project with `oscluster init`, and run this command in it. `--dry-run` needs none."
        raise OsclusterError(Diagnostic("there is no Pulumi.yaml in this directory or above it", hint))
    file = _load_existing_file(target)
    cloud = cache_lists(connect_to_stack_cloud(target.get_config("openstack")))
    with ThreadPoolExecutor(max_workers=1) as executor:
        future = executor.submit(fetch_live_cloud, cloud)
        import_module("oscluster.commands.adopt.adoption")  # while the requests are in flight
    live = future.result()
    source = _read_source(cloud, live, options, target)
    if target.state and is_adopted(target.state):
        _check_servers_adopted(target, [server.id for server in source.servers])
        terminal.print_message(f"{target.cli.stack} has already imported these servers.")
        if not terminal.ask_to_continue("Complete the remaining steps of the adoption?"):
            return
        resume_adoption(DeployedStack.load(target.cli.stack), terminal.print_message)
    else:
        live = fetch_details(cloud, live, source, _list_images(file))
        cluster_name = file.name if file else target.name
        context = DiscoveryContext(live=live, source=source, cluster_name=cluster_name, file=file)
        if not _import_cluster(target, cloud, context, terminal):
            return
    terminal.print_message(f"Adopted {source.description} as the stack {target.cli.stack}.")
    if source.release_commands:
        terminal.print_message(
            "\nThe old tool can still change or delete the cluster. To release it from that tool, run:\n"
        )
        terminal.print_message("\n".join(source.release_commands))


def _load_existing_file(target: TargetStack) -> Spec | None:
    # A shell creates the file before it runs `adopt --dry-run > FILE`.
    if not target.path.exists() or not target.path.stat().st_size:
        return None
    file = load_spec(target.path, target.name)
    if file.owner:
        hint = "Use the other stack's networks as `existing`, and list its group under `security_groups`."
        raise OsclusterError(Diagnostic("a stack with `join` cannot adopt servers", hint, file.get_location("join")))
    return file


def _list_images(file: Spec | None) -> set[str]:
    return {node.settings.image or "" for node in file.distinct_nodes} if file else set()


def _read_source(cloud: OpenStackClient, live: LiveCloud, options: SourceOptions, target: TargetStack) -> Source:
    servers = live[ResourceKind.SERVER]
    if options.heat_stack:
        heat_stack = HeatStack.find(cloud, options.heat_stack)
        return read_heat_stack(heat_stack, servers, target.cli.stack, target.get_config("openstack"))
    if options.terraform_state:
        return read_terraform_state(options.terraform_state, servers)
    return select_servers(options.server_selectors, servers)


def _import_cluster(target: TargetStack, cloud: OpenStackClient, context: DiscoveryContext, terminal: Terminal) -> bool:
    """Describe the cluster, show the plan, and apply it. Return False after a dry run."""
    cluster = discover_cluster(context)
    text = render_stack_file(cluster.document, context.source.description)
    if terminal.print_file:
        terminal.print_file(text)
    with load_text(text, target.path, context.cluster_name) as actual:
        if context.file and (mismatches := list_mismatches(context, context.file, actual)):
            raise OsclusterError(*mismatches)
        spec = context.file or actual
        secrets = collect_secrets(context, spec, target.get_config(target.project))
        config = {**target.config, **{f"{target.project}:{name}": value for name, value in secrets.items()}}
        stack = DeployedStack(target.cli, spec, config, target.project)
        adoption = Adoption(stack, cluster.mapping, target.state or _EMPTY_STATE, cloud)
    pools = [
        f"{format_node_ranges(member.name for member in members)} ({spec.get_role(pool)})"
        for pool, members in context.members_by_pool.items()
    ]
    terminal.print_list(f"Nodes of {context.source.description}", pools)
    creation = target.describe_creation(secrets, writes_file=not context.file)
    terminal.print_list("Plan", [*creation, *adoption.change_descriptions])
    terminal.print_list("Not in the stack file, and left as it is", context.omissions.format_lines())
    plan_warnings = [warning.message for warning in adoption.warnings]
    terminal.print_list("Warnings", [*context.source.warnings, *context.warnings.format_lines(), *plan_warnings])
    if not terminal.ask_to_continue("Adopt the cluster? Nothing is deleted or restarted."):
        return False
    target.create(secrets, None if context.file else text)
    adoption.apply(terminal.print_message)
    return True


def release_heat_stack(target: TargetStack, name_or_id: str, terminal: Terminal) -> None:
    """Make the Heat stack `name_or_id`, which `target` has adopted, retain its resources when it is deleted."""
    cloud = connect_to_stack_cloud(target.get_config("openstack"))
    heat_stack = HeatStack.find(cloud, name_or_id)
    servers = fetch_live_cloud(cloud)[ResourceKind.SERVER]
    resource_ids = [resource["physical_resource_id"] for resource in heat_stack.resources]
    _check_servers_adopted(target, [id_ for id_ in resource_ids if id_ in servers])
    check_release(heat_stack)
    name = heat_stack.summary["stack_name"]
    terminal.print_message(f"Update the Heat stack {name} with `deletion_policy: Retain` on every resource.")
    if not terminal.print_file:
        retain_resources(heat_stack)
        terminal.print_message(f"Deleting the Heat stack {name} now deletes none of its resources.")


def _check_servers_adopted(target: TargetStack, server_ids: Sequence[str]) -> None:
    """Raise unless the state has all `server_ids`: the old tool must keep the others."""
    entries = (target.state or _EMPTY_STATE)["deployment"].get("resources") or ()
    if missing_ids := sorted(set(server_ids) - {entry.get("id") for entry in entries}):
        message = f"the stack {target.cli.stack} has not adopted the server {missing_ids[0]} of this source"
        raise OsclusterError(Diagnostic(message, "A stack adopts one cluster, once. Adopt this one with a new stack."))
