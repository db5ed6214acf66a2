"""The README's commands, run in a fresh clone."""

import json
import os
import re
import subprocess

import pytest

from tests.e2e.harness import CHECKOUT

# These values are invalid, so a command that used them would fail.
PRODUCTION_VARIABLES = {
    "OS_CLOUD": "production",
    "OS_PROJECT_ID": "0" * 32,
    "PULUMI_BACKEND_URL": "file:///nonexistent",
    "PULUMI_CONFIG_PASSPHRASE": "another",
}


@pytest.mark.soak
def test_readme_commands_deploy_to_sandbox_and_then_to_user_cloud(sandbox, tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
    quick_start_script, user_cloud_script = re.findall(
        r"(?ms)^```sh[^\n]*\n(.*?)^```", (clone / "README.md").read_text()
    )[:2]
    removed_prefixes = ("OS_", "PULUMI_", "OSCLUSTER_", "MAKE", "ARGS")  # The parent make exports its own.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(removed_prefixes)}
    environment["PATH"] = os.pathsep.join(
        part for part in environment["PATH"].split(os.pathsep) if str(CHECKOUT) not in part
    )

    def run_script(script, settings=PRODUCTION_VARIABLES):
        result = subprocess.run(
            ["bash", "-ec", script], cwd=clone, env=environment | settings, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    try:
        output = run_script(quick_start_script)
        assert re.search(r"Masters: 198\.18\.\S+\nWorkers:( 198\.18\.\S+){3}\n", output)
        assert " passed" in output
        assert re.search(r"Resources:\n +\d+ unchanged\n", run_script("make up"))
        assert run_script("git status --porcelain") == ""
    finally:
        run_script("make down")
    assert "not running" in run_script("make down")

    project = sandbox.add_project(f"readme-{os.getpid()}")
    user_variables = sandbox.env(project.cloud) | {"PULUMI_BACKEND_URL": f"file://{tmp_path}"}
    run_script(
        user_cloud_script.replace("mycloud", project.cloud).replace("pulumi up", "pulumi up --yes"), user_variables
    )
    assert len(json.loads(run_script(".venv/bin/pulumi stack output masters_ips --json", user_variables))) == 3
