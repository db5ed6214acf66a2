import subprocess
import sys

SCRIPT = """
import os, signal
from pathlib import Path
from oscluster.operations.ssh_config import SshConfigWriter
with SshConfigWriter(None):
    (directory,) = Path(os.environ["TMPDIR"]).iterdir()
    (directory / "key").write_text("private")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_killed_process_leaves_no_private_key(tmp_path):
    # The watchdog inherits stdout, so `run` returns after it has exited.
    process = subprocess.run([sys.executable, "-c", SCRIPT], env={"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE)
    assert (process.returncode, list(tmp_path.iterdir())) == (-9, [])
