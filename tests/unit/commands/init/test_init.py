import json
import re
import runpy
from pathlib import Path

import pulumi
import pulumi_openstack
import pytest
import yaml

from oscluster.cli.init import init_project
from oscluster.commands.init.files import render_workflow_files
from oscluster.commands.init.origin import format_requirement
from oscluster.commands.init.writer import write_project
from oscluster.components import Cluster
from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.spec import load_spec
from oscluster.testing import mock_program
from oscluster.tuning import PULUMI_TUNING
from tests.support.projects import CHECKOUT, PUBLIC_KEY, read_code_block


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path_factory.mktemp("home")))
    (home / ".ssh").mkdir()
    return home


@pytest.fixture
def project(tmp_path, monkeypatch):
    init_project(tmp_path / "2027 é")
    monkeypatch.chdir(tmp_path / "2027 é")
    return Path()


def test_new_project_plans_without_warnings_and_passes_generated_and_documented_tests(project):
    plan = make_plan(load_spec(project / "stacks/dev.yaml"))
    assert (list(plan.nodes), plan.diagnostics, plan.warnings) == (
        ["masters-0", "workers-0", "workers-1", "bastion-0"],
        (),
        (),
    )
    tests = runpy.run_path("tests/test_stacks.py")
    exec(read_code_block("own-project.md", "mock_stack"), tests)
    assert [test() for name, test in tests.items() if name.startswith("test_")] == [None, None]


def test_new_project_has_repository_program_settings_pin_and_schema(project):
    expected, actual = (yaml.safe_load((root / "Pulumi.yaml").read_text()) for root in (CHECKOUT, project))
    assert (actual["name"], actual["runtime"], actual["config"]) == ("2027", expected["runtime"], expected["config"])
    assert (project / "__main__.py").read_text() == (CHECKOUT / "__main__.py").read_text()
    assert yaml.safe_load((project / "Pulumi.dev.yaml").read_text()) == {"config": {"openstack:cloud": "sandbox"}}
    schema = (project / "stacks/dev.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    assert "pools" in json.loads((project / "stacks" / schema).read_text())["properties"]


def test_envrc_and_ci_workflows_set_all_tuning_variables(project):
    envrc = dict(re.findall(r"^export (\w+)=(.*)", (project / ".envrc").read_text(), re.MULTILINE))
    github = yaml.safe_load((project / ".github/workflows/up.yml").read_text())["jobs"]["up"]["steps"][-1]["env"]
    gitlab = yaml.safe_load(read_code_block("workflows.md", "GIT_DEPTH"))["variables"]
    for variables in (envrc, github, gitlab):
        assert {name: str(variables.get(name)) for name in PULUMI_TUNING} == PULUMI_TUNING


def test_repository_workflows_match_templates():
    for path, text in render_workflow_files("make lint test").items():
        assert (CHECKOUT / path).read_text() == text, f"{path} differs from its template"


def test_existing_paths_are_all_reported_and_nothing_is_written(tmp_path):
    (tmp_path / "README.md").write_text("existing")
    (tmp_path / "stacks").write_text("a file at the path of a directory")
    (tmp_path / ".gitignore").symlink_to("nowhere")
    with pytest.raises(OsclusterError) as error:
        init_project(tmp_path)
    conflicts = [Path(diagnostic.location.file).name for diagnostic in error.value.diagnostics]
    assert conflicts == sorted(path.name for path in tmp_path.iterdir()) == [".gitignore", "README.md", "stacks"]
    assert (tmp_path / "README.md").read_text() == "existing"


def test_failed_write_is_rolled_back(tmp_path):
    with pytest.raises(UnicodeError):
        write_project(tmp_path / "a/b", {"c/first": "text", "second": "\udc80"})
    assert not list(tmp_path.iterdir())


def test_public_key_is_inlined_without_bom_or_comment(home, tmp_path):
    (home / ".ssh/id_ed25519.pub").write_text(f"\ufeff{PUBLIC_KEY} me@laptop: #1\r\n")
    init_project(tmp_path, allow_from=("192.0.2.7",))
    ssh = load_spec(tmp_path / "stacks/dev.yaml").file.ssh
    assert (ssh.public_key, list(map(str, ssh.allow_from))) == (PUBLIC_KEY, ["192.0.2.7/32"])


@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00", PUBLIC_KEY[:-8].encode(), b"-----BEGIN OPENSSH PRIVATE KEY-----\nsecret"]
)
def test_invalid_public_key_file_is_rejected_without_printing_content(home, tmp_path, content):
    (home / "key").write_bytes(content)
    with pytest.raises(OsclusterError, match="key: the file is not an OpenSSH public key") as error:
        init_project(tmp_path, public_key=home / "key")
    assert "secret" not in str(error.value)
    assert not list(tmp_path.iterdir())


def test_invalid_allow_from_is_rejected(tmp_path):
    with pytest.raises(OsclusterError, match="--allow-from: 'office' is not"):
        init_project(tmp_path, allow_from=("office",))


GIT_ORIGIN = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (None, "==1.2"),
        ({"url": "file:///a%20b/o.whl", "archive_info": {}}, " @ file:///a%20b/o.whl"),
        ({"url": "https://me:pw@example.org/o.whl?token=t"}, " @ https://example.org/o.whl"),
        ({"url": "https://token@example.org:8443/o.git", **GIT_ORIGIN}, " @ git+https://example.org:8443/o.git@abc123"),
        ({"url": "ssh://git:pw@example.org/o.git", **GIT_ORIGIN}, " @ git+ssh://git@example.org/o.git@abc123"),
        ({"url": "file:///o", "subdirectory": "s", **GIT_ORIGIN}, " @ git+file:///o@abc123#subdirectory=s"),
    ],
)
def test_requirement_has_install_origin_without_credentials(origin, expected):
    assert format_requirement("1.2", origin and json.dumps(origin)) == f"oscluster[sandbox]{expected}"


def run_documented_program():
    config = {"cloud": "c", "externalNetworkId": "e", "imageId": "i", "flavorId": "f", "publicKey": PUBLIC_KEY}
    pulumi.runtime.set_all_config({f"oscluster:{key}": value for key, value in config.items()})
    exec(read_code_block("own-project.md", "osc.Router"), {})


def declare_cluster():
    provider = pulumi_openstack.Provider("lab")
    Cluster("prod", make_plan(load_spec(CHECKOUT / "stacks/prod.yaml")), pulumi.ResourceOptions(provider=provider))


@pytest.mark.parametrize("program", [run_documented_program, declare_cluster])
def test_explicit_provider_is_inherited_by_every_child_resource(program):
    stack = mock_program(program)
    provider = stack.of("openstack")["lab"]
    children = [resource for resource in stack.resources if resource.options.type.startswith("openstack:")]
    assert {child.kind for child in children} >= {"Router", "Subnet", "SecGroupRule", "Keypair", "Port", "Instance"}
    assert {child.options.provider for child in children} == {f"{provider.urn}::{provider.id}"}
