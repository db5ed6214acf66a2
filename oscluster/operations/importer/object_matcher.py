"""Find the cloud object of each resource that the components declare, from the registry's identifying fields."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from threading import Lock
from typing import Any, NamedTuple

import pulumi

from oscluster import naming
from oscluster.cloud.orphans import Attributes, OrphanFinder, matches_value
from oscluster.operations.importer.mapping import ClusterMapping
from oscluster.operations.importer.provider_outputs import build_outputs
from oscluster.plan import Plan
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.state.exported_state import PropertyMap

# With its parent, these identify an object whose name is not the declared one.
_IDENTIFYING_FIELDS: Mapping[str, Mapping[str, str]] = {
    "Subnet": {"ipVersion": "ip_version", "cidr": "cidr"},
    "Listener": {"protocol": "protocol", "protocolPort": "protocol_port"},
}
# Only the mapping identifies these: a port, for example, has the same parent as the others on its network.
_MAPPED_CLASSES = ("Router", "Network", "ServerGroup", "Port", "Volume", "Instance", "LoadBalancer", "Keypair")
_SECURITY_CLASSES = ("SecGroup", "SecGroupRule")


class CloudObject(NamedTuple):
    id: str
    """The provider's ID."""
    attributes: Attributes


class ObjectMatcher(pulumi.runtime.Mocks):
    """Mocks that resolve a resource to its cloud object, or else to a placeholder ID.

    Security groups and rules always get placeholders, since they are matched by the ports that refer to them.
    """

    def __init__(self, plan: Plan, mapping: ClusterMapping, finder: OrphanFinder) -> None:
        self.objects: dict[str, CloudObject] = {}
        """By `get_resource_key`."""
        self._finder, self._owned_ids, self._lock = finder, mapping.owned_ids, Lock()
        self._mapped_ids = dict(_list_mapped_ids(plan, mapping, finder))
        self._parent_ids = set(plan.next_record.resolved_ids.values())
        """The IDs of the existing objects that the file names, and of those matched so far."""
        self._listings: dict[tuple[str, str], dict[str, Attributes]] = {}
        self._indexes: dict[tuple[str, str, str], dict[object, list[str]]] = {}

    def call(self, args: pulumi.runtime.MockCallArgs) -> Any:
        return {}, []

    def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[str, PropertyMap]:
        kind, key = args.typ.rpartition(":")[2], get_resource_key(args.typ, args.name)
        if kind == "Stash":
            return str(uuid.uuid4()), args.inputs | {"output": args.inputs["input"]}
        if args.typ.startswith("openstack:") and kind in RESOURCE_TYPES and kind not in _SECURITY_CLASSES:
            with self._lock:
                if found := self._find_object(kind, args.name, args.inputs):
                    self.objects[key] = found
                    self._parent_ids |= {found.id, found.attributes.get("vip_port_id", found.id)}
                    return found.id, build_outputs(args.typ, args.inputs, found.attributes)
        return str(uuid.uuid4()), {"name": args.name} | args.inputs

    def _find_object(self, kind: str, name: str, inputs: PropertyMap) -> CloudObject | None:
        if kind in _MAPPED_CLASSES:
            id_ = self._mapped_ids.get((kind, name), "")
            attributes = self._list_objects(kind, inputs).get(id_) if id_ else None
            return CloudObject(id_, attributes) if attributes else None
        if kind == "VolumeAttach":
            # Nova lists the attachments of only one server in each request.
            volumes = self._list_objects("Instance", {})[inputs["instanceId"]]["os-extended-volumes:volumes_attached"]
            attachment = next((volume for volume in volumes if volume["id"] == inputs["volumeId"]), None)
            return CloudObject(RESOURCE_TYPES[kind].id_format.format_map(inputs), attachment) if attachment else None
        if kind == "Members":
            if inputs["poolId"] not in self._parent_ids:
                return None
            members = self._finder.list_objects(kind, inputs)
            return CloudObject(inputs["poolId"], {"members": members})
        return self._find_by_fields(kind, inputs)

    def _find_by_fields(self, kind: str, inputs: PropertyMap) -> CloudObject | None:
        """Match a child of an adopted object by all but its name, and any other object only if the source owns it."""
        resource_type = RESOURCE_TYPES[kind]
        parent_fields = {key: field for key, field in resource_type.import_fields.items() if key.endswith("Id")}
        fields = {**resource_type.match_fields, **parent_fields, **_IDENTIFYING_FIELDS.get(kind, {})}
        fields = {key: field for key, field in fields.items() if key in inputs}
        objects = self._list_objects(kind, inputs)
        candidate_ids: Collection[str]
        if parent_key := next((key for key in fields if inputs[key] in self._parent_ids), None):
            fields.pop("name", None)
            candidate_ids = self._get_index(kind, inputs, fields[parent_key]).get(inputs[parent_key], ())
        else:
            candidate_ids = [id_ for id_, each in objects.items() if fields and each.get("id") in self._owned_ids]
        for id_ in candidate_ids:
            if all(matches_value(inputs[key], objects[id_].get(field)) for key, field in fields.items()):
                return CloudObject(id_, objects[id_])
        return None

    def _list_objects(self, kind: str, inputs: PropertyMap) -> dict[str, Attributes]:
        if (key := (kind, RESOURCE_TYPES[kind].listing.path.format_map(inputs))) not in self._listings:
            self._listings[key] = self._finder.list_resources(kind, inputs)
        return self._listings[key]

    def _get_index(self, kind: str, inputs: PropertyMap, field: str) -> dict[object, list[str]]:
        """Return the IDs of the objects of `kind`, by each value in their `field`."""
        if (key := (kind, RESOURCE_TYPES[kind].listing.path.format_map(inputs), field)) not in self._indexes:
            index = self._indexes[key] = defaultdict(list)
            for id_, attributes in self._list_objects(kind, inputs).items():
                value = attributes.get(field)
                for item in value if isinstance(value, list) else [value]:
                    for scalar in item.values() if isinstance(item, dict) else [item]:
                        index[scalar].append(id_)
        return self._indexes[key]


def get_resource_key(token: str, name: str) -> str:
    return f"{token}::{name}"


def _list_mapped_ids(
    plan: Plan, mapping: ClusterMapping, finder: OrphanFinder
) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield the Pulumi class and logical name of each resource that `mapping` identifies, with its ID."""

    def get_name(key: str, *suffixes: object) -> str:
        return naming.get_child_name(naming.get_component_name(plan.name, key), *suffixes)

    if mapping.router_id:
        yield ("Router", plan.name), mapping.router_id
    yield from ((("Network", get_name(key)), id_) for key, id_ in mapping.network_ids.items())
    yield from ((("ServerGroup", get_name(*key)), id_) for key, id_ in plan.previous_record.server_group_ids.items())
    for name, node in mapping.nodes.items():
        yield ("Instance", get_name(name)), node.server_id
        yield from ((("Port", get_name(name, key)), id_) for key, id_ in node.port_ids.items())
        yield from ((("Volume", get_name(name, key)), id_) for key, id_ in node.volume_ids.items())
    for name, id_ in mapping.endpoint_ids.items():
        has_balancer = name in plan.endpoints and plan.endpoints[name].balancer
        if balancer := finder.list_resources("LoadBalancer").get(id_) if has_balancer else None:
            yield ("LoadBalancer", get_name(name)), id_
        yield ("Port", get_name(name)), balancer["vip_port_id"] if balancer else id_
