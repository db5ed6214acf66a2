import pytest

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.sandbox.guests import preflight
from tools import guests


@pytest.fixture
def apt_log(tmp_path, monkeypatch):
    """Return the file to which a fake apt-get appends its arguments."""
    (log := tmp_path / "calls").touch()
    (tmp_path / "apt-get").write_text(f'#!/bin/sh\necho "$@" >> {log}\n')
    (tmp_path / "apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(preflight, "diagnose_host", list)
    monkeypatch.setattr(preflight, "list_missing_packages", lambda: ["mmdebstrap"])
    return log


def test_only_missing_packages_are_installed(apt_log, monkeypatch):
    guests.install_system_packages()
    monkeypatch.setattr(preflight, "list_missing_packages", list)
    guests.install_system_packages()
    assert apt_log.read_text().splitlines() == ["-qq update", "-qq install --no-install-recommends mmdebstrap"]


def test_nothing_is_installed_on_unsupported_host(apt_log, monkeypatch):
    monkeypatch.setattr(preflight, "diagnose_host", lambda: [Diagnostic("Guests require root.")])
    with pytest.raises(OsclusterError, match="root"):
        guests.install_system_packages()
    assert apt_log.read_text() == ""
