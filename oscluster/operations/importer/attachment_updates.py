"""Give adopted volumes the lifetime that the stack file specifies: only a root volume is deleted with its server."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from oscluster.cloud.orphans import OrphanFinder
from oscluster.plan.drift.model import ApiRequest
from oscluster.state.record import StackRecord


class AttachmentUpdate(NamedTuple):
    is_root: bool
    request: ApiRequest


def list_attachment_updates(
    record: StackRecord, finder: OrphanFinder, owned_ids: Collection[str]
) -> Iterator[AttachmentUpdate]:
    """Yield the updates of `delete_on_termination`. A volume outside `record` and `owned_ids` needs none."""
    servers = finder.list_resources("Instance")
    for node in record.nodes.values():
        assert node.server
        server, data_ids = servers[node.server.id], {volume.id for volume in node.volumes.values()}
        attachments = server["os-extended-volumes:volumes_attached"]
        other_ids = [each["id"] for each in attachments if each["id"] in owned_ids and each["id"] not in data_ids]
        # A member cannot see a server's root device, so with an image the root volume is not certain.
        root_ids = other_ids if not server["image"] and len(other_ids) == 1 else []
        for attachment in attachments:
            volume_id, is_root = attachment["id"], attachment["id"] in root_ids
            if (is_root or volume_id in data_ids) and attachment["delete_on_termination"] != is_root:
                body = {"volumeAttachment": {"volumeId": volume_id, "delete_on_termination": is_root}}
                path = f"servers/{server['id']}/os-volume_attachments/{volume_id}"
                yield AttachmentUpdate(is_root, ApiRequest("PUT", "compute", path, body))
