"""Compare the planner with the reference model of the soak test, without an engine."""

import ast
from collections import Counter
from pathlib import Path

import pytest

from tests.e2e.soak import model, stack_file
from tests.e2e.soak.edits import EDITS
from tests.e2e.soak.offline import OfflineRunner


def test_planner_matches_model_for_every_edit_kind(tmp_path):
    counts = sum((OfflineRunner(seed, tmp_path).run(40) for seed in range(5)), Counter())
    assert [edit.__name__ for edit in EDITS if not counts[edit.__name__]] == []


@pytest.mark.parametrize("module", [model, stack_file])
def test_model_imports_no_product_code(module):
    tree = ast.parse(Path(module.__file__).read_text())
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports
    assert [line for line in imports if "oscluster" in line or "components" in line] == []
