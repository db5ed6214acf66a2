import subprocess
from pathlib import Path

import pytest

from oscluster.errors import OsclusterError
from oscluster.project.revision import Revision
from oscluster.project.stack_files import list_stack_files, locate_stack


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {
        "Pulumi.yaml": "name: infra",
        "Pulumi.dev.yaml": "config: {openstack:cloud: lab}",
        "Pulumi.eu.yaml": "config: {infra:file: stacks/europe.yaml}",
        **dict.fromkeys(["stacks/dev.yaml", "stacks/old.yml", "stacks/europe.yaml", "stacks/templates/base.yaml"], ""),
    }
    (tmp_path / "stacks/templates").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


def test_list_stack_files_uses_configured_stack_names():
    expected = {"dev": "stacks/dev.yaml", "eu": "stacks/europe.yaml", "old": "stacks/old.yml"}
    assert {name: str(path) for name, path in list_stack_files(Path()).items()} == expected


@pytest.mark.parametrize(
    ("name_or_path", "expected_name", "expected_path"),
    [
        ("old", "old", "stacks/old.yml"),
        ("eu", "eu", "stacks/europe.yaml"),
        ("stacks/europe.yaml", "eu", "stacks/europe.yaml"),
        ("acme/infra/dev", "acme/infra/dev", "stacks/dev.yaml"),
        ("stacks/templates/base.yaml", "base", "stacks/templates/base.yaml"),
    ],
)
def test_locate_stack_accepts_name_or_path(name_or_path, expected_name, expected_path):
    assert locate_stack(name_or_path) == (expected_name, Path(expected_path))


def test_locate_stack_works_from_subdirectory(monkeypatch):
    monkeypatch.chdir("stacks/templates")
    assert locate_stack("dev") == ("dev", Path("../../stacks/dev.yaml"))


def test_unknown_stack_error_lists_known_stacks():
    with pytest.raises(OsclusterError, match=r"Did you mean `dev`\? Choose from: dev, eu, old\."):
        locate_stack("deb")


PARTIAL = "defaults: {image: u, flavor: f}\n"
POOLS = "pools: {workers: {count: 1}}\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"stacks/base.yaml": PARTIAL, "stacks/a.yaml": "extends: base.yaml\n" + POOLS}, {"a"}),
        (
            {"stacks/base.yaml": PARTIAL, "stacks/b.yaml": "extends: [base.yaml]", "stacks/a.yaml": "extends: b.yaml"},
            {"a"},
        ),
        ({"stacks/base.yaml": PARTIAL + POOLS, "stacks/a.yaml": "extends: base.yaml"}, {"a", "base"}),
        ({"stacks/base.yaml": PARTIAL, "stacks/a.yaml": "extends: base.yaml", "Pulumi.base.yaml": ""}, {"a", "base"}),
        ({"stacks/base.yaml": PARTIAL, "stacks/a.yaml": "extends: ["}, {"a", "base"}),
        ({"stacks/base.yaml": "extends: a.yaml", "stacks/a.yaml": "extends: base.yaml"}, {"a", "base"}),
    ],
    ids=["partial", "chain", "complete", "configured", "not extended", "cycle"],
)
def test_only_a_partial_file_that_a_stack_extends_is_omitted(files, expected):
    for name, text in files.items():
        Path(name).write_text(text)
    assert list_stack_files(Path()).keys() - {"dev", "eu", "old"} == expected


def test_revision_lists_the_same_stacks_as_the_working_tree(tmp_path, tmp_path_factory):
    files = {
        "stacks/base.yaml": PARTIAL,
        "stacks/templates/pools.yaml": POOLS,
        "stacks/staging.yaml": "extends: [base.yaml, templates/pools.yaml]",
        "stacks/prod.yaml": "extends: staging.yaml",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@a.test", "commit", "-m", "a"]):
        subprocess.run(["git", *arguments], check=True, capture_output=True)
    revision = Revision.open(tmp_path, "HEAD", tmp_path_factory.mktemp("revision"))
    revision.fetch_project(Path())
    assert list(list_stack_files(revision.directory)) == ["dev", "eu", "old", "prod", "staging"]
