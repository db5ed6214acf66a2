"""Implementation of the make targets. This package is not part of the wheel."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
VENV_BIN = Path(sys.executable).parent
