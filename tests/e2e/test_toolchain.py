"""The built plugin's schema matches the Python SDK, and the sandbox installs from wheels.

The engine drops an input whose name the plugin does not know, with at most a warning.
"""

import ast
import inspect
import json
import re
import subprocess
import typing

import pulumi
import pulumi_openstack
import pytest
from pulumi import _types

from oscluster.sandbox.installers import build_uv_command, run_installer
from oscluster.sandbox.interpreter import ensure_interpreter
from oscluster.sandbox.progress import ignore_progress
from oscluster.sandbox.runtime import LOCK_FILE
from tools import CHECKOUT, pulumi_build

SCALARS = {str: "string", int: "number", float: "number", bool: "boolean"}


def find_declared_types():
    """Return every SDK resource that a component references or imports, as `module.Class`."""
    references = set()
    for path in (CHECKOUT / "components").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute):
                references.add((ast.unparse(node.value).rpartition(".")[2], node.attr))
            elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("pulumi_openstack."):
                references.update((node.module.split(".")[1], alias.name) for alias in node.names)
    return sorted(f"{module}.{name}" for module, name in references if is_resource(module, name))


def is_resource(module, name):
    candidate = getattr(getattr(pulumi_openstack, module, None), name, None)
    return inspect.isclass(candidate) and issubclass(candidate, pulumi.CustomResource)


def describe_sdk_type(annotation):
    """Return `annotation` as plain data: the name of a scalar, [item], {"*": value} or {field: type}."""
    unwrapped = _types.unwrap_type(annotation)
    if _types.is_input_type(unwrapped):
        return {name: describe_sdk_type(field) for name, field in _types.input_type_types(unwrapped).items()}
    arguments = typing.get_args(unwrapped)
    if len(arguments) == 2:
        return {"*": describe_sdk_type(arguments[1])}
    return [describe_sdk_type(arguments[0])] if arguments else SCALARS[unwrapped]


@pytest.fixture(scope="module")
def plugin_fields():
    build_directory = pulumi_build.ensure_build() or pytest.skip(
        "the plugin is built only if Go and micromamba are installed"
    )
    return json.loads(subprocess.check_output([build_directory / pulumi_build.PLUGIN_PATH, "--fields"]))


def test_scan_finds_declared_resource_types():
    assert {"compute.Instance", "networking.Port"} <= set(find_declared_types())


@pytest.mark.parametrize("resource_type", find_declared_types())
def test_plugin_fields_match_sdk(plugin_fields, resource_type):
    module, name = resource_type.split(".")
    source = inspect.getmodule(getattr(getattr(pulumi_openstack, module), name))
    token = re.search(r"super\(.*\)\.__init__\(\s*'(openstack:.*)'", inspect.getsource(source))[1]

    assert plugin_fields[token] == describe_sdk_type(getattr(source, f"_{name}State"))


def test_sandbox_packages_have_wheels_for_its_interpreter(tmp_path):
    options = ["--dry-run", "--no-deps", "--target", tmp_path, "--python", ensure_interpreter(ignore_progress).path]
    # These two publish only source distributions.
    binary_options = ["--only-binary", ":all:", "--no-binary", "ovs", "--no-binary", "simplegeneric"]
    output = run_installer(build_uv_command("pip", "install", *options, *binary_options, "--requirements", LOCK_FILE))
    assert any(line.startswith("+ numpy==") for line in output)
