"""docs/components.md is generated, and covers the whole public API."""

import dataclasses

import pytest

from oscluster import components as osc
from tools.component_reference import CLASS_NAMES, PAGE_PATH, list_attributes, render_page


def test_page_is_current():
    assert PAGE_PATH.read_text() == render_page(), "run `python -m tools.component_reference`"


def test_page_has_every_exported_class():
    assert sorted(CLASS_NAMES) == sorted(osc.__all__)


@pytest.mark.parametrize("name", [name for name in osc.__all__ if name.endswith("Args")])
def test_every_field_has_docstring(name):
    args_class = getattr(osc, name)
    expected = {field.name for field in dataclasses.fields(args_class)} - {"managed"}
    assert {attribute.name for attribute in list_attributes(args_class)} == expected
