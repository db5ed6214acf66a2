from dataclasses import replace

import pytest

from oscluster.plan.drift.model import Correction, CorrectionKind, Drift
from oscluster.plan.inventory import CloudResource, ResourceKind
from oscluster.review.sections.steps import review_steps
from tests.support.stacks import plan_edits_offline


@pytest.mark.parametrize(
    ("correction", "expected_suffix"),
    [(Correction(CorrectionKind.UPDATE), "`pulumi up` corrects it."), (None, "Start it.")],
)
def test_drift_is_careful(correction, expected_suffix):
    identity = {"resource_type": "port", "name": "lab-masters-0.main", "id": "1", "urn": "", "hint": "Start it."}
    drift = Drift(**identity, attribute="admin_state_up", expected=True, actual=False, correction=correction)
    review = review_steps("lab", replace(plan_edits_offline("", ""), drift=(drift,)), [])
    assert review.verdict.startswith("CAREFUL: drift (1 difference)")
    assert review.sections["Drift"][0].text.endswith(f"expected true, actual false. {expected_suffix}")


@pytest.mark.parametrize(
    ("name", "edit", "expected_verdict"),
    [
        ("masters-0", "", "CAREFUL: master nodes not running"),
        ("workers-0", "", "Safe"),
        ("workers-0", "pools: {workers: {metadata: {rack: a}}}", "CAREFUL: edits blocked"),
    ],
)
def test_shelved_node_is_reported(name, edit, expected_verdict):
    plan = plan_edits_offline("", edit)
    node = plan.nodes[name]
    node = replace(
        node,
        existing_server=replace(node.existing_server, id="1"),
        server=replace(node.server, rejects_updates=bool(edit)),
    )
    server = CloudResource("1", name, {"id": "1", "status": "SHELVED"})
    inventory = replace(plan.inventory, listings={ResourceKind.SERVER: (server,)})
    review = review_steps("lab", replace(plan, nodes={**plan.nodes, name: node}, inventory=inventory), [])
    assert review.verdict.startswith(expected_verdict)
    assert review.sections["Not running"][0].text == f"SHELVED: {name}"
