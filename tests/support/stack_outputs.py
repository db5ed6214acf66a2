"""Stack outputs for the export tests, produced by the Pulumi program on mocks."""

import json
import tempfile
from functools import cache
from pathlib import Path

from oscluster.testing import mock_stack

SPECIAL_SYNTAX_LABELS = {
    "sum": "{{ 6 * 7 }}",
    "{{ 'key' }}": "{% if true %}x{% endif %}",
    "map": "{a: b}",
    "version": "1.10",
    "ready": "no",
    "quote": 'it\'s "é": #1',
}
BASIC_POOLS = {"masters": {"count": 1, "floating_ip": True}, "workers": {"count": 1}}
POOLS_WITH_BASTION = BASIC_POOLS | {"bastion": {"count": 1, "floating_ip": True, "image": "debian-13"}}
JUMP_HOST = "ops@gate.example.org:2222"


def create_outputs(pools, name="c", **settings):
    """Return a new copy of the outputs of a stack with `pools` and the other top-level `settings`."""
    defaults = {"image": "ubuntu-24.04", "flavor": "m1.small"}
    return json.loads(_run_mock_stack(json.dumps({"name": name, "defaults": defaults, "pools": pools, **settings})))


@cache
def _run_mock_stack(stack_text):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "c.yaml")).write_text(stack_text)
        return json.dumps(mock_stack(path).outputs, sort_keys=True)
