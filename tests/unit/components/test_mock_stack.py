"""`mock_stack` runs the project's own program."""

import sys

import pytest

from oscluster.errors import OsclusterError
from oscluster.testing import mock_stack
from tests.support.projects import read_code_block
from tests.support.stacks import BASE


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").write_text("name: shop\nconfig: {tier: {default: gold}, size: 1}")
    (tmp_path / "stacks").mkdir()
    (tmp_path / "stacks/dev.yaml").write_text(BASE)
    monkeypatch.chdir(tmp_path / "stacks")
    monkeypatch.setenv("PATH", "")
    return tmp_path


def test_result_includes_user_resources_and_exports(project):
    (project / "__main__.py").write_text(read_code_block("own-project.md", "cluster.networks"))
    stack = mock_stack("dev")
    inputs = stack.of("Port")["appliance"].inputs
    assert inputs["networkId"] == stack.outputs["networks"]["main"]["id"]
    assert inputs["securityGroupIds"] == [stack.of("SecGroup")["dev.nodes"].id]
    assert stack.outputs["appliance_address"] not in stack.outputs["workers_ips"]
    assert len(stack.of("Instance")) == 6


def test_program_reads_config_and_imports_project_modules(project):
    (project / "Pulumi.dev.yaml").write_text("config: {'shop:size': 2, 'shop:owner': a, 'shop:token': {secure: v1}}")
    (project / "shop_keys.py").write_text("KEYS = ['tier', 'size', 'owner', 'token']")
    (project / "__main__.py").write_text(
        "import pulumi, shop_keys\npulumi.export('values', [pulumi.Config().require(key) for key in shop_keys.KEYS])"
    )
    search_path = list(sys.path)
    assert mock_stack("dev", config={"owner": "b"}).outputs == {"values": ["gold", "2", "b", "[secret]"]}
    assert sys.path == search_path


def test_program_error_is_raised(project):
    (project / "__main__.py").write_text("raise KeyError('missing')")
    with pytest.raises(KeyError, match="missing"):
        mock_stack("dev")


def test_rejected_plan_raises_before_program_runs(project):
    (project / "__main__.py").write_text("raise AssertionError")
    (project / "stacks/dev.yaml").write_text(BASE.replace("small", "small, user_data: '%secret:token%'"))
    with pytest.raises(OsclusterError, match="token"):
        mock_stack("dev", secrets={})


def test_project_without_main_declares_only_cluster(project):
    assert len(mock_stack("dev").of("Instance")) == 6
