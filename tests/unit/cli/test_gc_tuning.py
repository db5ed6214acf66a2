import subprocess
import sys

import pytest

# Registered first, so it runs last.
GC_REPORT_SCRIPT = (
    "import atexit, gc, sys; atexit.register(lambda: print(gc.get_freeze_count() > 10_000, gc.get_threshold()[0]))"
)


@pytest.mark.parametrize(
    "entry_script",
    [
        "from oscluster.cli import main; sys.argv[1:] = ['--version']; main()",
        "from oscluster.engine.sdk_tuning import tune_sdk; tune_sdk()",
    ],
)
def test_entry_points_raise_gc_threshold_and_freeze_at_exit(entry_script):
    process = subprocess.run(
        [sys.executable, "-c", f"{GC_REPORT_SCRIPT}\n{entry_script}"], capture_output=True, text=True, check=True
    )
    assert process.stdout.splitlines()[-1] == "True 200000"
