"""Adopt with a given mapping, in a process that a test can kill: `python adoption_runner.py STACK MAPPING_JSON`."""

import json
import sys
from functools import partial

from oscluster.commands.adopt.adoption import Adoption, resume_adoption
from oscluster.errors import OsclusterError
from oscluster.operations.importer.mapping import ClusterMapping, NodeMapping
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.state.adoption import is_adopted


def main(stack_name, mapping_json):
    stack, fields, print_message = DeployedStack.load(stack_name), json.loads(mapping_json), partial(print, flush=True)
    state, cloud = stack.fetch_state_and_client()
    if is_adopted(state):
        resume_adoption(stack, print_message)
        return
    nodes = {name: NodeMapping(**node) for name, node in fields["nodes"].items()}
    mapping = ClusterMapping(**fields | {"nodes": nodes, "owned_ids": frozenset(fields["owned_ids"])})
    adoption = Adoption(stack, mapping, state, cloud)
    print_message("\n".join(adoption.change_descriptions))
    adoption.apply(print_message)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OsclusterError as error:
        sys.exit(str(error))
