from types import SimpleNamespace

import pytest

from oscluster.cloud.client import NotFoundError
from oscluster.cloud.listings import LISTERS
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.inventory import ResourceKind

PORT_ID = "24bb6fb4-f7ee-46ca-8993-2741acc7ed2f"


def list_omitted_port(response):
    def get_port(service, path):
        assert (service, path) == ("network", f"ports/{PORT_ID}")
        if isinstance(response, Exception):
            raise response
        return response

    cloud = SimpleNamespace(project_id="p", list=lambda *_, **__: [], get=get_port)
    return [port.id for port in LISTERS[ResourceKind.PORT](cloud, {PORT_ID})]


def test_only_404_confirms_that_an_omitted_object_is_deleted():
    assert list_omitted_port({"port": {"id": PORT_ID, "name": ""}}) == [PORT_ID]
    assert list_omitted_port(NotFoundError("port")) == []
    with pytest.raises(OsclusterError, match="503"):
        list_omitted_port(OsclusterError(Diagnostic("503")))


def list_image_ids(names, default_images, community_images=()):
    def list_images(*_, visibility=None, **__):
        images = community_images if visibility == "community" else default_images
        return [dict(zip(("id", "name", "status"), image, strict=True)) for image in images]

    return [image.id for image in LISTERS[ResourceKind.IMAGE](SimpleNamespace(list=list_images), names)]


def test_inactive_image_is_listed_only_without_an_active_one_of_its_name():
    images = [("old", "node", "deactivated"), ("new", "node", "active"), ("other", "edge", "deactivated")]
    assert list_image_ids({"node", "edge"}, images) == ["new", "other"]


def test_community_image_is_listed_only_for_a_missing_name():
    community_images = [("same-name", "node", "active"), ("community", "edge", "active")]
    assert list_image_ids({"node", "edge"}, [("own", "node", "active")], community_images) == ["own", "community"]
