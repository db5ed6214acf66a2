import json
import os

import pytest

from oscluster.errors import OsclusterError
from oscluster.stack.lock import list_lock_owners
from oscluster.stack.pulumi_cli import PulumiCli

PULUMI_STUB = """#!/bin/sh
echo "$*" >> calls.log
case "$1" in
  whoami) echo '{"url": "https://pulumi.invalid/ann"}' ;;
  *) cat stack.json ;;
esac
"""
OPERATION = {"kind": "update", "author": "bob", "started": "2027-01-01T00:00:00.000Z"}


@pytest.fixture
def cloud_backend_cli(tmp_path, monkeypatch):
    (tmp_path / "pulumi").write_text(PULUMI_STUB)
    (tmp_path / "pulumi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return PulumiCli("lab", tmp_path)


@pytest.mark.parametrize(
    ("stack_json", "expected_owners"),
    [({}, []), ({"currentOperation": OPERATION}, ["bob on Pulumi Cloud (since 2027-01-01T00:00:00.000Z)"])],
)
def test_pulumi_cloud_lock_owner_is_active_update(cloud_backend_cli, tmp_path, stack_json, expected_owners):
    (tmp_path / "stack.json").write_text(json.dumps(stack_json))
    assert list(map(str, list_lock_owners(cloud_backend_cli))) == expected_owners
    assert "rename" not in (tmp_path / "calls.log").read_text()


def test_failed_pulumi_cloud_query_does_not_count_as_unlocked(cloud_backend_cli):
    with pytest.raises(OsclusterError, match="`pulumi stack --output json` failed"):
        list_lock_owners(cloud_backend_cli)
