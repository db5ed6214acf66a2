"""Helpers for the tests of a generated project."""

import os
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"


def read_code_block(page, containing):
    text = (CHECKOUT / "docs" / page).read_text()
    (block,) = [block for block in re.findall(r"^```\w[^\n]*\n(.*?)^```", text, re.M | re.S) if containing in block]
    return block


def run_shell(script, directory, env, code=0):
    """Run `script` with the bash options of GitHub Actions, check its exit status, and return its stdout."""
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    process = subprocess.run(command, cwd=directory, env=env, input="", capture_output=True, text=True)
    assert process.returncode == code, process.stdout + process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process.stdout


def run_git_script(script, directory):
    """Run `script` without the user's or the system's git configuration."""
    identity = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    return run_shell(script, directory, {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **identity})


def commit_all(directory):
    run_git_script(
        "git init --quiet --initial-branch main && git add --all && git commit --quiet --message change", directory
    )
