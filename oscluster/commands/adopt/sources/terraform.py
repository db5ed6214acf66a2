"""Read a Terraform or OpenTofu state."""

import base64
import gzip
import json
import re
import shlex
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha1
from pathlib import Path
from typing import Any

from oscluster.commands.adopt.sources.model import (
    PoolPath,
    Source,
    SourceServer,
    name_pools,
    split_trailing_number,
)
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.plan.drift.comparison import ApiFields

_SERVER_TYPE = "openstack_compute_instance_v2"
_PROVIDER_PREFIX = "openstack_"
_SUPPORTED_TYPE_PATTERN = re.compile(
    "openstack_(compute_(instance|keypair|servergroup|secgroup|floatingip|interface|volume)|blockstorage_volume|lb_.*"
    "|dns_recordset|networking_(network|subnet|router|port|secgroup|floatingip|trunk))(_.*)?"
)
# An association has the ID of an object that it did not create, such as a reserved floating IP.
_CREATING_TYPE_PATTERN = re.compile(
    "openstack_(compute_(instance|servergroup|secgroup|floatingip)|blockstorage_volume|lb_loadbalancer"
    "|dns_recordset|networking_(network|subnet|router|port|secgroup|floatingip|trunk))_v[0-9]"
)
_MODULE_PATTERN = re.compile(r'module\.([^.\[]+)(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?')
_KUBESPRAY_POOLS = {
    "k8s_master": "masters",
    "k8s_masters": "masters",
    "k8s_master_no_etcd": "masters-no-etcd",
    "k8s_master_no_floating_ip": "private-masters",
    "k8s_master_no_floating_ip_no_etcd": "private-masters-no-etcd",
    "k8s_node": "workers",
    "k8s_nodes": "workers",
    "k8s_node_no_floating_ip": "private-workers",
    "glusterfs_node_no_floating_ip": "gluster",
}
_PULL_HINT = "Save the current state with `terraform state pull > FILE` or `tofu state pull > FILE`, and pass FILE."


@dataclass(frozen=True, kw_only=True)
class _Instance:
    """One object of a resource, which has several with `count` or `for_each`."""

    module: str
    type: str
    name: str
    key: int | str | None
    provider: str
    is_managed: bool
    attributes: Mapping[str, Any]

    @property
    def id(self) -> str:
        return str(self.attributes.get("id"))

    @property
    def resource_address(self) -> str:
        return ".".join(filter(None, (self.module, self.type, self.name)))


def read_terraform_state(path: Path, servers: Mapping[str, ApiFields]) -> Source:
    """Return the servers of the state at `path` that are in `servers`, and the IDs of its OpenStack resources."""
    instances = _load_instances(path)
    managed = [instance for instance in instances if instance.is_managed]
    owned = [instance for instance in managed if instance.type.startswith(_PROVIDER_PREFIX)]
    declared = [instance for instance in owned if instance.type == _SERVER_TYPE]
    running = [instance for instance in declared if instance.id in servers]
    if not running:
        message = f"none of the state's {len(declared)} servers is in this project" if declared else ""
        hint = "Use the credentials and region that created them." if declared else _PULL_HINT
        raise OsclusterError(Diagnostic(message or f"the state has no {_SERVER_TYPE}", hint, SourceLocation(str(path))))
    positions = [_get_pool_position(instance) for instance in running]
    pool_names = name_pools([pool_path for pool_path, _ in positions])
    strings_by_digest = _index_strings_by_digest(instances)
    tool = "tofu" if "opentofu" in running[0].provider else "terraform"
    addresses = sorted({instance.resource_address for instance in owned})
    resource_names = {each.id: each.name for each in owned if _CREATING_TYPE_PATTERN.fullmatch(each.type)}
    warnings = [
        f"{instance.resource_address}: the server {instance.id} is not in this project and region, so it is not "
        "adopted; the release command still removes it from the state"
        for instance in declared
        if instance.id not in servers
    ]
    if other_types := sorted({instance.type for instance in managed} - {instance.type for instance in owned}):
        warnings.append(f"other providers' resources stay in the state of {tool}: {', '.join(other_types)}")
    return Source(
        description="an OpenTofu state" if tool == "tofu" else "a Terraform state",
        servers=[
            SourceServer(
                id=instance.id,
                pool=pool_names[pool_path],
                index=index,
                user_data=_find_user_data(instance, strings_by_digest),
            )
            for instance, (pool_path, index) in zip(running, positions, strict=True)
        ],
        owned_ids=frozenset(resource_names),
        resource_names=resource_names,
        unsupported_types=[each.type for each in owned if not _SUPPORTED_TYPE_PATTERN.fullmatch(each.type)],
        release_commands=[" \\\n  ".join([f"{tool} state rm", *map(shlex.quote, addresses)])],
        warnings=warnings,
    )


def _load_instances(path: Path) -> list[_Instance]:
    location = SourceLocation(str(path))
    try:
        state = json.loads(path.read_bytes())
        if "encrypted_data" in state:
            raise OsclusterError(Diagnostic("the state is encrypted", _PULL_HINT, location))
        if state["version"] != 4:
            message = "the file is not a state of format 4, which Terraform 0.12 and later write"
            raise OsclusterError(Diagnostic(message, _PULL_HINT, location))
        return [
            _Instance(
                module=str(resource.get("module", "")),
                type=str(resource["type"]),
                name=str(resource["name"]),
                key=instance.get("index_key"),
                provider=str(resource["provider"]),
                is_managed=resource["mode"] == "managed",
                # An object from Terraform 0.11 has the flat form until it is refreshed.
                attributes=dict(instance.get("attributes") or instance.get("attributes_flat") or {}),
            )
            for resource in state["resources"]
            for instance in resource["instances"]
            # A deposed object is one whose replacement exists, and that awaits deletion.
            if "deposed" not in instance
        ]
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise OsclusterError(Diagnostic("the file is not a Terraform state", _PULL_HINT, location)) from None


def _get_pool_position(instance: _Instance) -> tuple[PoolPath, int | None]:
    """Return the path of the pool of `instance`, and its index: the innermost number in its address."""
    segments: list[int | str | None] = []
    for module, raw_key in _MODULE_PATTERN.findall(instance.module):
        segments += [module, raw_key.strip('"')]
    segments += [_KUBESPRAY_POOLS.get(instance.name, instance.name), instance.key]
    parts = [split_trailing_number(str(segment)) for segment in segments if segment is not None]
    numbers = [number for _, number in parts if number is not None]
    return tuple(stem for stem, _ in parts if stem), numbers[-1] if numbers else None


def _index_strings_by_digest(instances: Sequence[_Instance]) -> dict[str, str]:
    """Return the strings of other providers' objects, such as `cloudinit_config`, by SHA-1 digest."""
    others = [instance.attributes for instance in instances if not instance.type.startswith(_PROVIDER_PREFIX)]
    return {sha1(text.encode(errors="replace")).hexdigest(): text for text in _walk_strings(others)}


def _walk_strings(root: object) -> Iterator[str]:
    pending = [root]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def _find_user_data(instance: _Instance, strings_by_digest: Mapping[str, str]) -> str | None:
    """Return the user data of the server `instance`, of which the provider stores only the digest."""
    if not (digest := instance.attributes.get("user_data")):
        return ""
    if (text := strings_by_digest.get(str(digest))) is None:
        return None
    # The provider sends valid base64 as it is, so the guest receives the decoded data.
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        return text
    with suppress(OSError, EOFError, zlib.error):
        data = gzip.decompress(data)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
