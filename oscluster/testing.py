"""Run a project's Pulumi program on mocks, with no cloud, state or Pulumi CLI, and inspect what it declares.

Mocks show what is declared, not what the engine or the cloud would do.
"""

import json
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import module_from_spec, spec_from_file_location
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pulumi
import yaml
from pulumi.runtime import rpc
from pulumi.runtime.proto.resource_pb2 import RegisterResourceRequest, RegisterResourceResponse

from oscluster.components import Cluster
from oscluster.engine.program import MOCK_PLAN
from oscluster.errors import OsclusterError
from oscluster.operations.importer.recorder import ProgramRecorder
from oscluster.plan import CloudInventory, Plan, make_plan
from oscluster.project.stack_files import find_project_root, locate_stack
from oscluster.spec import load_spec


@dataclass(frozen=True, kw_only=True)
class MockResource:
    """A declared resource. The keys of `inputs` are the provider's, in camelCase."""

    urn: str
    name: str
    kind: str
    """The class name, such as `Instance`. For a component, the type token, such as `oscluster:index:Node`."""
    id: str
    inputs: Mapping[str, Any]
    secret_inputs: frozenset[str]
    options: RegisterResourceRequest
    """The registration request, with `ignoreChanges`, `deleteBeforeReplace`, `protect` and `dependencies`."""


@dataclass
class MockedStack:
    resources: list[MockResource] = field(default_factory=list)
    outputs: dict[str, Any] = field(default_factory=dict)
    component_outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The registered outputs of each component, by URN."""

    def of(self, kind: str) -> dict[str, MockResource]:
        """Return the resources of `kind`, by logical name."""
        return {resource.name: resource for resource in self.resources if resource.kind == kind}


def mock_stack(
    stack: str | Path, secrets: Mapping[str, str] | None = None, config: Mapping[str, object] | None = None
) -> MockedStack:
    """Run the project's `__main__.py` for a new `stack`, which is a name or the path of a stack file.

    Names of images and flavors are used as their IDs. `secrets` fills `%secret:NAME%`. `config` overrides the project's
    Pulumi config, whose encrypted values read as `[secret]`. Outside a project, only the `Cluster` is declared.
    """
    root = find_project_root()
    name, path = locate_stack(str(stack), root)
    plan = make_plan(load_spec(path, name), inventory=CloudInventory(secrets=secrets))
    project_settings = _read_yaml(root / "Pulumi.yaml")
    program_path = (root / "__main__.py").absolute()
    if not (project_settings and program_path.is_file()):
        return mock_plan(plan)
    _check_diagnostics(plan)
    project = project_settings["name"]
    stack_settings = _read_yaml(root / f"Pulumi.{name}.yaml")
    values = _merge_config(
        project, project_settings.get("config") or {}, stack_settings.get("config") or {}, config or {}
    )

    def run_main() -> None:
        MOCK_PLAN.set(plan)
        pulumi.runtime.set_all_config(values)
        spec = spec_from_file_location("__main__", program_path)
        assert spec and spec.loader
        spec.loader.exec_module(module_from_spec(spec))

    with patch.object(sys, "path", [str(program_path.parent), *sys.path]):
        return mock_program(run_main, name, project=project)


def mock_plan(plan: Plan) -> MockedStack:
    """Declare only the `Cluster` of `plan`."""
    _check_diagnostics(plan)
    return mock_program(lambda: Cluster(plan.name, plan).outputs(), plan.name)


def mock_program(
    program: Callable[[], object],
    stack: str = "test",
    mocks: pulumi.runtime.Mocks | None = None,
    *,
    project: str = "oscluster",
) -> MockedStack:
    """Run `program`, which may be async. The outputs are its exports, and the entries of a dict that it returns."""
    recorder = ProgramRecorder(mocks or _MockCloud())
    recorder.run_program(program, project, stack)
    resources = [_build_resource(*registration) for registration in recorder.registrations]
    return MockedStack(resources, recorder.stack_outputs, recorder.component_outputs)


def _build_resource(request: RegisterResourceRequest, response: RegisterResourceResponse) -> MockResource:
    inputs = rpc.deserialize_properties(request.object)
    return MockResource(
        urn=response.urn,
        name=request.name,
        kind=request.type.rpartition(":")[2] if request.custom else request.type,
        id=response.id,
        inputs={key: rpc.unwrap_rpc_secret(value) for key, value in inputs.items()},
        secret_inputs=frozenset(key for key, value in inputs.items() if rpc.is_rpc_secret(value)),
        options=request,
    )


def _check_diagnostics(plan: Plan) -> None:
    if plan.diagnostics:
        raise OsclusterError(*plan.diagnostics)


def _read_yaml(path: Path) -> dict[str, Any]:
    return (yaml.safe_load(path.read_bytes()) if path.is_file() else None) or {}


def _merge_config(
    project: str, project_config: Mapping[str, object], *overrides: Mapping[str, object]
) -> dict[str, str]:
    """Return the config as the engine passes it: with namespaced keys, and string or JSON values."""
    # Pulumi.yaml declares a value either directly, or as a mapping with `value` or `default`.
    defaults = {
        key: value.get("value", value.get("default")) if isinstance(value, dict) else value
        for key, value in project_config.items()
    }
    merged = {}
    for source in (defaults, *overrides):
        for key, value in source.items():
            if isinstance(value, dict) and "secure" in value:
                value = "[secret]"
            if value is not None:
                text = value if isinstance(value, str) else json.dumps(value, default=str)
                merged[key if ":" in key else f"{project}:{key}"] = text
    return merged


class _MockCloud(pulumi.runtime.Mocks):
    def __init__(self) -> None:
        self._subnet_cidrs: dict[str, str] = {}
        self._allocation_counts: Counter[str] = Counter()

    def call(self, args: pulumi.runtime.MockCallArgs) -> Any:
        return {}, []

    def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[str, dict[str, Any]]:
        resource_id, inputs = str(uuid.uuid5(uuid.NAMESPACE_URL, args.typ + args.name)), args.inputs
        computed: dict[str, object] = {"name": args.name}
        match args.typ.rpartition(":")[2]:
            case "Subnet" if "networkId" in inputs:
                self._subnet_cidrs[resource_id] = computed["cidr"] = inputs.get("cidr", "2001:db8::/64")
            case "Port":
                computed["allFixedIps"] = [
                    ip.get("ipAddress") or self._allocate_address(self._subnet_cidrs.get(ip.get("subnetId", "")))
                    for ip in inputs.get("fixedIps") or [{}]
                ]
            case "LoadBalancer" if "vipPortId" not in inputs:
                computed["vipAddress"] = self._allocate_address(self._subnet_cidrs.get(inputs.get("vipSubnetId", "")))
                computed["vipPortId"] = str(uuid.uuid5(uuid.NAMESPACE_URL, resource_id))
            case "FloatingIp":
                computed["address"] = self._allocate_address("198.18.0.0/15")
            case "Network":
                computed["mtu"] = 1500
            case "Stash":
                computed["output"] = inputs["input"]
        return resource_id, computed | inputs

    def _allocate_address(self, cidr: str | None) -> str:
        """Return the highest free address of `cidr`, since static addresses in stack files are usually low."""
        cidr = cidr or "100.64.0.0/10"
        self._allocation_counts[cidr] += 1
        return str(ip_network(cidr)[-1 - self._allocation_counts[cidr]])
