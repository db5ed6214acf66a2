"""The JSON Schema of a stack file. Editors parse scalars into types, so it must accept every form the loader does."""

from pydantic.json_schema import JsonSchemaValue

from oscluster.spec.models.networks import AllocationPool
from oscluster.spec.models.stack_file import StackFile

_BOOLEAN_WORDS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n")
_BOOLEAN_VALUES = [
    0,
    1,
    "0",
    "1",
    *dict.fromkeys(convert_case(word) for word in _BOOLEAN_WORDS for convert_case in (str.lower, str.title, str.upper)),
]
_MERGE_KEY = {"<<": {"type": ["object", "array"]}}


def build_json_schema() -> JsonSchemaValue:
    strict_schema = StackFile.model_json_schema()
    definitions = {name: _relax_schema(definition) for name, definition in strict_schema.pop("$defs").items()}
    range_schema = {"type": "string", "pattern": "-"}
    definitions[AllocationPool.__name__] = {"anyOf": [definitions[AllocationPool.__name__], range_schema]}
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "oscluster stack file"}
    return header | _relax_schema(strict_schema) | {"definitions": definitions}


def _relax_schema(schema: JsonSchemaValue) -> JsonSchemaValue:
    """Return `schema` with null allowed everywhere and no required keys, since another layer may supply them."""
    annotations = {key: schema[key] for key in ("description", "default") if schema.get(key) not in (None, [], {})}
    if "$ref" in schema:
        # Draft 7 ignores the siblings of `$ref`.
        annotations.pop("default", None)
        return annotations | {"allOf": [{"$ref": schema["$ref"].replace("$defs", "definitions")}]}
    if "anyOf" in schema:
        (non_null_schema,) = (option for option in schema["anyOf"] if option.get("type") != "null")
        return _relax_schema(non_null_schema | annotations)
    return annotations | _relax_type(schema)


def _relax_type(schema: JsonSchemaValue) -> JsonSchemaValue:
    json_type = schema.get("type")
    if "enum" in schema:
        return {"enum": [*schema["enum"], None]}
    if json_type == "object":
        extra_schema = schema["additionalProperties"]
        properties = {key: _relax_schema(value) for key, value in schema.get("properties", {}).items()} | _MERGE_KEY
        return {
            "type": ["object", "null"],
            "properties": properties,
            "additionalProperties": bool(extra_schema) and _relax_schema(extra_schema),
        }
    if json_type == "array":
        item_schema = _relax_schema(schema["items"])
        return {"anyOf": [{"type": "array", "items": item_schema}, item_schema]}
    if json_type == "integer":
        bounds: JsonSchemaValue = {key: schema[key] for key in ("minimum", "maximum") if key in schema}
        return {"type": ["integer", "string", "null"], "pattern": r"^\s*\+?[0-9_]+(\.0*)?\s*$", **bounds}
    if json_type == "boolean":
        return {"anyOf": [{"type": ["boolean", "null"]}, {"enum": _BOOLEAN_VALUES, "doNotSuggest": True}]}
    return {"type": ["string", "number", "boolean", "null"]}
