import json
import os
import subprocess
import sys

import pytest

from oscluster.errors import OsclusterError
from oscluster.sandbox import shell


def test_exports_remove_other_cloud_variables(stopped_sandbox, monkeypatch):
    inherited = {
        "OS_AUTH_URL": "production",
        "OS_CLOUD": "production",
        "PULUMI_ACCESS_TOKEN": "production",
        "PULUMI_HOME": "/custom",
    }
    for name, value in inherited.items():
        monkeypatch.setenv(name, value)
    script = (
        shell.format_exports(stopped_sandbox.env(), os.environ)
        + '\n"$0" -c "import json, os; print(json.dumps({**os.environ}))"'
    )
    shell_environment = json.loads(subprocess.check_output(["sh", "-ec", script, sys.executable]))

    for environment in (shell_environment, stopped_sandbox.environ()):
        assert "production" not in environment.values()
        assert environment["PULUMI_HOME"] == "/custom"
        assert environment["OS_CLOUD"] == "sandbox"
        assert environment["OS_CLIENT_CONFIG_FILE"] == str(stopped_sandbox.root / "clouds.yaml")


@pytest.mark.parametrize(
    ("inherited", "expected_hosts"),
    [({}, "127.0.0.1"), ({"NO_PROXY": ".corp"}, ".corp,127.0.0.1"), ({"no_proxy": "127.0.0.1"}, "127.0.0.1")],
)
def test_no_proxy_includes_loopback(tmp_path, inherited, expected_hosts):
    variables = shell.build_variables(tmp_path, "sandbox", inherited)
    assert variables["NO_PROXY"] == variables["no_proxy"] == expected_hosts


@pytest.mark.parametrize("directory", [".", ".config/openstack"])
def test_secure_yaml_is_rejected_only_if_it_defines_sandbox_cloud(stopped_sandbox, tmp_path, directory):
    secure_path = tmp_path / directory / "secure.yaml"
    secure_path.parent.mkdir(parents=True, exist_ok=True)
    secure_path.write_text("clouds: {work: {auth: {password: secret}}}")
    assert stopped_sandbox.env()["OS_CLOUD"] == "sandbox"
    secure_path.write_text("clouds: {sandbox: {auth: {password: secret}}}")
    with pytest.raises(OsclusterError, match=r"secure\.yaml: Your cloud `sandbox` would override"):
        stopped_sandbox.env()


def test_unknown_cloud_error_lists_clouds(stopped_sandbox):
    with pytest.raises(OsclusterError, match="sandbox, sandbox-admin"):
        stopped_sandbox.env("prod")
