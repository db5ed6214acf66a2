from dataclasses import replace
from types import SimpleNamespace

import pytest

from oscluster.errors import OsclusterError
from oscluster.operations.nodes.checkpoints import RollCheckpoint
from tests.support.live_clusters import make_cloud, make_live_cluster, set_checkpoint


@pytest.fixture
def neutron():
    requests = []
    return SimpleNamespace(requests=requests, request=lambda method, service, path: requests.append((method, path)))


def test_new_checkpoint_is_written_before_previous_is_deleted(neutron):
    cloud = make_cloud()
    set_checkpoint(cloud, "workers-0", "started:old")
    checkpoints = make_live_cluster(cloud).checkpoints
    tag_path = f"ports/{cloud.record.nodes['workers-0'].ports['main'].id}/tags/oscluster:roll"
    checkpoints.write_checkpoint(neutron, "workers-0", RollCheckpoint("built", "new"))
    assert neutron.requests == [("PUT", f"{tag_path}:built:new"), ("DELETE", f"{tag_path}:started:old")]
    assert checkpoints.unfinished == {"workers-0": RollCheckpoint("built", "new")}


def test_missing_port_error_suggests_replace_line(neutron):
    cloud = make_cloud()
    nodes = cloud.record.nodes
    cloud.delete("port", nodes["workers-0"].ports["main"].id)
    cloud.record = replace(cloud.record, nodes=nodes | {"workers-0": replace(nodes["workers-0"], ports={})})
    cluster = make_live_cluster(cloud)
    assert cluster.plan.diagnostics == ()
    with pytest.raises(OsclusterError, match=r"(?s)no port for workers-0 on network main.*`replace` line"):
        cluster.checkpoints.write_checkpoint(
            neutron, "workers-0", RollCheckpoint("started", cloud.get_server_id("workers-0"))
        )


def test_deleting_checkpoint_of_removed_node_sends_no_request(neutron):
    make_live_cluster(make_cloud(), "pools: {workers: {count: 2}}").checkpoints.write_checkpoint(
        neutron, "workers-2", None
    )
    assert neutron.requests == []
