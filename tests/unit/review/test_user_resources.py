import pytest

from oscluster.commands.preview import read_steps
from oscluster.review.review import Level
from oscluster.review.sections.steps import review_steps
from tests.support.stacks import plan_edits_offline

RULE = "openstack:networking/secGroupRule:SecGroupRule"
VOLUME = "openstack:blockstorage/volume:Volume"
SSH_INPUTS = {"direction": "ingress", "protocol": "tcp", "portRangeMin": 22, "portRangeMax": 22}


@pytest.mark.parametrize(
    ("operation", "types", "state", "expected_verdict", "loses_data"),
    [
        ("create", RULE, {"inputs": SSH_INPUTS | {"remoteIpPrefix": "0.0.0.0/0"}}, "CAREFUL: OPEN TO EVERYONE", False),
        ("create", RULE, {"inputs": SSH_INPUTS}, "CAREFUL: OPEN TO EVERYONE", False),
        ("create", RULE, {"inputs": SSH_INPUTS | {"remoteIpPrefix": "[secret]"}}, "CAREFUL: new ingress", False),
        ("create", f"oscluster:index:Firewall${RULE}", {"inputs": SSH_INPUTS}, "CAREFUL: OPEN TO EVERYONE", False),
        ("create", RULE, {"inputs": {"direction": "egress"}}, "Safe", False),
        ("create", "openstack:networking/floatingIp:FloatingIp", {}, "CAREFUL: new ingress", False),
        ("create", VOLUME, {}, "Safe", False),
        ("update", "openstack:loadbalancer/listener:Listener", {}, "CAREFUL: your resources changed", False),
        ("delete", RULE, {}, "CAREFUL: your resources deleted", False),
        ("delete", "aws:route53/record:Record", {}, "CAREFUL: your resources deleted", False),
        ("delete", VOLUME, {}, "CAREFUL: DATA VOLUMES DELETED", True),
        ("replace", f"oscluster:index:Cluster${VOLUME}", {}, "CAREFUL: DATA VOLUMES DELETED", True),
        ("delete", VOLUME, {"retainOnDelete": True}, "Safe", False),
    ],
)
def test_step_of_user_resource_is_reviewed(operation, types, state, expected_verdict, loses_data):
    step = {"op": operation, "urn": f"urn:pulumi:lab::demo::{types}::lab-own"}
    step["newState" if operation == "create" else "oldState"] = {"custom": True, **state}
    steps, user_steps = read_steps({"steps": [step]}, "lab")
    review = review_steps("lab", plan_edits_offline("", ""), steps, user_steps=user_steps)
    assert review.verdict.startswith(expected_verdict)
    assert (review.level <= Level.CAREFUL, review.loses_data) == (True, loses_data)
