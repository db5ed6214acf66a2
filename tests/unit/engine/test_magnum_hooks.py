"""The Magnum hooks, with responses that the sandbox cannot produce on demand."""

import asyncio
from types import SimpleNamespace

import pulumi
import pytest

from oscluster.engine.magnum_hooks import MagnumHooks
from oscluster.errors import OsclusterError
from tests.support.stacks import plan_new_stack

CLUSTER_ID = "051be9bd-3291-4fae-8d9f-335ca5ec84e0"
POLL_ERROR = f"Error waiting for openstack_containerinfra_cluster_v1 {CLUSTER_ID} to become ready: "
MISSING_GROUPS_ERROR = POLL_ERROR + "[GET url], but got 400 instead: Invalid input for field/attribute master_count."


@pytest.fixture
def create_hooks(monkeypatch):
    """Return a factory for the hooks of a cluster that has `status`. The cloud accepts no write request."""
    for name in ("ErrorHook", "ResourceHook"):
        monkeypatch.setattr(pulumi, name, lambda _, callback: callback)
    monkeypatch.setattr(pulumi.log, "error", lambda _: None)
    plan = plan_new_stack("magnum: {clusters: {apps: {template: k8s, flavor: small, node_count: 2}}}")

    def create(status):
        cloud = SimpleNamespace(get=lambda *_: {"name": "lab-apps", "status": status}, list=lambda *_: [])
        return MagnumHooks(plan, cloud)

    return create


@pytest.mark.parametrize(
    ("error", "status", "expected"),
    [
        (MISSING_GROUPS_ERROR, "CREATE_COMPLETE", True),
        (MISSING_GROUPS_ERROR, "CREATE_FAILED", False),
        (POLL_ERROR + "context deadline exceeded", "CREATE_COMPLETE", False),
    ],
)
def test_create_is_retried_only_after_an_early_poll_and_a_completed_create(create_hooks, error, status, expected):
    failure = SimpleNamespace(name="lab-apps", failed_operation="create", errors=[error], new_inputs={})
    assert asyncio.run(create_hooks(status)._wait_hook(failure)) is expected


def test_resize_that_magnum_would_discard_is_not_sent(create_hooks):
    update = SimpleNamespace(name="lab-apps", id=CLUSTER_ID, old_outputs={"nodeCount": 1})
    with pytest.raises(OsclusterError, match="cannot resize lab-apps, which is in CREATE_FAILED"):
        asyncio.run(create_hooks("CREATE_FAILED")._resize_hook(update))
