"""Show new nodes to `oscluster export` inside a hook. Pulumi saves the stack outputs only when an update ends."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from oscluster.export.output_types import NetworkOutput, NodeOutput, StackOutputs

_VARIABLE = "OSCLUSTER_PENDING_OUTPUTS"


class _PendingOutputs(TypedDict):
    stack: str
    nodes: dict[str, NodeOutput]


def get_short_stack_name(stack: str) -> str:
    """Return `stack` without the prefix `organization/PROJECT/`, which a self-managed backend gives every stack."""
    return stack.rpartition("/")[2] if stack.startswith("organization/") else stack


def write_pending_outputs(directory: Path, stack: str, nodes: Mapping[str, NodeOutput]) -> dict[str, str]:
    """Write `nodes`, whose labels may be secrets, to the private `directory`. Return the variable for a hook."""
    draft = directory / "outputs.draft"
    draft.write_text(json.dumps(_PendingOutputs(stack=Path(stack).name, nodes=dict(nodes))))
    return {_VARIABLE: str(draft.replace(draft.with_suffix(".json")))}


def merge_pending_outputs(stack: str, outputs: StackOutputs) -> StackOutputs:
    """Return `outputs` with the nodes that the update which runs this hook has built for `stack`."""
    path = Path(os.environ.get(_VARIABLE, ""))
    if not path.is_file():
        return outputs
    pending: _PendingOutputs = json.loads(path.read_text())
    if pending["stack"] != Path(stack).name or not isinstance(outputs.get("nodes"), dict):
        return outputs
    # The same update may have added a network, which has no stored output yet.
    networks = {
        name: NetworkOutput(id=f"{stack}/{name}") for node in pending["nodes"].values() for name in node["addresses"]
    }
    return {**outputs, "nodes": outputs["nodes"] | pending["nodes"], "networks": networks | outputs.get("networks", {})}
