"""`diff --base`, in a repository whose project is in `infra/`."""

import os
import shutil
import subprocess

import pytest

from tests.support.stack_files import edit_workers, write_stack_file

JOINING_STACK = "join: core\ndefaults: {image: a, flavor: b}\npools: {workers: {count: 1, hostname: 'j-%index%'}}"


def commit_all(directory):
    identity = "-c user.name=test -c user.email=test@example.org"
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = f"git init -q && git add -A && git {identity} commit -qm files"
    subprocess.run(command, shell=True, cwd=directory, env=environment, check=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    project = root / "infra"
    write_stack_file(root / "common/base.yaml")
    write_stack_file(project / "stacks/core.yaml")
    write_stack_file(project / "elsewhere/edge.yaml", edit_workers(user_data_file="../boot.sh"))
    (project / "Pulumi.yaml").write_text("name: demo")
    (project / "Pulumi.edge.yaml").write_text("config: {'demo:file': elsewhere/edge.yaml}")
    (project / "boot.sh").write_text("#!/bin/sh")
    (project / "stacks/templates").symlink_to("../../common")
    (project / "stacks/prod.yaml").write_text("extends: templates/base.yaml")
    (project / "stacks/joiner.yaml").write_text(JOINING_STACK)
    (project / "stacks/broken.yaml").write_text("pools: 3")
    commit_all(root)
    return root


@pytest.fixture
def project(repository, oscluster, tmp_path, monkeypatch):
    project = shutil.copytree(repository, tmp_path / "repository", symlinks=True) / "infra"
    monkeypatch.chdir(project)
    return project


@pytest.fixture
def run_diff(oscluster, project):
    return lambda *stacks, code=0: oscluster("diff", "--base", "HEAD", *stacks, "--format", "json", code=code).json()


def test_no_stack_is_affected_without_an_edit(run_diff):
    assert {"level": "unchanged", "added": [], "problems": [], "stacks": {}}.items() <= run_diff().items()


@pytest.mark.parametrize("directory", [".", "stacks", ".."])
def test_template_and_user_data_edits_affect_their_stacks_from_any_directory(run_diff, project, monkeypatch, directory):
    write_stack_file(project / "../common/base.yaml", edit_workers(count=5))
    (project / "boot.sh").write_text("#!/bin/bash")
    monkeypatch.chdir(directory)
    review = run_diff()
    assert {name: len(stack["stale"]) for name, stack in review["stacks"].items()} == {"edge": 4, "prod": 0}
    assert review["added"] == ["workers-4"]


def test_edit_of_joined_stack_affects_joining_stack(run_diff, project):
    write_stack_file(project / "stacks/core.yaml", {"networks": {"data": {"cidr": "10.11.0.0/24"}}})
    assert run_diff()["stacks"]["joiner"]["stale"] == ["workers-0"]


def test_changed_file_and_cloud_config_keys_are_reviewed(run_diff, project):
    write_stack_file(project / "elsewhere/next.yaml", edit_workers(user_data_file="../boot.sh", count=3))
    (project / "Pulumi.edge.yaml").write_text("config: {'demo:file': elsewhere/next.yaml, 'openstack:cloud': other}")
    edge = run_diff()["stacks"]["edge"]
    assert edge["leaving"] == ["workers-3"]
    assert edge["findings"]["Pulumi config"][0].startswith("openstack:cloud changed")


def test_renamed_file_is_a_deleted_stack_and_a_new_stack(run_diff, project):
    (project / "stacks/prod.yaml").rename(project / "stacks/live.yaml")
    stacks = run_diff()["stacks"]
    assert stacks["prod"]["verdict"] == "CAREFUL: THE STACK FILE IS DELETED"
    assert "a new stack, 7 new nodes" in stacks["live"]["verdict"]


def test_messages_use_repository_relative_paths(run_diff, project):
    write_stack_file(project / "stacks/broken.yaml")
    assert "error: infra/stacks/broken.yaml:1: pools" in run_diff()["stacks"]["broken"]["findings"]["Not compared"][0]
    (project / "stacks/prod.yaml").write_text("extends: templates/base.yaml\nname: other")
    assert run_diff(code=1)["problems"][0]["file"] == "infra/stacks/prod.yaml"


def test_invalid_pulumi_file_in_base_is_accepted(run_diff, project):
    valid_config = (project / "Pulumi.edge.yaml").read_text()
    (project / "Pulumi.edge.yaml").write_text("config: {")
    assert run_diff(code=1)["problems"][0]["file"] == "infra/Pulumi.edge.yaml"
    commit_all(project.parent)
    (project / "Pulumi.edge.yaml").write_text(valid_config)
    assert list(run_diff()["stacks"]) == ["edge"]


def test_only_named_stacks_are_reviewed(run_diff, oscluster, project):
    write_stack_file(project / "../common/base.yaml", edit_workers(count=5))
    stacks = run_diff("core", "elsewhere/edge.yaml", "../common/base.yaml")["stacks"]
    levels = {name: stack["level"] for name, stack in stacks.items()}
    assert levels == {"core": "unchanged", "edge": "unchanged", "common/base.yaml": "safe"}
    assert "Did you mean `prod`?" in oscluster("diff", "--base", "HEAD", "prud", code=1).out


@pytest.mark.parametrize("reference", ["path", "link", "stack link", "config link", "config", "git"])
def test_no_file_outside_the_repository_is_read(oscluster, project, tmp_path, reference):
    outside = project.parent / ".git/private.yaml" if reference == "git" else tmp_path / "private.yaml"
    outside.write_text("MARKER: 1\nconfig: {file: MARKER}")
    prod = project / "stacks/prod.yaml"
    if reference == "config":
        (project / "Pulumi.prod.yaml").write_text(f"config: {{file: {outside}}}")
    elif reference == "config link":
        (project / "Pulumi.prod.yaml").symlink_to(outside)
    elif reference == "stack link":
        prod.unlink()
        prod.symlink_to(outside)
    else:
        (project / "link.yaml").symlink_to(outside)
        prod.write_text(f"extends: {'../link.yaml' if reference == 'link' else outside}")
    for arguments in (("--base", "HEAD"), ("stacks/core.yaml", "prod")):
        result = oscluster("diff", *arguments, code=1)
        assert "outside the repository" in result.out + result.err
        assert "MARKER" not in result.out + result.err


def test_no_git_hook_filter_or_roll_hook_runs(run_diff, project, tmp_path):
    marker_file, git_directory = tmp_path / "ran", project.parent / ".git"
    (git_directory / "hooks").mkdir(exist_ok=True)
    hook = git_directory / "hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch {marker_file}")
    hook.chmod(0o755)
    (project / ".gitattributes").write_text("* filter=mine")
    with (git_directory / "config").open("a") as config:
        config.write(f'[filter "mine"]\nsmudge = {hook}\nclean = {hook}\n[core]\nfsmonitor = {hook}\n')
    write_stack_file(
        project / "stacks/core.yaml", edit_workers(image="debian", roll={"ready": str(hook), "drain": str(hook)})
    )
    assert run_diff()["stale"]
    assert not marker_file.exists()


@pytest.mark.parametrize("revision", ["nothing", "--all", ""])
def test_revision_is_not_parsed_as_git_option(oscluster, project, revision):
    assert f"git revision {revision!r} was not found" in oscluster("diff", f"--base={revision}", code=1).out


def test_base_outside_a_repository_is_an_error(oscluster):
    assert "not a git repository" in oscluster("diff", "--base", "HEAD", code=1).out


@pytest.mark.parametrize(
    ("path", "expected_level"), [("__main__.py", "careful"), ("extra/rules.py", "careful"), ("unused.py", "unchanged")]
)
def test_edit_of_program_or_imported_module_is_careful(run_diff, project, path, expected_level):
    (project / "extra").mkdir()
    (project / "__main__.py").write_text("import pulumi\nimport extra\n")
    (project / "extra/__init__.py").write_text("from . import rules\n")
    (project / "extra/rules.py").write_text("PORT = 80\n")
    commit_all(project.parent)
    assert run_diff("core")["level"] == "unchanged"
    with (project / path).open("a") as stream:
        stream.write("PORT = 22\n")
    assert run_diff("core")["level"] == expected_level
    if expected_level == "careful":
        (finding,) = run_diff(code=1)["stacks"]["prod"]["findings"]["Program"]
        assert finding.startswith(f"infra/{path} changed")
