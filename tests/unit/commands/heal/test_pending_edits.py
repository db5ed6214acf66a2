import pytest

from oscluster.commands.heal.pending_edits import check_no_pending_edits
from oscluster.errors import OsclusterError
from oscluster.review.sections.steps import Step
from tests.support.live_clusters import make_cloud, make_live_cluster

RECOVERY_STEPS = [Step("create", "Instance", "lab-workers-1"), Step("create", "VolumeAttach", "lab-workers-1.data")]


@pytest.mark.parametrize(
    "step", [Step("create", "SecGroupRule", "lab.nodes"), Step("update", "Port", "lab-workers-10")]
)
def test_only_the_steps_of_failed_nodes_are_allowed(step):
    cloud = make_cloud("pools: {workers: {count: 11}}")
    cloud.set_status("workers-1", "ERROR")
    cluster = make_live_cluster(cloud)
    check_no_pending_edits(cluster, RECOVERY_STEPS)
    with pytest.raises(OsclusterError, match=f"not deployed\\s+{step}\\s+Run `pulumi up`"):
        check_no_pending_edits(cluster, [*RECOVERY_STEPS, step])
