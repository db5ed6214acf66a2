"""Serialize a stack file as compact YAML."""

from uuid import uuid4

import yaml

from oscluster.convert.common.stack_config import MissingValue
from oscluster.convert.document import Document

KEY_ORDER = (
    "extends", "name", "external_network", "router", "ssh", "networks", "defaults", "pools", "endpoints", "nodes"
)  # fmt: skip
MAX_FLOW_LENGTH = 80


def render_stack_file(document: Document, tool_name: str) -> str:
    """Return `document` as YAML, below a comment that names `tool_name` as its source."""
    header = f"# Converted from {tool_name}. This describes a new cluster: it adopts no running server.\n"
    return header + render_yaml(document)


def render_yaml(document: Document) -> str:
    """Return `document` as YAML, with a `# missing` comment after each `MissingValue`."""
    marker = f"m{uuid4().hex}"  # PyYAML cannot emit comments, so a unique marker is replaced afterwards.

    class Dumper(yaml.SafeDumper):  # The C emitter escapes characters above U+FFFF.
        def ignore_aliases(self, data: object) -> bool:
            return True

        def represent_data(self, data: object) -> yaml.Node:
            value = f"{marker}{data.placeholder}{marker}" if isinstance(data, MissingValue) else data
            node = super().represent_data(value)
            if isinstance(node, yaml.CollectionNode):
                is_top_level_map = isinstance(data, dict) and (data is section or data is document[key])
                node.flow_style = not is_top_level_map and _fits_flow_style(data)
            elif isinstance(node, yaml.ScalarNode) and not node.value.isprintable():
                node.style = '"'  # The other styles do not escape Unicode line breaks.
            return node

    text = ""
    for key in sorted(document, key=lambda key: KEY_ORDER.index(key) if key in KEY_ORDER else len(KEY_ORDER)):
        if document[key] != {}:
            section = {key: document[key]}
            text += "\n" if isinstance(document[key], dict) else ""
            text += yaml.dump(section, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return text.replace(f"{marker}\n", "  # missing\n").replace(marker, "")


def _fits_flow_style(collection: object) -> bool:
    items = collection.values() if isinstance(collection, dict) else collection if isinstance(collection, list) else ()
    requires_block_style = any(
        isinstance(item, MissingValue) or (isinstance(item, dict) and not _fits_flow_style(item)) for item in items
    )
    return not requires_block_style and len(str(collection).replace("'", "")) <= MAX_FLOW_LENGTH
