import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from tools import CHECKOUT, VENV_BIN, bootstrap


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Return a checkout where `install_packages` only appends a line to install.log."""
    for name in bootstrap.INPUT_FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / name)
    for name in ("CHECKOUT", "VENV", "VENV_PYTHON", "DIGEST_FILE"):
        monkeypatch.setattr(bootstrap, name, tmp_path / getattr(bootstrap, name).relative_to(CHECKOUT.resolve()))

    def log_install():
        with (tmp_path / "install.log").open("a") as log:
            log.write("install\n")

    monkeypatch.setattr(bootstrap, "install_packages", log_install)
    return tmp_path


def count_installs(checkout):
    return len((checkout / "install.log").read_text().splitlines())


def test_packages_are_reinstalled_only_if_lock_changes(checkout):
    bootstrap.main()
    bootstrap.main()
    assert count_installs(checkout) == 1
    (checkout / "uv.lock").write_text("changed")
    bootstrap.main()
    assert count_installs(checkout) == 2


def test_venv_of_older_python_is_recreated(checkout):
    bootstrap.main()
    bootstrap.VENV_PYTHON.unlink()
    bootstrap.VENV_PYTHON.write_text("#!/bin/sh\necho 3.11.2\n")
    bootstrap.VENV_PYTHON.chmod(0o755)
    bootstrap.main()
    assert (bootstrap.get_venv_version().strip(), count_installs(checkout)) == (sys.version, 2)


def test_interrupted_install_is_repeated(checkout, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(bootstrap, "install_packages", sys.exit)
        bootstrap.main()
    bootstrap.main()
    assert count_installs(checkout) == 1


def test_older_python_is_rejected_before_creating_venv(checkout, monkeypatch):
    monkeypatch.setattr(sys, "version", "3.9.18 (main)")
    with pytest.raises(SystemExit, match=r"is 3\.9\.18\. Run: make PYTHON=python3\.15"):
        bootstrap.main()
    assert not (checkout / ".venv").exists()


def test_every_file_requires_the_same_python():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == f">={bootstrap.REQUIRED_VERSION}"
    setup_action = (CHECKOUT / "oscluster/commands/init/templates/setup.yml.in").read_text()
    assert re.findall(r'python-version: "(.*)"', setup_action) == [bootstrap.REQUIRED_VERSION]


def test_requirements_txt_matches_uv_lock():
    actual_lines = (CHECKOUT / "requirements.txt").read_text().splitlines()
    arguments = actual_lines[1].removesuffix(" --output-file requirements.txt").split()[2:]
    exported = subprocess.check_output([VENV_BIN / "uv", *arguments], cwd=CHECKOUT, text=True)
    assert actual_lines[2:] == exported.splitlines()[2:], "Run: make lock"
