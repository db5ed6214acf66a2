"""A deployed Heat stack: its status, resources and templates."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict
from urllib.parse import quote

import yaml

from oscluster.cloud.client import OpenStackClient
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.formatting import format_value, suggest_names

SERVICE = "orchestration"
# Heat lowers this to its `max_nested_stack_depth`.
MAX_NESTING_DEPTH = 20
_VERSION_KEYS = ("heat_template_version", "HeatTemplateFormatVersion", "AWSTemplateFormatVersion")

type Template = dict[str, Any]


class _Link(TypedDict):
    rel: str
    href: str


class HeatResource(TypedDict):
    resource_name: str
    resource_type: str
    resource_status: str
    physical_resource_id: str
    links: list[_Link]


class StackSummary(TypedDict):
    id: str
    stack_name: str
    stack_status: str
    stack_status_reason: str


@dataclass(frozen=True)
class HeatStack:
    cloud: OpenStackClient
    summary: StackSummary

    @classmethod
    def find(cls, cloud: OpenStackClient, name_or_id: str) -> HeatStack:
        """Return the stack `name_or_id`, which must have no operation in progress."""
        stacks: list[StackSummary] = cloud.list(SERVICE, "stacks", "stacks")
        location = SourceLocation(key="--heat-stack")
        if not (matches := [stack for stack in stacks if name_or_id in (stack["stack_name"], stack["id"])]):
            hint = suggest_names(name_or_id, (stack["stack_name"] for stack in stacks))
            raise OsclusterError(
                Diagnostic(f"the project has no Heat stack {format_value(name_or_id)}", hint, location)
            )
        if (status := matches[0]["stack_status"]).endswith("IN_PROGRESS"):
            raise OsclusterError(Diagnostic(f"the Heat stack is {status}", "Wait until it has finished.", location))
        return cls(cloud, matches[0])

    @property
    def path(self) -> str:
        return f"stacks/{quote(self.summary['stack_name'], safe='')}/{self.summary['id']}"

    @cached_property
    def resources(self) -> list[HeatResource]:
        """The resources of the stack and of its nested stacks."""
        return self.cloud.list(SERVICE, f"{self.path}/resources", "resources", nested_depth=MAX_NESTING_DEPTH)

    @cached_property
    def template(self) -> Template:
        template: Template = self.cloud.get(SERVICE, f"{self.path}/template")
        return template

    @cached_property
    def files(self) -> Mapping[str, str]:
        """The nested templates and the `get_file` contents, by URL."""
        files: dict[str, str] = self.cloud.get(SERVICE, f"{self.path}/files")
        return files

    @cached_property
    def nested_templates(self) -> Mapping[str, Template]:
        """The `files` that are templates."""
        return {url: template for url, text in self.files.items() if (template := _parse_template(text))}

    def iter_definitions(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Yield the name and definition of each resource in each template."""
        for template in (self.template, *self.nested_templates.values()):
            yield from get_definitions(template).items()


def get_definitions(template: Template) -> dict[str, dict[str, Any]]:
    return template.get("resources") or template.get("Resources") or {}


def get_stack_path(resource: HeatResource) -> str:
    """Return the API path of the stack that contains `resource`. The link's host may be unreachable."""
    href = next(link["href"] for link in resource["links"] if link["rel"] == "stack")
    return "/".join(["stacks", *href.split("/")[-2:]])


def get_stack_id(resource: HeatResource) -> str:
    """Return the ID of the stack that contains `resource`. It is the physical ID of a nested resource's parent."""
    return get_stack_path(resource).rpartition("/")[2]


class _TemplateLoader(yaml.SafeLoader):
    """As in Heat, a date is a string."""


_TemplateLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


def _parse_template(text: object) -> Template | None:
    if not isinstance(text, str) or not any(key in text for key in _VERSION_KEYS):
        return None
    content = None
    try:
        content = json.loads(text)
    except ValueError:
        with suppress(yaml.YAMLError):
            content = yaml.load(text, _TemplateLoader)
    return content if isinstance(content, dict) and content.keys() & _VERSION_KEYS else None
