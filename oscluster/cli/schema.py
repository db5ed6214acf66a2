import json

from oscluster.spec.models.schema import build_json_schema


def print_schema() -> None:
    """Print the JSON Schema of a stack file, for editors.

    Save it, and start each stack file with `# yaml-language-server: $schema=../stack.schema.json`.

        oscluster schema > stack.schema.json
    """
    print(json.dumps(build_json_schema(), indent=2))
