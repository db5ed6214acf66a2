"""Terminal input and output for all commands, without rich: its import takes longer than most commands."""

import json
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from oscluster.errors import Diagnostic

_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


def apply_style(text: str, style: str, stream: TextIO | None = None) -> str:
    """Return `text` in `style`, such as `bold red`. Return it unchanged for a pipe, or if NO_COLOR is set."""
    has_color = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if not (style and has_color):
        return text
    return f"\x1b[{';'.join(str(_ANSI_CODES[word]) for word in style.split())}m{text}\x1b[0m"


def print_styled(text: str, style: str = "", stream: TextIO | None = None) -> None:
    print(apply_style(text, style, stream), file=stream or sys.stdout, flush=True)


def ask_confirmation(question: str) -> bool:
    """Return whether the answer is yes. The prompt goes to stderr, so that it is visible when stdout is redirected."""
    print(f"{question} [yes/no] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline()
    if not answer.endswith(b"\n"):
        print(file=sys.stderr)
    return answer.strip().lower() in (b"y", b"yes")


def print_json(value: object) -> None:
    """Print `value` indented for a terminal, and otherwise on one line, which is several times faster."""
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        print_styled(str(diagnostic), "red", sys.stderr)


def print_warnings(warnings: Iterable[Diagnostic]) -> None:
    for warning in warnings:
        print_styled(f"warning: {warning}", "yellow", sys.stderr)
