import pytest

from oscluster.commands.accept import check_settings
from oscluster.errors import OsclusterError
from oscluster.plan.resources.acceptance import ACCEPTED_KEY, compute_setting_digest
from tests.support.cloud import FakeCloud
from tests.support.stack_files import edit_workers
from tests.support.stacks import make_public_key


def accept_setting(cloud, node, setting):
    digest = compute_setting_digest(cloud.plan().nodes[node].server, setting)
    cloud.set_status(node, "ACTIVE", metadata={ACCEPTED_KEY: f"{setting}={digest}"})


@pytest.mark.parametrize(
    ("setting", "accepted_edit", "later_edit"),
    [
        ("user_data", edit_workers(user_data="a"), edit_workers(user_data="b")),
        ("hostname", edit_workers(hostname="a%index%"), edit_workers(hostname="b%index%")),
        ("scheduler_hints", *(edit_workers(scheduler_hints={"rack": rack}) for rack in "ab")),
        ("root_volume", *(edit_workers(root_volume={"size_gb": size}) for size in (20, 30))),
        ("key", *({"ssh": {"more_keys": {"ann": make_public_key(fill)}}} for fill in "ab")),
    ],
)
def test_acceptance_holds_for_one_server_and_one_value(setting, accepted_edit, later_edit):
    cloud = FakeCloud({})
    original_file = cloud.file
    cloud.up(accepted_edit)
    accept_setting(cloud, "workers-0", setting)
    stale_nodes = cloud.plan().stale_nodes
    assert "workers-0" not in stale_nodes and stale_nodes["workers-1"] == (setting,)
    assert cloud.plan(later_edit).stale_nodes["workers-0"] == (setting,)
    cloud.file = original_file
    assert cloud.plan().stale_nodes == {}


def test_metadata_cannot_hide_an_observed_setting():
    cloud = FakeCloud({})
    cloud.set_status("workers-0", "ACTIVE", metadata={ACCEPTED_KEY: "flavor=abc123 == malformed"})
    assert cloud.plan(edit_workers(flavor="large")).stale_nodes["workers-0"] == ("flavor",)


@pytest.mark.parametrize(("setting", "expected"), [("image", "actual value"), ("userdata", "Did you mean `user_data`")])
def test_observed_or_unknown_setting_is_rejected(setting, expected):
    with pytest.raises(OsclusterError, match=expected):
        check_settings([setting])
