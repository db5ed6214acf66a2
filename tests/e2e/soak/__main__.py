"""Run the sequences of the given seeds on a running sandbox, and print counts of their actions."""

import argparse
import tempfile
from pathlib import Path

from oscluster.sandbox import Sandbox
from tests.e2e.soak import actions
from tests.e2e.soak.runner import SoakRunner
from tests.e2e.soak.sequence import run_sequence

parser = argparse.ArgumentParser(prog="python -m tests.e2e.soak", description=__doc__)
parser.add_argument("seeds", nargs="+", type=int)
parser.add_argument("--steps", type=int, default=30)
arguments = parser.parse_args()

for seed in arguments.seeds:
    soak = SoakRunner(Sandbox(), Path(tempfile.mkdtemp(prefix=f"soak-{seed}-")), seed)
    try:
        run_sequence(soak, arguments.steps)
        actions.run_action(soak, actions.destroy)
    finally:
        print(f"seed {seed}:", dict(sorted(soak.counts.items())), flush=True)
