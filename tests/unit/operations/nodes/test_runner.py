from types import SimpleNamespace

import pytest

from oscluster.errors import OsclusterError
from oscluster.operations.nodes.engine_run import EngineRun
from oscluster.operations.nodes.runner import RollReplaceAction
from oscluster.operations.nodes.tasks import NodeTask
from tests.support.live_clusters import make_cloud, make_live_cluster


@pytest.mark.parametrize(("old_status", "new_status"), [("ERROR", "ACTIVE"), ("ACTIVE", "SHUTOFF")])
def test_failed_node_is_not_replaced_if_it_was_repaired_or_stopped_meanwhile(old_status, new_status):
    cloud = make_cloud()
    cloud.set_status("masters-0", old_status)
    stack = SimpleNamespace(make_plan=lambda state, client, server_ids: cloud.plan(roll=server_ids))
    snapshot = SimpleNamespace(cluster=make_live_cluster(cloud), recorded_stack=stack, state=None, cloud=None)
    action = RollReplaceAction(snapshot, EngineRun(None, None), [NodeTask("masters-0", checks_peers=False)])
    for status in (old_status, "ERROR"):
        cloud.set_status("masters-0", status)
        action.check_nodes(["masters-0"])
    cloud.set_status("masters-0", new_status)
    with pytest.raises(OsclusterError, match=f"masters-0 has become {new_status}"):
        action.check_nodes(["masters-0"])
