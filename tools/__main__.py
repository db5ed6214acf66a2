"""Run a make target from the checkout's root: `python -m tools TARGET [ARGUMENT...]`."""

import shlex
import subprocess
import sys

from oscluster.errors import OsclusterError

from . import tasks
from .processes import install_signal_handlers

install_signal_handlers()
try:
    tasks.TARGETS[sys.argv[1]](*sys.argv[2:])
except (OsclusterError, OSError) as error:
    sys.exit(str(error))
except subprocess.CalledProcessError as error:
    sys.exit(f"Failed with status {error.returncode}: {shlex.join(map(str, error.cmd))}")
