"""The actions of a random sequence. Each takes a `SoakRunner`."""

import json
import re
import shlex
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from oscluster.sandbox import RequestFault
from tests.e2e.harness import wait_until
from tests.e2e.soak import stack_file
from tests.e2e.soak.cloud import CloudSnapshot
from tests.e2e.soak.edits import PROJECT_IMAGE
from tests.e2e.soak.manual_changes import MANUAL_CHANGES
from tests.e2e.soak.stack_file import get_pool_name

_STEP_STARTED = re.compile(r"openstack:\S+ \S+ (creating|deleting|updating)")


def apply_accepted_edit(soak):
    soak.apply_file(*soak.generator.generate_accepted_edits())


def apply_rejected_edit(soak):
    soak.apply_file(*soak.generator.generate_rejected_edits())


def replace_failed_nodes(soak):
    """Add the `replace` entry that a failed run suggests, for each failed node."""
    file, failed = stack_file.copy_file(soak.cluster.file), _select_nodes(soak, "error", "gone")
    if not failed:
        raise NotApplicableError
    for name in failed:
        file["nodes"].setdefault(name, {})["replace"] = soak.cluster.nodes[name].server[:8]
    soak.apply_file(["replace"], file)


def refresh(soak):
    with soak.assert_no_writes():
        soak.refresh()
    soak.expects_empty_preview &= not _select_nodes(soak, "gone")
    soak.cluster.refresh()
    soak.check_cloud_unchanged()
    if soak.expects_empty_preview:
        soak.check_empty_preview()


def stop_or_start_manually(soak):
    name = choose_node(soak, _select_nodes(soak, "stopped") * 5 + _select_nodes(soak, "up"))
    node = soak.cluster.nodes[name]
    action, status, node.health = ("stop", "SHUTOFF", "stopped") if node.health == "up" else ("start", "ACTIVE", "up")
    soak.cloud.compute.post(f"/servers/{node.server}/action", json={f"os-{action}": None}).raise_for_status()
    wait_until(lambda: soak.cloud.compute.get(f"/servers/{node.server}").json()["server"]["status"] == status)
    soak.add_step_note(f"{action} {name}")
    soak.snapshot = CloudSnapshot(soak)
    soak.check_cloud()


def delete_server_manually(soak):
    delete_server(soak, choose_node(soak, _select_nodes(soak, "up", "stopped", "error")))
    soak.random.choice([apply_accepted_edit, apply_accepted_edit, refresh])(soak)


def delete_server(soak, name):
    node = soak.cluster.nodes[name]
    soak.cloud.compute.delete(f"/servers/{node.server}").raise_for_status()
    wait_until(lambda: soak.cloud.compute.get(f"/servers/{node.server}").status_code == 404)
    node.health, soak.expects_empty_preview, soak.snapshot = "gone", False, CloudSnapshot(soak)
    soak.add_step_note(name)


def change_cloud_manually(soak):
    """Assert that `drift` reports a few manual changes, and that `up` or `drift --fix` reverts them."""
    if not soak.expects_empty_preview or _select_nodes(soak, "error", "gone", "dropped"):
        raise NotApplicableError
    soak.run_oscluster("drift", soak.stack)
    change_count = 0
    for change in soak.random.sample(MANUAL_CHANGES, 3):
        with suppress(IndexError):
            change(soak)
            soak.add_step_note(change.__name__)
            change_count += 1
    if not change_count:
        raise NotApplicableError
    result = soak.run_oscluster("drift", soak.stack, "--format", "json", expect_success=False)
    assert result.returncode == 3 and len(json.loads(result.stdout)["drift"]) >= change_count, result.text
    if soak.random.random() < 0.5 or soak.run_up().returncode:
        soak.run_oscluster("drift", soak.stack, "--fix", "--yes")
    soak.run_oscluster("drift", soak.stack)
    soak.check_cloud_unchanged()
    soak.check_empty_preview()


def retire_or_publish_image(soak):
    if soak.cluster.images[PROJECT_IMAGE] and not _select_nodes(soak, "gone", "dropped") and soak.random.random() < 0.5:
        soak.retire_image()
        soak.add_step_note("retired")
        apply_accepted_edit(soak)
        soak.publish_image()
    else:
        soak.publish_image()
        apply_accepted_edit(soak)


def inject_boot_failure(soak):
    def first_attempt(prediction):
        name = soak.random.choice(sorted(prediction.created))
        soak.add_step_note(f"{name} fails")
        with _override_sandbox_settings(soak, fail_boot=[f"*-{name}"]):
            result = soak.run_up()
        assert result.returncode and "is in ERROR" in result.text, (
            f"guarantee 4: {name} failed without an error\n{result.text}"
        )
        soak.cluster.nodes[name].health, soak.cluster.nodes[name].attached_volumes = "error", set()
        prediction.failed.add(name)

    soak.apply_file(*_generate_creating_edit(soak), first_attempt)


def inject_api_errors(soak):
    def first_attempt(prediction):
        status = soak.random.choice([429, 503])
        rules = [
            RequestFault(method, "*", status, times=2, every=soak.random.randint(1, max_interval), service=service)
            for service in soak.random.sample(["nova", "neutron", "cinder"], 2)
            for method, max_interval in (("GET", 12), ("POST", 2), ("PUT", 2), ("DELETE", 2))
        ]
        with _override_sandbox_settings(soak, fail_requests=rules):
            result = soak.run_up()
        soak.add_step_note(f"{status} ended in {result.returncode}")
        for command in dict.fromkeys(re.findall(r"pulumi refresh --stack .*'", result.text)):
            soak.run(*shlex.split(command), "--non-interactive")
        if "oscluster repair" in result.text:
            _repair_state(soak)
        return None if result.returncode else result

    soak.apply_file(*_generate_creating_edit(soak), first_attempt)


def kill_update(soak):
    def first_attempt(prediction):
        step_count, delay_seconds = soak.random.randint(1, 2 + 2 * len(prediction.created)), soak.random.uniform(0, 2)
        log = soak.directory / "killed.log"
        soak.counts["command: pulumi"] += 1
        with _override_sandbox_settings(soak, boot_seconds=2), soak.run_up_then_kill() as process:
            wait_until(
                lambda: process.poll() is not None or len(_STEP_STARTED.findall(log.read_text())) >= step_count, 900
            )
            time.sleep(delay_seconds if process.poll() is None else 0)
        soak.add_step_note(
            f"killed {delay_seconds:.1f} s after its step {step_count}"
            if process.returncode < 0
            else "ended before the kill"
        )
        soak.counts["runs killed"] += process.returncode < 0
        wait_until(lambda: _is_cloud_idle(soak))
        _repair_state(soak)

    soak.apply_file(*_generate_creating_edit(soak), first_attempt)


def run_concurrent_updates(soak):
    def first_attempt(prediction):
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(lambda _: soak.run_up(), range(2)))
        return next((run for run in runs if "is currently locked" not in run.text), None)

    soak.apply_file(*_generate_creating_edit(soak), first_attempt)


def switch_user(soak):
    (soak.user,) = set(soak.project.clouds) - {soak.user}
    soak.use_credentials(soak.user)
    soak.expects_empty_preview = False
    if soak.random.random() < 0.5:
        soak.add_step_note("refreshes first")
        refresh(soak)
    soak.apply_file(*_generate_creating_edit(soak))


def switch_project(soak):
    other = soak.sandbox.add_project(f"t-{uuid.uuid4().hex[:8]}")
    soak.use_credentials(other.cloud)
    with soak.assert_no_writes():
        text = soak.up(expect_success=False)
    soak.use_credentials(soak.user)
    assert "this stack is deployed in the project" in text, text
    assert all(request.method == "GET" or request.service == "keystone" for request in soak.sandbox.requests(other))
    soak.check_cloud_unchanged()


def roll(soak):
    cluster = soak.cluster
    prediction = cluster.predict(cluster.file)
    name = choose_node(soak, sorted(prediction.stale) if soak.expects_empty_preview and not prediction.failed else [])
    command = ("roll", soak.stack, name)
    others = [
        other
        for other in _select_nodes(soak, "stopped")
        if other != name and get_pool_name(other) == get_pool_name(name)
    ]
    if others or cluster.predict(cluster.file, [name]).errors:
        soak.add_step_note(f"{name} must not be replaced")
        with soak.assert_no_writes():
            soak.run_oscluster(*command, expect_success=False)
        soak.check_cloud_unchanged()
    else:
        soak.apply_file([], cluster.file, lambda prediction: soak.run_oscluster(*command), [name])


def replace_by_urn(soak):
    cluster = soak.cluster
    name = choose_node(soak, _select_nodes(soak, "up", "stopped", "error"))
    if cluster.predict(cluster.file, [name]).errors:
        raise NotApplicableError
    urn = next(item["urn"] for item in soak.read_state_resources() if item.get("id") == cluster.nodes[name].server)

    def first_attempt(prediction):
        result = soak.run_up("--replace", urn)
        assert bool(result.returncode) == bool(prediction.failed), result.text

    soak.apply_file([], cluster.file, first_attempt, [name])


def destroy(soak):
    if soak.cluster.file.get("protect"):
        with soak.assert_no_writes():
            soak.destroy(expect_success=False)
        soak.check_cloud_unchanged()
    else:
        soak.destroy()
        # Nova shows a key pair only to its user, so another user's key pair outlives the stack.
        wait_until(
            lambda: not [kind for kind in soak.list_all_resources().values() if not kind.startswith("keypairs")], 30
        )


WEIGHTED_ACTIONS = [
    *[change_cloud_manually] * 3,
    *[apply_accepted_edit] * 6,
    *[apply_rejected_edit] * 8,
    *[refresh, stop_or_start_manually, replace_failed_nodes, kill_update, roll, inject_api_errors] * 2,
    *[
        delete_server_manually,
        retire_or_publish_image,
        inject_boot_failure,
        run_concurrent_updates,
        switch_user,
        switch_project,
        replace_by_urn,
    ],
]


def run_action(soak, action):
    try:
        with soak.record_step(action.__name__):
            action(soak)
    except NotApplicableError:
        soak.steps.pop()


class NotApplicableError(Exception):
    """The action has no target in the current cluster, and has changed nothing."""


def _select_nodes(soak, *healths):
    return [name for name, node in soak.cluster.nodes.items() if node.health in healths]


def choose_node(soak, names):
    if not names:
        raise NotApplicableError
    return soak.random.choice(names)


def _generate_creating_edit(soak):
    """Return an edit that creates a server, and that `up` can resume after any interruption.

    A partially created master counts as not running, so the quorum check may reject the removal of another.
    """

    def predicate(file, prediction):
        roles = [(name, node.role) for name, node in soak.cluster.nodes.items()]
        roles += [(name, entry["role"]) for name, entry in stack_file.resolve_nodes(file).items()]
        quorum_nodes = {name for name, role in roles if role in ("master", "etcd")}
        stopping = quorum_nodes & (prediction.removed | prediction.replaced)
        return prediction.created and not (stopping and len(stopping | (quorum_nodes & prediction.added)) > 1)

    return soak.generator.generate_accepted_edits(predicate)


def _repair_state(soak):
    soak.run_oscluster("repair", soak.stack, "--yes")


def _is_cloud_idle(soak):
    """Return whether Nova and Cinder have completed the requests of a killed run."""
    is_busy = any(server["OS-EXT-STS:task_state"] or server["status"] == "BUILD" for server in soak.list_servers())
    return not is_busy and all(
        volume["status"] in ("available", "in-use", "reserved") for volume in soak.list_volumes()
    )


@contextmanager
def _override_sandbox_settings(soak, **settings):
    soak.sandbox.set(soak.project, **settings)
    try:
        yield
    finally:
        soak.sandbox.set(soak.project, reset=True)
