"""Create the project of `oscluster init`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from oscluster.commands.init import sandbox
from oscluster.commands.init.access import parse_source_cidr, read_public_key
from oscluster.commands.init.files import STACK_FILE, render_project_files
from oscluster.commands.init.origin import get_installed_requirement
from oscluster.commands.init.stack_file import StackFileGenerator
from oscluster.commands.init.writer import write_project
lazy from oscluster.cloud.discovery import discover_cloud


def create_project(
    directory: Path,
    *,
    cloud_name: str | None,
    public_key_path: Path | None,
    allow_from: Sequence[str],
    print_message: Callable[[str], None],
) -> list[str]:
    """Write a project in `directory` for `cloud_name`, or for the sandbox if it is None. Return the warnings."""
    key = read_public_key(public_key_path)
    source_cidrs = [parse_source_cidr(raw_value) for raw_value in allow_from]
    if cloud_name:
        print_message(f"Reading cloud {cloud_name}...")
        generator = StackFileGenerator(discover_cloud(cloud_name), public_key=key, allow_from=source_cidrs)
    else:
        inventory = sandbox.build_sandbox_inventory()
        generator = StackFileGenerator(inventory, public_key=key, allow_from=source_cidrs or sandbox.DEFAULT_ALLOW_FROM)
    requirement = get_installed_requirement()
    files = render_project_files(
        directory.resolve().name, cloud_name or sandbox.CLOUD_NAME, generator.render_yaml(), requirement
    )
    write_project(directory, files)
    warnings = [f"{directory / STACK_FILE}: {warning}" for warning in generator.get_warnings()]
    if "file://" in requirement:
        warnings.append(f"{directory / 'requirements.txt'}: refers to a local path; for CI, replace it with a git URL")
    return warnings
