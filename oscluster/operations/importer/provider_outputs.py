"""Compute from an API object the outputs that the provider would read."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from oscluster.cloud.orphans import Attributes
from oscluster.formatting import to_camel_case
from oscluster.state.exported_state import PropertyMap

# The outputs that the components, the record or the provider's updates read, and whose API field has another name.
_RENAMED_FIELDS: Mapping[str, Mapping[str, str]] = frozendict(
    RouterInterface={"port_id": "id"},
    Port={"all_security_group_ids": "security_groups"},
    FloatingIp={"address": "floating_ip_address"},
    Instance={"availability_zone": "OS-EXT-AZ:availability_zone"},
    LoadBalancer={"loadbalancer_provider": "provider"},
)
_MEMBER_FIELDS = (
    *("id", "name", "address", "protocol_port", "weight", "admin_state_up", "backup"),
    *("subnet_id", "monitor_address", "monitor_port"),
)
_EMPTY_VALUES: Mapping[object, Any] = frozendict({str: "", int: 0, bool: False, Sequence: [], Mapping: {}})


def build_outputs(token: str, inputs: PropertyMap, attributes: Attributes) -> PropertyMap:
    """Return the outputs of the resource of type `token` whose API object is `attributes`.

    An output without an API field is empty, not absent: the provider applies `ignoreChanges` only to one that is set.
    """
    kind, outputs = token.rpartition(":")[2], {}
    fields = {"all_tags": "tags", "tags": "", **_RENAMED_FIELDS.get(kind, {})}
    for name, empty_value in _get_empty_outputs(token).items():
        value = attributes.get(fields.get(name, name))
        # The provider has its own format for objects.
        has_objects = any(isinstance(item, dict) for item in (value if isinstance(value, list) else [value]))
        is_usable = type(value) is type(empty_value) and not has_objects
        outputs[to_camel_case(name)] = value if is_usable else empty_value
    outputs |= inputs
    if kind == "Port":
        outputs["allFixedIps"] = [fixed_ip["ip_address"] for fixed_ip in attributes["fixed_ips"]]
    elif kind == "Members":
        outputs["members"] = [
            {to_camel_case(field): member[field] for field in _MEMBER_FIELDS if member.get(field) is not None}
            for member in attributes["members"]
        ]
    return outputs


@cache
def _get_empty_outputs(token: str) -> dict[str, Any]:
    """Return the empty value of each output of `token`, from the annotations of its class in the SDK."""
    module, _, class_name = token.removeprefix("openstack:").replace(":", "/").split("/")
    resource_class = getattr(import_module(f"pulumi_openstack.{module}"), class_name)
    empty_values = {}
    for name, member in vars(resource_class).items():
        if isinstance(member, property):
            (hint,) = get_args(get_type_hints(member.fget)["return"])
            if isinstance(hint, UnionType):
                (hint,) = set(get_args(hint)) - {NoneType}
            # Any other type is a nested block.
            empty_values[name] = _EMPTY_VALUES.get(get_origin(hint) or hint)
    return empty_values
