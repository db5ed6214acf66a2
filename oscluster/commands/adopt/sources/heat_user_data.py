"""Evaluate the `user_data` of Heat's servers. Nova shows user data only to administrators."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from oscluster.cloud.client import NonRetryableError
from oscluster.commands.adopt.sources.heat_stack import (
    SERVICE,
    HeatResource,
    HeatStack,
    Template,
    get_definitions,
    get_stack_path,
)
from oscluster.convert.heat.budget import StepBudget
from oscluster.convert.heat.functions import substitute_strings
from oscluster.errors import SourceLocation

_MAX_CONCURRENCY = 8
_BOUNDARY_PATTERN = re.compile(r"(?<=={15})[0-9]{19}(?===)")
_HIDDEN_VALUE = "******"
_CONFIG_TYPES = ("OS::Heat::SoftwareConfig", "OS::Heat::CloudConfig", "OS::Heat::MultipartMime")


class _UnresolvedError(Exception):
    """A value that Heat's API does not reveal."""


def fetch_user_data(heat_stack: HeatStack, servers: Sequence[HeatResource]) -> dict[str, str | None]:
    """Return the user data by server ID: empty if there is none, and None if it cannot be evaluated.

    Each nested stack has its own parameter values, so only stacks whose templates set user data cost requests.
    """
    templates = json.dumps([heat_stack.template, *heat_stack.nested_templates.values()], default=str)
    if '"user_data"' not in templates and '"UserData"' not in templates:
        return {server["physical_resource_id"]: "" for server in servers}
    resources_by_path: dict[str, dict[str, HeatResource]] = {}
    for resource in heat_stack.resources:
        resources_by_path.setdefault(get_stack_path(resource), {})[resource["resource_name"]] = resource
    scopes = {path: _Scope(heat_stack, path, resources) for path, resources in resources_by_path.items()}
    config_ids = {
        each["physical_resource_id"] for each in heat_stack.resources if each["resource_type"] in _CONFIG_TYPES
    }
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
        values = executor.map(partial(_evaluate_user_data, scopes, config_ids), servers)
        return {server["physical_resource_id"]: value for server, value in zip(servers, values, strict=True)}


def _evaluate_user_data(scopes: Mapping[str, _Scope], config_ids: Set[str], server: HeatResource) -> str | None:
    scope = scopes[get_stack_path(server)]
    try:
        properties = get_definitions(scope.template)[server["resource_name"]]["properties"]
        text = scope.evaluate_text(properties.get("user_data", ""))
        if text and text in config_ids:
            config = scope.heat_stack.cloud.get(SERVICE, f"software_configs/{text}")["software_config"]["config"]
            return _normalize_boundaries(config)
    except _UnresolvedError, NonRetryableError, LookupError, TypeError:
        return None
    return text


def _normalize_boundaries(text: str) -> str:
    """Replace the random boundaries of a `MultipartMime`, so that servers with the same parts have the same text."""
    numbers: dict[str, int] = {}
    return _BOUNDARY_PATTERN.sub(lambda match: f"{numbers.setdefault(match[0], len(numbers)):019}", text)


@dataclass(frozen=True)
class _Scope:
    """The root stack or one nested stack."""

    heat_stack: HeatStack
    path: str
    resources: Mapping[str, HeatResource]

    @cached_property
    def template(self) -> Template:
        template: Template = self.heat_stack.cloud.get(SERVICE, f"{self.path}/template")
        return template

    @cached_property
    def parameters(self) -> Mapping[str, str]:
        parameters: dict[str, str] = self.heat_stack.cloud.get(SERVICE, self.path, resolve_outputs=False)["stack"][
            "parameters"
        ]
        return parameters

    def evaluate_text(self, value: Any) -> str:
        match value:
            case str() | int() if not isinstance(value, bool):
                return str(value)
            case {"get_file": str(url)}:
                return self.heat_stack.files[url]
            case {"get_resource": str(name)}:
                return self.resources[name]["physical_resource_id"]
            case {"get_param": str(name) | [str(name)]} if self._is_scalar_parameter(name):
                if (text := self.parameters[name]) != _HIDDEN_VALUE:
                    return text
            case {"list_join": [str(separator), list(items)]}:
                return separator.join(map(self.evaluate_text, items))
            case {"str_replace": dict(arguments)} | {"str_replace_strict": dict(arguments)}:
                replacements = {key: self.evaluate_text(item) for key, item in arguments["params"].items()}
                template = self.evaluate_text(arguments["template"])
                return str(substitute_strings(template, replacements, StepBudget(), SourceLocation()))
        raise _UnresolvedError

    def _is_scalar_parameter(self, name: str) -> bool:
        """Return whether the API shows the parameter `name` as a template function would format it."""
        return self.template.get("parameters", {}).get(name, {}).get("type", "string") in ("string", "number")
