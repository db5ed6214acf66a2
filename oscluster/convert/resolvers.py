"""Confirm with `dns: []` that converted nodes have no resolver, which `pulumi up` would otherwise reject."""

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.stack_config import StackConfig
from oscluster.convert.document import Document, index_entries
from oscluster.errors import SourceLocation


def mark_missing_resolvers(stack: StackConfig, document: Document, notes: NoteCollector) -> None:
    """Add `dns: []` to the first network of each pool of `stack` that has no resolver in `document`."""
    entries = index_entries(document)

    def lacks_resolver(name: str) -> bool:
        dhcp = entries.get(f"networks.{name}.dhcp")
        has_dns = any(f"networks.{name}.{key}" in entries for key in ("dns", "ipv6.dns"))
        return dhcp is not None and dhcp.parent[dhcp.name] is False and not has_dns

    for pool in stack.get("pools", {}).values():
        names = pool.get("networks") or list(stack.get("networks", {}))
        if names and all(map(lacks_resolver, names)):
            document["networks"][names[0]]["dns"] = []
            key = f"networks.{names[0]}.dns"
            message = "no DNS resolver, because the source has neither DHCP nor name servers"
            notes.add_assumption(message, SourceLocation(key=key), f"Set one with: --set {key}=ADDRESS")
