"""An in-place resize keeps the root disk of a booted guest."""

import pytest


@pytest.mark.soak
def test_resize_keeps_files_of_root_disk(create_harness):
    harness = create_harness()
    ready = 'ssh -F "$OSCLUSTER_SSH_CONFIG" "$OSCLUSTER_HOSTNAME" test -e /var/lib/marker'
    roll = {"in_place": "flavor", "ready": ready, "timeout": 120}
    harness.write_file({"pools": {"workers": {"count": 1, "floating_ip": True, "roll": roll}}})
    harness.up()
    harness.wait_for_boot("workers-0")
    harness.run_on_node("workers-0", "echo kept > /var/lib/marker; touch /run/marker")
    snapshot = harness.get_server_snapshots()["workers-0"]
    harness.edit_file({"pools": {"workers": {"flavor": "m1.medium"}}})
    harness.run_oscluster("roll", harness.stack)
    assert harness.get_server_snapshots()["workers-0"] == snapshot | {"flavor": "m1.medium"}
    # /run is in memory, so its file is gone only if the guest has restarted.
    assert harness.run_on_node("workers-0", "test ! -e /run/marker && cat /var/lib/marker").stdout == "kept\n"
