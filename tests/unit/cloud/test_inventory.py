from types import SimpleNamespace

import pytest

from oscluster.cloud.client import ForbiddenError
from oscluster.cloud.inventory import fetch_inventory
from oscluster.cloud.listings import LISTERS
from oscluster.errors import OsclusterError
from oscluster.plan.inventory import Quota, ResourceKind


def make_cloud(**methods):
    return SimpleNamespace(project_id="p", region="one", services=frozenset(), **methods)


def deny_request(service, path, *_, **__):
    raise ForbiddenError(f"{service} {path}")


def test_every_kind_has_a_lister():
    assert LISTERS.keys() == set(ResourceKind)


def test_unknown_kind_is_an_error():
    with pytest.raises(KeyError, match="floating ip"):
        fetch_inventory(make_cloud(), {"floating ip": ()})


def test_forbidden_kind_is_skipped_unless_required():
    cloud = make_cloud(list=deny_request)
    assert fetch_inventory(cloud, {ResourceKind.VOLUME_TYPE: ()}).skipped == ("volume types",)
    with pytest.raises(OsclusterError, match="cannot list ports"):
        fetch_inventory(cloud, {ResourceKind.PORT: ()})


def test_only_the_service_of_a_requested_quota_is_queried():
    limits = {"maxTotalCores": 8, "totalCoresUsed": 2, "maxTotalInstances": -1}
    responses = {("compute", "limits"): {"limits": {"absolute": limits}}}
    cloud = make_cloud(get=lambda *request: responses[request])
    assert fetch_inventory(cloud, {}, ["cores"]).quotas == {"cores": Quota(8, 2)}
