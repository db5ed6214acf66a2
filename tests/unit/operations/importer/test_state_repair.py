"""Repair cases that the sandbox cannot reproduce deterministically. The others run on the real engine."""

import os
import socket
import subprocess
from types import SimpleNamespace

import pytest

from oscluster import naming
from oscluster.cli.repair import repair_stack
from oscluster.cloud.client import ForbiddenError, NotFoundError
from oscluster.cloud.orphans import OrphanFinder
from oscluster.errors import Diagnostic, OsclusterError
from oscluster.operations.importer.state_repair import StateRepair
from oscluster.stack.deployed_stack import DeployedStack
from oscluster.stack.lock import LockOwner, check_lock_owners
from tests.support.stacks import make_spec

SPEC = make_spec()
CLUSTER = {"urn": "cluster::lab", "type": naming.CLUSTER, "inputs": {"record": {"found": {}}}}


def make_entry(kind, id_=None, **inputs):
    token = f"openstack:any:{kind}"
    urn = f"{naming.CLUSTER}${token}::x"
    return {"urn": urn, "type": token, "custom": True, "inputs": inputs} | ({"id": id_} if id_ else {})


def repair_state(entries, operations, **lists):
    pending = [{"type": kind, "resource": resource} for kind, resource in operations]
    state = {"deployment": {"resources": [CLUSTER, *entries], "pending_operations": pending}}

    def list_objects(service, path, key, **_):
        if isinstance(response := lists.get(key, []), Exception):
            raise response
        return response

    cloud = SimpleNamespace(project_id="p", list=list_objects)
    return StateRepair(state, OrphanFinder(cloud, "s1", [each["id"] for each in entries]), SPEC)


def make_server(id_, stack="s1", **attributes):
    return {"id": id_, "name": "x", "metadata": {"oscluster:stack": stack}} | attributes


@pytest.mark.parametrize(
    ("pending", "lists"),
    [
        (make_entry("Instance", name="x"), {}),
        (make_entry("Instance", name="x"), {"loadbalancers": ForbiddenError("load balancers")}),
        (make_entry("Members", poolId="gone"), {"members": NotFoundError("pool")}),
        (make_entry("Instance", name="x"), {"servers": [make_server("a", stack="another")]}),
        (make_entry("Network", name="x"), {"networks": [{"id": "a", "name": "x", "description": ""}]}),
        (make_entry("ServerGroup", name="x"), {"server_groups": [{"id": "a", "name": "x", "members": ["foreign"]}]}),
    ],
)
def test_pending_create_is_not_matched_to_foreign_resource_with_same_name(pending, lists):
    result = repair_state([], [("creating", pending)], **lists)
    assert result.state["deployment"] == {"resources": [CLUSTER]}
    assert result.change_descriptions[0].endswith("was never created")


@pytest.mark.parametrize("token", ["openstack:dns:Zone", "openstack:any:Instance", "aws:ecs:Cluster"])
def test_pending_create_of_user_resource_is_dropped_with_warning(token):
    result = repair_state([], [("creating", {"urn": f"{token}::api", "type": token, "custom": True})])
    assert result.state["deployment"] == {"resources": [CLUSTER]}
    assert result.change_descriptions == [
        f"Drop the pending create of the {token} api, which may exist: oscluster did not declare it"
    ]


@pytest.mark.parametrize(("kind", "key"), [("Instance", "servers"), ("LoadBalancer", "loadbalancers")])
def test_pending_create_is_not_dropped_when_listing_is_forbidden(kind, key):
    with pytest.raises(OsclusterError, match=f"access to {key} is denied"):
        repair_state([], [("creating", make_entry(kind, name="x"))], **{key: ForbiddenError(key)})


def make_magnum_cluster(template_id, project_id="p"):
    return {"uuid": "c1", "name": "x", "cluster_template_id": template_id, "project_id": project_id}


def test_magnum_cluster_on_managed_template_is_imported():
    pending = make_entry("Cluster", name="x", clusterTemplateId="t1")
    result = repair_state(
        [make_entry("ClusterTemplate", "t1")], [("creating", pending)], clusters=[make_magnum_cluster("t1")]
    )
    assert ([resource.id for resource in result.unread_resources], result.unresolved_diagnostics) == (["c1"], [])


@pytest.mark.parametrize("cluster", [make_magnum_cluster("t2"), make_magnum_cluster("t1", project_id="other")])
def test_magnum_cluster_of_another_template_or_project_is_not_imported(cluster):
    pending = make_entry("Cluster", name="x", clusterTemplateId="t1")
    result = repair_state([make_entry("ClusterTemplate", "t1")], [("creating", pending)], clusters=[cluster])
    assert (result.unread_resources, result.unresolved_diagnostics) == ([], [])


def test_magnum_cluster_on_shared_template_is_reported_and_not_imported():
    pending = make_entry("Cluster", name="x", clusterTemplateId="shared")
    result = repair_state([], [("creating", pending)], clusters=[make_magnum_cluster("shared")])
    assert result.state["deployment"] == {"resources": [CLUSTER]}
    (diagnostic,) = result.unresolved_diagnostics
    assert "openstack coe cluster delete c1" in diagnostic.hint


@pytest.mark.parametrize(("clusters", "expected_ids"), [([], ["t1"]), ([make_magnum_cluster("t1")], [])])
def test_magnum_template_is_imported_only_if_no_foreign_cluster_uses_it(clusters, expected_ids):
    operations = [("creating", make_entry("ClusterTemplate", name="x"))]
    result = repair_state([], operations, clustertemplates=[{"uuid": "t1", "name": "x"}], clusters=clusters)
    assert [resource.id for resource in result.unread_resources] == expected_ids


def test_instance_of_another_provider_is_unchanged():
    foreign = make_entry("Instance", "i-1") | {"type": "aws:ec2:Instance"}
    assert repair_state([foreign], [("deleting", foreign)]).entries == [CLUSTER, foreign]


def test_duplicate_server_is_reported_and_not_imported():
    result = repair_state(
        [], [("creating", make_entry("Instance", name="x"))], servers=[make_server("a"), make_server("b")]
    )
    assert [each.id for each in result.unread_resources] == ["a"]
    assert [diagnostic.hint for diagnostic in result.unresolved_diagnostics] == [
        "If it is unused, run: openstack server delete b"
    ]


@pytest.mark.parametrize(
    ("servers", "is_deleted"),
    [([], True), ([make_server("a", **{"OS-EXT-STS:task_state": "deleting"})], True), ([make_server("a")], False)],
)
def test_server_is_recorded_as_deleted_only_if_nova_accepted_the_delete(servers, is_deleted):
    old = make_entry("Instance", "a")
    assert (
        repair_state([old], [("deleting", old)], servers=servers).entries[1].get("pendingReplacement", False)
        == is_deleted
    )


def test_replacement_server_is_ordered_before_its_dependents():
    old = make_entry("Instance", "old") | {"pendingReplacement": True}
    dependent = make_entry("Other", "d") | {"dependencies": [old["urn"]]}
    result = repair_state(
        [old, dependent], [("creating", make_entry("Instance", name="x"))], servers=[make_server("new")]
    )
    assert [each["id"] for each in result.entries if "id" in each] == ["new", "d"]


def test_local_lock_is_rejected_only_while_its_process_runs():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        owner = LockOwner("me", socket.gethostname(), process.pid, "now")
        with pytest.raises(OsclusterError, match="still running"):
            check_lock_owners([owner])
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        check_lock_owners([owner])


def patch_deployed_stack(monkeypatch, run, state, spec=SPEC):
    cli = SimpleNamespace(stack="lab", run=run, export_state=lambda: state, get_backend_url=lambda: "file:///state")
    cloud = SimpleNamespace(project_id="p", region="", list=lambda *_, **__: [])
    monkeypatch.setattr(DeployedStack, "load", lambda _: SimpleNamespace(cli=cli, spec=spec, connect=lambda: cloud))


def test_changed_cluster_name_is_rejected(monkeypatch):
    record_input = {"format": 1, "name": "lab", "id": "s1", "project": "p", "region": "", "found": {}}
    state = {"deployment": {"resources": [CLUSTER | {"inputs": {"record": record_input}}]}}
    patch_deployed_stack(monkeypatch, lambda *_: "", state, make_spec("name: other"))
    with pytest.raises(OsclusterError, match=r"(?s)lab\.yaml:1: name: .*Write `name: lab`"):
        repair_stack("lab", yes=True)


def test_remote_lock_is_cleared_only_with_unlock(monkeypatch):
    subcommands = []

    def run(*arguments):
        subcommands.append(arguments[0])
        if "rename" in arguments:
            raise OsclusterError(
                Diagnostic("locked", "x.json: created by ci@far.invalid (pid 1) at 2027-01-01T00:00:00Z")
            )

    patch_deployed_stack(monkeypatch, run, {"deployment": {}})
    with pytest.raises(OsclusterError, match=r"(?s)ci@far\.invalid.*--unlock"):
        repair_stack("lab", yes=True)
    assert "cancel" not in subcommands
    repair_stack("lab", yes=True, unlock=True)
    assert "cancel" in subcommands
