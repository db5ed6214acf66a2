import json

import pytest

from oscluster.sandbox import Sandbox


@pytest.fixture
def stopped_sandbox(tmp_path, monkeypatch):
    """Return a sandbox with the projects `one` and `two`, in the state after `down`."""
    root = tmp_path / "it's a box"
    for directory in ("counters", "log", "run"):
        (root / directory).mkdir(parents=True)
    (root / ".start.lock").touch()
    files = {
        "ports.json": {"keystone": 1},
        "settings.json": {},
        "clouds.yaml": {"clouds": {"sandbox": {}, "sandbox-admin": {}}},
        "projects.json": {name: {"id": f"id-{name}", "clouds": [name], "quotas": {}} for name in ("one", "two")},
    }
    for name, content in files.items():
        (root / name).write_text(json.dumps(content))
    monkeypatch.setenv("OSCLUSTER_SANDBOX", str(root))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return Sandbox()
