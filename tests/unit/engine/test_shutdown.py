import json

import pytest

from oscluster.engine.shutdown import list_required_ids
from oscluster.state.adoption import PORT_RETENTION
from tests.support.stacks import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "tests/unit/state/states").glob("*.json")), ids=lambda path: path.stem)
def test_server_is_required_only_by_a_dependent_that_is_not_deleted_with_it(path):
    entries = json.loads(path.read_text())["state"]["deployment"]["resources"]
    servers = [entry for entry in entries if entry["type"].endswith(":Instance")]
    retentions = [
        {"urn": "retention", "type": PORT_RETENTION, "custom": True, "propertyDependencies": {"id": [server["urn"]]}}
        for server in servers[:1]
    ]
    required_ids = list_required_ids([*entries, *retentions])
    assert [server for server in servers if server["id"] in required_ids] == servers[:1]
