"""The actions that run `stop`, `start`, `heal`, `accept`, `cleanup`, a pool's rename, a resize or a surge roll."""

import json
from contextlib import contextmanager

import yaml

from tests.e2e.soak import stack_file
from tests.e2e.soak.actions import NotApplicableError, choose_node, delete_server
from tests.e2e.soak.cloud import CloudSnapshot
from tests.e2e.soak.stack_file import get_pool_name
from tests.support.edits import merge_edits


class AcceptedValue:
    """A boot setting that equals both the value at the server's creation and the last accepted one."""

    def __init__(self, current, accepted):
        self.original = current.original if isinstance(current, AcceptedValue) else current
        self.accepted = accepted

    def __eq__(self, value):
        return value in (self.original, self.accepted)

    __hash__ = None


def stop_and_start(soak):
    _require_healthy_cluster(soak)
    option, status = soak.random.choice([((), "SHUTOFF"), (("--shelve",), "SHELVED")])
    soak.add_step_note(status)
    soak.run_oscluster("stop", soak.stack, "--yes", *option)
    assert {server["status"].removesuffix("_OFFLOADED") for server in soak.list_servers()} == {status}
    soak.run_oscluster("drift", soak.stack)
    soak.check_empty_preview()
    soak.run_oscluster("start", soak.stack, "--yes")
    soak.check_cloud_unchanged()


def heal_deleted_server(soak):
    _require_healthy_cluster(soak)
    cluster = soak.cluster
    name = choose_node(soak, [name for name, node in cluster.nodes.items() if node.role in ("worker", "other")])
    if cluster.predict(cluster.file, [name]).errors:
        raise NotApplicableError
    delete_server(soak, name)
    soak.apply_file([], cluster.file, lambda _: soak.run_oscluster("heal", soak.stack, "--yes"), [name])


def accept_user_data(soak):
    _require_healthy_cluster(soak)
    name = choose_node(soak, list(soak.cluster.nodes))
    user_data = f"#cloud-config\n# step {len(soak.steps)}\n"
    soak.apply_file(["change_user_data"], merge_edits(soak.cluster.file, {"nodes": {name: {"user_data": user_data}}}))
    soak.run_oscluster("accept", soak.stack, name, "--setting", "user_data")
    boot_settings = soak.cluster.nodes[name].boot_settings
    boot_settings["user_data"] = AcceptedValue(boot_settings["user_data"], user_data)
    soak.apply_file([], soak.cluster.file)


def resize_in_place(soak):
    _require_healthy_cluster(soak)
    cluster = soak.cluster
    stale_nodes = cluster.predict(cluster.file).stale
    name = choose_node(soak, [name for name in cluster.nodes if not stale_nodes.get(name, set()) - {"flavor"}])
    if cluster.predict(cluster.file, [name]).errors:
        raise NotApplicableError
    node = cluster.nodes[name]
    flavor = "m1.small" if node.boot_settings["flavor"] == "m1.medium" else "m1.medium"
    soak.apply_file(["change_flavor"], merge_edits(cluster.file, {"nodes": {name: {"flavor": flavor}}}))
    with _override_roll(soak, get_pool_name(name), in_place="flavor"):
        soak.run_oscluster("roll", soak.stack, name)
    node.boot_settings["flavor"], soak.snapshot = flavor, CloudSnapshot(soak)
    soak.apply_file([], cluster.file)


def roll_with_surge(soak):
    _require_healthy_cluster(soak)
    cluster = soak.cluster
    if "extra" not in cluster.file["pools"]:
        soak.apply_file(["add_pool"], merge_edits(cluster.file, {"pools": {"extra": {"count": 1, "role": "other"}}}))
    name = choose_node(soak, [name for name in cluster.nodes if get_pool_name(name) == "extra"])
    settings = stack_file.resolve_settings(cluster.file, "extra")
    has_overrides = any(get_pool_name(other) == "extra" for other in cluster.file["nodes"])
    if (
        has_overrides
        or settings["volumes"]
        or settings["role"] == "etcd"
        or cluster.predict(cluster.file, [name]).errors
    ):
        raise NotApplicableError

    def run_roll(prediction):
        write_count = len(soak.list_writes())
        with _override_roll(soak, "extra", max_unavailable=0, max_surge=1):
            result = soak.run_oscluster("roll", soak.stack, name)
        paths = [(method, path.split("/")[2:]) for method, path in soak.list_writes()[write_count:]]
        methods = [
            method for method, parts in paths if parts[:1] == ["servers"] and len(parts) <= 2 and method != "PUT"
        ]
        assert methods == ["POST", "DELETE", "POST", "DELETE"], paths
        return result

    soak.apply_file([], cluster.file, run_roll, [name])


def rename_pool_and_back(soak):
    _require_healthy_cluster(soak)
    cluster = soak.cluster
    pool = get_pool_name(choose_node(soak, [name for name in cluster.nodes if get_pool_name(name) != "masters"]))
    stale_count, resources = len(cluster.predict(cluster.file).stale), soak.list_all_resources()
    for old_name, new_name in ((pool, "renamed"), ("renamed", pool)):
        file = stack_file.copy_file(cluster.file)
        role = stack_file.resolve_settings(file, pool)["role"]
        file["pools"][new_name] = file["pools"].pop(pool) | {"renamed_from": old_name, "role": role}
        file["nodes"] = {name.replace(pool, new_name): entry for name, entry in file["nodes"].items()}
        soak.path.write_text(yaml.safe_dump(file, sort_keys=False))
        soak.up()
        assert len(json.loads(soak.run_pulumi("stack", "output", "stale_nodes", "--json").stdout)) == stale_count
        assert _select_stateful(soak.list_all_resources()) == _select_stateful(resources)
    soak.apply_file([], cluster.file)


def clean_up_foreign_port(soak):
    if soak.cluster.file.get("protect"):
        raise NotApplicableError
    soak.cloud.network.create_port(network_id=soak.snapshot.get_id("network", "main"), name="workload")
    soak.run_oscluster("cleanup", soak.stack, "--yes")
    soak.check_cloud_unchanged()


DAY_TWO_ACTIONS = [
    stop_and_start,
    accept_user_data,
    resize_in_place,
    roll_with_surge,
    rename_pool_and_back,
    heal_deleted_server,
    clean_up_foreign_port,
]


def _require_healthy_cluster(soak):
    if not soak.expects_empty_preview or any(node.health != "up" for node in soak.cluster.nodes.values()):
        raise NotApplicableError


def _select_stateful(resources):
    return {id_ for id_, text in resources.items() if text.split()[0] in ("servers", "ports", "floatingips", "volumes")}


@contextmanager
def _override_roll(soak, pool, **settings):
    text = soak.path.read_text()
    file = merge_edits(yaml.safe_load(text), {"pools": {pool: {"roll": settings}}})
    soak.path.write_text(yaml.safe_dump(file, sort_keys=False))
    yield
    soak.path.write_text(text)
