"""Hooks that log their calls, and that a file in `stacks/` makes block or fail."""

from contextlib import contextmanager

# `fail-HOOK-SERVER_ID` also ends with the server, and `hang-HOOK` blocks that hook for every node.
_TEMPLATE = """
echo "{0} $OSCLUSTER_NODE $OSCLUSTER_STATUS $OSCLUSTER_ADDRESS_NEW" >> hooks.log
while [ -e "hang-{0}" ]; do sleep 0.2; done
[ ! -e "fail-{0}-$OSCLUSTER_SERVER_ID" ] && [ ! -e "fail-{0}-$OSCLUSTER_STATUS" ]
"""
HOOKS = {name: _TEMPLATE.format(name) for name in ("drain", "join", "ready")}


def read_hook_log(harness):
    path = harness.path.with_name("hooks.log")
    return [line.strip() for line in path.read_text().splitlines()] if path.exists() else []


def clear_hook_log(harness):
    harness.path.with_name("hooks.log").unlink(missing_ok=True)


@contextmanager
def create_fault_files(harness, *names):
    paths = [harness.path.with_name(name) for name in names]
    for path in paths:
        path.touch()
    try:
        yield
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
