"""Generate docs/reference.md from the stack file's model: `python -m tools.reference`."""

from collections.abc import Iterator

from pydantic.json_schema import JsonSchemaValue

from oscluster.spec.models.stack_file import StackFile

from . import CHECKOUT

PAGE_PATH = CHECKOUT / "docs/reference.md"


_SCHEMA = StackFile.model_json_schema()
_HEADER = """\
# Reference

Every key of a [stack file](stack-file.md). [Changing a cluster](changing.md) describes the effect of changing each.
`*` is any name, and a single value is accepted in place of a list.

`python -m tools.reference` generates this page from the model in `oscluster/spec/`.
"""
_TYPES = {"string": "string", "integer": "integer", "boolean": "boolean"}
_NOTES = {
    "pools.*": "All keys except `state` are also valid under `defaults`.",
    "nodes.*": "Also the keys of `pools.*`, except {pool_only}.",
}


def _resolve_schema(schema: JsonSchemaValue) -> JsonSchemaValue:
    """Return `schema` with its `$ref` resolved and its null alternative removed."""
    if "$ref" in schema:
        definition: JsonSchemaValue = _SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]
        return definition
    return _resolve_schema(schema["anyOf"][0]) if "anyOf" in schema else schema


def _iter_sections(schema: JsonSchemaValue, path: tuple[str, ...]) -> Iterator[tuple[str, JsonSchemaValue]]:
    schema = _resolve_schema(schema)
    if keys := schema.get("properties"):
        if path == ("nodes", "*"):
            keys = {key: value for key, value in keys.items() if key == "state" or key not in _get_pool_keys()}
        yield ".".join(path), keys
        for key, child_schema in keys.items():
            if key != "defaults":
                yield from _iter_sections(child_schema, (*path, key))
    elif "items" in schema:
        yield from _iter_sections(schema["items"], path)
    elif schema.get("additionalProperties"):
        yield from _iter_sections(schema["additionalProperties"], (*path, "*"))


def get_sections() -> dict[str, JsonSchemaValue]:
    """Return the keys of each mapping by dotted path. Keys shared with `defaults` and nodes appear under pools."""
    return dict(_iter_sections(_SCHEMA, ()))


def _get_pool_keys() -> JsonSchemaValue:
    keys: JsonSchemaValue = _SCHEMA["$defs"]["Pool"]["properties"]
    return keys


def _format_type(schema: JsonSchemaValue) -> str:
    schema = _resolve_schema(schema)
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "items" in schema:
        return "list"
    json_type = schema.get("type", "object")
    return _TYPES.get(json_type if isinstance(json_type, str) else "string", "map")


def _format_row(key: str, schema: JsonSchemaValue) -> str:
    default = schema.get("default")
    default_text = f" Default: `{str(default).lower()}`." if isinstance(default, str | int) else ""
    return f"| `{key}` | {_format_type(schema)} | {' '.join(schema['description'].split())}{default_text} |"


def render_page() -> str:
    """Return the page as Markdown."""
    node_keys = _SCHEMA["$defs"]["NodeEntry"]["properties"]
    pool_only = ", ".join(f"`{key}`" for key in _get_pool_keys() if key not in node_keys)
    lines = [_HEADER]
    for path, keys in get_sections().items():
        lines += [f"## `{path}`" if path else "## Top level", ""]
        if path in _NOTES:
            lines += [_NOTES[path].format(pool_only=pool_only), ""]
        lines += ["| Key | Type | Description |", "|---|---|---|", *(_format_row(*entry) for entry in keys.items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
