"""Put the source's user data in secrets of the stack, because it often contains join tokens."""

import re
from collections import Counter
from collections.abc import Container

from oscluster.commands.adopt.discovery.context import DiscoveryContext
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.spec import Spec

_SECRET_PREFIX = "user-data"
_SECRET_PATTERN = re.compile(rf"%secret:({_SECRET_PREFIX}[\w.-]*)%")


def describe_user_data(context: DiscoveryContext) -> dict[str, str]:
    """Return the `user_data` by node name, with one secret for each distinct text."""
    has_one_text = len({member.user_data for member in context.members if member.user_data}) == 1
    secret_names: dict[str, str] = {}
    for pool, members in context.members_by_pool.items():
        node_counts = Counter(member.user_data for member in members)
        for member in members:
            is_in_file = context.file and context.file.nodes[member.name].settings.user_data
            is_typical = 2 * node_counts[member.user_data] > len(members)
            if member.user_data:
                suffix = "" if has_one_text else f"-{pool if is_typical else member.name}"
                secret_names.setdefault(member.user_data, _SECRET_PREFIX + suffix)
            if is_in_file:
                continue
            if member.user_data is None:
                message = (
                    "the user data, which Nova shows only to administrators; new nodes need `user_data` in the file"
                )
                context.add_omission(message, member.name)
            elif member.user_data and context.file:
                context.add_omission("the source's user data; new nodes need `user_data` in the file", member.name)
            elif member.user_data and 2 * max(node_counts.values()) <= len(members):
                context.add_warning(
                    "each node has its own user data; added nodes need the pool's `user_data`", member.name
                )
    return {member.name: f"%secret:{secret_names[member.user_data]}%" for member in context.members if member.user_data}


def collect_secrets(context: DiscoveryContext, spec: Spec, configured_names: Container[str]) -> dict[str, str]:
    """Return the source's user data by secret name, for each node whose `user_data` in `spec` is one such secret.

    With an existing file, a secret in `configured_names` keeps its value.
    """
    secrets: dict[str, str] = {}
    for member in context.members:
        node = spec.nodes[member.name]
        if not member.user_data or not (match := _SECRET_PATTERN.fullmatch(node.settings.user_data or "")):
            continue
        name = match[1]
        if (
            not (context.file and name in configured_names)
            and secrets.setdefault(name, member.user_data) != member.user_data
        ):
            message = f"the nodes that use the secret {name} have different user data"
            hint = f"Use another secret for {member.name}, or set it: pulumi config set --secret {name}"
            raise OsclusterError(Diagnostic(message, hint, spec.get_location(*node.path, "user_data")))
    return secrets
