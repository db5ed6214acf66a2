"""Stack files for tests: a small base, with edits merged into it."""

import json
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.spec import load_spec
from tests.support.edits import merge_edits

ROOT = Path(__file__).parents[2]
BASE = """\
defaults: {image: ubuntu, flavor: small}
pools:
  masters: {count: 3}
  workers: {count: 3}
"""


def make_public_key(fill_character: str) -> str:
    return "ssh-ed25519 " + b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + fill_character.encode() * 32).decode()


def apply_edits(*edits: str | dict, base: str | dict = BASE) -> dict:
    """Return `base` with `edits` applied: maps merge, and `null` deletes the key."""
    tree = {}
    for edit in (base, *edits):
        tree = merge_edits(tree, edit if isinstance(edit, dict) else yaml.load(edit, yaml.CSafeLoader) or {}, drop=None)
    return tree


def load_text(text: str | bytes, files: dict[str, str | bytes] | None = None, confined: bool = False):
    """Return the spec of the stack `lab` with the content `text`, and `files` in the same directory."""
    with TemporaryDirectory() as directory:
        for name, content in {"lab.yaml": text, **(files or {})}.items():
            path = Path(directory, name)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_spec(Path(directory, "lab.yaml"), root=Path(directory) if confined else None)


def get_diagnostics(text: str | bytes, files: dict[str, str | bytes] | None = None, confined: bool = False):
    with pytest.raises(OsclusterError) as error:
        load_text(text, files, confined)
    return error.value.diagnostics


def make_spec(*edits: str | dict, base: str | dict = BASE):
    return load_text(json.dumps(apply_edits(*edits, base=base)))


def plan_new_stack(*edits: str | dict):
    return assert_accepted(make_plan(make_spec(*edits)))


def plan_edits_offline(*edits: str | dict):
    """Return the plan for the last of `edits`, after applying each earlier one in order."""
    record = None
    for edit_count in range(1, len(edits)):
        record = assert_accepted(make_plan(make_spec(*edits[:edit_count]), record)).next_record
    return make_plan(make_spec(*edits), record)


def assert_accepted(plan):
    assert not plan.diagnostics, "\n".join(map(str, plan.diagnostics))
    return plan


def get_rejection(plan) -> str:
    """Return the only diagnostic of `plan`, as text."""
    assert len(plan.diagnostics) == 1, "\n".join(map(str, plan.diagnostics)) or "the plan was accepted"
    assert plan.diagnostics[0].hint
    return str(plan.diagnostics[0])


def get_warnings(plan) -> str:
    return "\n".join(map(str, plan.warnings))
