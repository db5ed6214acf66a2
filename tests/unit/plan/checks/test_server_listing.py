"""Nova's list omits the servers of an unreachable cell, so only a 404 for its ID proves that a server is deleted."""

import pytest

from oscluster.cloud.client import NotFoundError
from oscluster.cloud.listings import LISTERS
from oscluster.errors import Diagnostic, OsclusterError

SERVER_ERROR = OsclusterError(Diagnostic("HTTP 500"))


class FakeNova:
    def __init__(self, listed_servers, responses):
        self.listed_servers, self.responses, self.requested_ids = listed_servers, responses, []

    def list(self, *_):
        return self.listed_servers

    def get(self, _service, path):
        self.requested_ids.append(server_id := path.removeprefix("servers/"))
        if isinstance(response := self.responses[server_id], Exception):
            raise response
        return {"server": {"id": server_id, "name": server_id, "status": response}}


def get_statuses(nova, *server_ids):
    return {server.id: server.attributes["status"] for server in LISTERS["server"](nova, server_ids)}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (NotFoundError("server"), {}),
        ("SOFT_DELETED", {"a": "SOFT_DELETED"}),
        ("ACTIVE", {"a": "ACTIVE"}),
        (SERVER_ERROR, {"a": "UNKNOWN"}),
    ],
)
def test_omitted_server_is_confirmed_by_id(response, expected):
    assert get_statuses(FakeNova([], {"a": response}), "a") == expected


def test_listed_servers_and_partial_records_need_no_further_request():
    nova = FakeNova([{"id": "a", "name": "a", "status": "ACTIVE"}, {"id": "b", "status": "UNKNOWN"}], {})
    assert get_statuses(nova, "a", "b") == {"a": "ACTIVE", "b": "UNKNOWN"}
    assert nova.requested_ids == []


def test_unreachable_cell_causes_one_request():
    nova = FakeNova([], dict.fromkeys("abc", SERVER_ERROR))
    assert get_statuses(nova, "a", "b", "c") == dict.fromkeys("abc", "UNKNOWN")
    assert nova.requested_ids == ["a"]
