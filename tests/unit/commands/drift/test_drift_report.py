import json

import pytest

from oscluster.cli.drift import show_drift
from oscluster.commands.drift.report import render_markdown, render_text, serialize_drift
from oscluster.plan.drift.model import Drift


def make_entry(expected, actual, stack="lab"):
    fields = {"resource_type": "server", "name": "lab-workers-0", "id": "1", "urn": "", "attribute": "metadata"}
    return serialize_drift(stack, Drift(**fields, expected=expected, actual=actual, correction=None))


@pytest.mark.parametrize("value", [{"db_password": "hunter2"}, ["PASSWORD=hunter2"], "https://ann:hunter2@example.org"])
def test_secret_is_redacted_in_values_and_message(value):
    assert "hunter2" not in json.dumps([make_entry(value, None), make_entry(None, value)])


def test_hint_names_the_stack_as_one_shell_word():
    assert "`oscluster drift 'my lab' --fix`" in make_entry(1, 2, "my lab")["hint"]


def test_cloud_text_cannot_end_the_markdown_code_block():
    lines = render_markdown("lab", [make_entry("a", "\n```\n@ann <img>")]).splitlines()
    assert (lines[2], lines[-1]) == ("````text", "````")
    assert [index for index, line in enumerate(lines) if "@ann" in line] == [3]


def test_control_characters_are_escaped():
    assert render_text("lab", [make_entry("a", "\x9b2J")]).replace("\n", "").isprintable()


@pytest.mark.parametrize(("stacks", "option"), [(["a", "b"], "fix"), (["a"], "dry_run"), (["a"], "yes")])
def test_invalid_option_combination_is_a_usage_error(stacks, option):
    with pytest.raises(SystemExit, match=r"^2$"):
        show_drift(*stacks, **{option: True})
