"""Build the entries that the engine would write to the state: the root stack, the providers, and each registration."""

import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto.resource_pb2 import RegisterResourceRequest, RegisterResourceResponse

from oscluster.operations.importer.recorder import STACK_TYPE
from oscluster.redaction import SECRET_SIGNATURE_KEY, wrap_secret
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.exported_state import StateEntry


class EntryBuilder:
    def __init__(self, stack: DeployedStack) -> None:
        self._stack = stack
        self._urn_prefix = f"urn:pulumi:{Path(stack.cli.stack).name}::{stack.project}::"
        root, providers = self._build_root_entries()
        self.root_entries = [root, *providers.values()]
        self.provider_references = {package: f"{each['urn']}::{each['id']}" for package, each in providers.items()}

    def build_entry(self, request: RegisterResourceRequest, response: RegisterResourceResponse) -> StateEntry:
        entry: StateEntry = {
            "urn": response.urn,
            "type": request.type,
            "parent": request.parent,
            "inputs": _convert_secrets(MessageToDict(request.object)),
        }
        if request.protect:
            entry["protect"] = True
        if not request.custom:
            return entry
        entry |= {
            "custom": True,
            "id": response.id,
            "outputs": _convert_secrets(MessageToDict(response.object)),
            "provider": self.provider_references[request.type.partition(":")[0]],
            "dependencies": list(request.dependencies),
            "propertyDependencies": {key: list(each.urns) for key, each in request.propertyDependencies.items()},
            "ignoreChanges": list(request.ignoreChanges),
            "additionalSecretOutputs": list(request.additionalSecretOutputs),
            "retainOnDelete": request.retainOnDelete,
            "deletedWith": request.deletedWith,
        }
        if request.HasField("replacement_trigger") and request.replacement_trigger.HasField("number_value"):
            entry["replacementTrigger"] = int(request.replacement_trigger.number_value)
        return entry

    def _build_root_entries(self) -> tuple[StateEntry, dict[str, StateEntry]]:
        """Return the stack's entry, and those of the default providers by package."""
        root_name = f"{self._stack.project}-{Path(self._stack.cli.stack).name}"
        plugin_version = version("pulumi-openstack")
        # The config may have a password. The first update stores it as the engine does.
        config = {key: wrap_secret(value) for key, value in self._stack.get_config("openstack").items()}
        providers: dict[str, StateEntry] = {
            package: {
                "urn": f"{self._urn_prefix}pulumi:providers:{package}::{name}",
                "type": f"pulumi:providers:{package}",
                "custom": True,
                "id": str(uuid.uuid4()),
                "inputs": inputs,
                "outputs": inputs,
            }
            for package, name, inputs in (
                ("openstack", f"default_{plugin_version.replace('.', '_')}", config | {"version": plugin_version}),
                ("pulumi", "default", {}),
            )
        }
        return {"urn": f"{self._urn_prefix}{STACK_TYPE}::{root_name}", "type": STACK_TYPE}, providers


def _convert_secrets(value: Any) -> Any:
    """Return the RPC `value` with its secrets in the form that `pulumi stack import` encrypts."""
    if isinstance(value, list):
        return list(map(_convert_secrets, value))
    if not isinstance(value, dict):
        return value
    if SECRET_SIGNATURE_KEY in value:
        return wrap_secret(value["value"])
    return {key: _convert_secrets(item) for key, item in value.items()}
