"""Build `LiveCluster` objects on a fake cloud, for the tests of `status` and `roll`."""

from oscluster.operations.nodes.live_cluster import LiveCluster
from tests.support.cloud import FakeCloud

NEW_IMAGE = "defaults: {image: debian}"


def make_cloud(*edits):
    return FakeCloud(*edits or [""])


def make_live_cluster(cloud, *edits):
    return LiveCluster(cloud.plan(*edits))


def set_checkpoint(cloud, node, *tags):
    (port,) = cloud.record.nodes[node].ports.values()
    cloud.get_attributes("port", port.id)["tags"] = [f"oscluster:roll:{tag}" for tag in tags]
