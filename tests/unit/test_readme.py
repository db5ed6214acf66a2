"""The README's review and diagram match the output of `oscluster diff`."""

import re
import subprocess
import sys
from pathlib import Path
from shutil import copytree

from tests.support.stacks import ROOT


def test_readme_review_and_diagram_match_diff_output(tmp_path):
    readme = (ROOT / "README.md").read_text()
    old_file, new_file = (copytree(ROOT / "stacks", tmp_path / side) / "prod.yaml" for side in ("old", "new"))
    new_file.write_text(re.sub(r"workers: .*", re.search(r"`(workers: \{.*\})`", readme)[1], old_file.read_text()))

    def run_diff(*options):
        command = [Path(sys.executable).with_name("oscluster"), "diff", old_file, new_file, *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert f"```text title=review\n{run_diff()}```" in readme
    assert re.search(r"(?s)```mermaid.*?```", run_diff("--format", "markdown"))[0] in readme
