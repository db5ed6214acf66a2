"""A reference model of a cluster and of each edit's effect: the manual's rules, with no code from oscluster."""

from dataclasses import dataclass, field

from tests.e2e.soak import stack_file
from tests.e2e.soak.stack_file import filter_present, get_pool_name, is_absent, is_marked_absent

_BOOT_SETTINGS = ("image", "flavor", "user_data", "affinity", "scheduler_hints", "root_volume", "hostname", "networks")
FAILED_STATES = ("error", "gone")


@dataclass
class NodeModel:
    address: str | None
    """The fixed address that the file specified at its creation."""
    role: str = ""
    has_floating_ip: bool = False
    volumes: dict = field(default_factory=dict)
    attached_volumes: set = field(default_factory=set)
    boot_settings: dict = field(default_factory=dict)
    image_id: str | None = None
    health: str = "up"
    """up, stopped, error, gone (from the cloud) or dropped (from the state too)."""
    server: str = ""
    zone: str | None = None
    """The cloud chooses `server` and `zone`, and the caller sets them."""


@dataclass
class Prediction:
    errors: set
    added: set
    removed: set
    replaced: set
    stale: dict
    failed: set

    @property
    def created(self):
        return self.added | self.replaced


@dataclass
class ClusterModel:
    file: dict | None = None
    """The last file that was not rejected."""
    nodes: dict = field(default_factory=dict)
    images: dict = field(default_factory=dict)
    """The id of each image that the project publishes itself; None once it is retired."""
    runs_hooks: bool = False
    """Whether the engine runs, which checks the peers of a replaced node. The planner alone does not."""

    def predict(self, file, requested_nodes=()):
        """Predict the effect of `file`. `requested_nodes` are the nodes that a roll or `--replace` names."""
        desired = stack_file.resolve_nodes(file)
        servers = {name: node for name, node in self.nodes.items() if node.health != "dropped" and name in desired}
        named = {name for name, node in servers.items() if node.server.startswith(desired[name].get("replace", "?"))}
        replaced = named | set(requested_nodes)
        retained = {name: node for name, node in servers.items() if name not in replaced}
        stale = {
            name: stale_settings
            for name, node in retained.items()
            if (stale_settings := self._get_stale_settings(node, file, desired[name]))
        }
        failed = {name for name, node in retained.items() if node.health in FAILED_STATES}
        added, removed = desired.keys() - servers.keys(), self.nodes.keys() - desired.keys()
        errors = set(stack_file.find_errors(file))
        if self.file:
            errors |= {
                *self._check_shared_resources(file, retained),
                *self._check_implicit_removals(file, desired, removed),
            }
            errors |= set(self._check_quorum(file, removed | replaced))
        if self.runs_hooks:
            errors |= set(self._check_peers(desired, replaced, retained))
        for name in self.nodes.keys() & desired.keys():
            errors |= set(_check_node_changes(self.nodes[name], desired[name]))
        for name, node in retained.items():
            if node.health == "error" and node.attached_volumes - filter_present(desired[name]["volumes"]).keys():
                errors.add("a detach from a server in ERROR")
        if any(self.images.get(desired[name]["image"], "public") is None for name in added | replaced):
            errors.add("a retired image")
        return Prediction(errors, added, removed, replaced, stale, failed)

    def apply(self, file, prediction):
        desired = stack_file.resolve_nodes(file)
        self.nodes = {
            name: self.nodes.get(name) or NodeModel(desired[name]["addresses"].get("main")) for name in desired
        }
        for name, node in self.nodes.items():
            entry = desired[name]
            node.role, node.has_floating_ip = entry["role"], entry["floating_ip"] is True
            volumes = filter_present(entry["volumes"])
            if name in prediction.failed:
                # No volume is attached to a failed server, and an attached one keeps its size.
                node.attached_volumes &= volumes.keys()
                node.volumes = volumes | {key: node.volumes[key] for key in node.attached_volumes}
            else:
                node.volumes, node.attached_volumes = volumes, set(volumes)
            if name in prediction.created:
                node.boot_settings, node.image_id, node.health = (
                    _get_boot_settings(file, entry),
                    self.images.get(entry["image"]),
                    "up",
                )
        self.file = stack_file.copy_file(file)

    def refresh(self):
        for node in self.nodes.values():
            node.health = "dropped" if node.health == "gone" else node.health

    def list_objects(self):
        """Return the key of each object that the cloud must have."""
        results = {("network", name) for name in filter_present(self.file["networks"])}
        for name, endpoint in filter_present(self.file["endpoints"]).items():
            results.add(("port", name, ""))
            results |= {("balancer", name)} if endpoint["via"] == "load_balancer" else set()
            results |= {("floating IP", name)} if endpoint["floating_ip"] is True else set()
        for name, node in self.nodes.items():
            results |= {("server", name)} if node.health not in ("gone", "dropped") else set()
            results |= {("floating IP", name)} if node.has_floating_ip else set()
            results |= {("port", name, network) for network in node.boot_settings["networks"]}
            results |= {("volume", name, volume) for volume in node.volumes}
        return results

    def _get_stale_settings(self, node, file, entry):
        stale_settings = {
            key for key, value in _get_boot_settings(file, entry).items() if node.boot_settings[key] != value
        }
        stale_settings |= {"image"} if self.images.get(entry["image"]) not in (None, node.image_id) else set()
        return stale_settings | ({"zone"} if entry["zones"] and node.zone not in entry["zones"] else set())

    def _check_shared_resources(self, file, retained):
        if file.get("name") != self.file.get("name"):
            yield "another name"
        for name, previous in filter_present(self.file["networks"]).items():
            network = file["networks"].get(name)
            if not network:
                yield "a network's lines deleted"
            elif not is_absent(network) and network["cidr"] != previous["cidr"]:
                yield "another CIDR"
            elif is_absent(network) and any(name in node.boot_settings["networks"] for node in retained.values()):
                yield "a network that a server holds"
        for name, previous in filter_present(self.file["endpoints"]).items():
            endpoint = file["endpoints"].get(name)
            if not endpoint:
                yield "an endpoint's lines deleted"
            elif not is_absent(endpoint) and endpoint["via"] != previous["via"]:
                yield "another kind of endpoint"
            elif not is_absent(endpoint) and previous["floating_ip"] is True and endpoint["floating_ip"] is False:
                yield "a floating IP turned off"

    def _check_implicit_removals(self, file, desired, removed):
        implicitly_removed = [name for name in removed if not is_marked_absent(file, name)]
        for name in implicitly_removed:
            pool, node = get_pool_name(name), self.nodes[name]
            if pool not in file["pools"]:
                yield "a pool's lines deleted"
                continue
            entry = stack_file.resolve_settings(file, pool)
            if any(get_pool_name(other) == pool for other in desired.keys() - self.nodes.keys()):
                yield "an absent line deleted"
            if not {node.role, entry["role"]} <= {"worker", "other"}:
                yield "a role that requires `state: absent`"
            if node.volumes:
                yield "a node with data"
            if (
                entry["max_remove"] is not None
                and [*map(get_pool_name, implicitly_removed)].count(pool) > entry["max_remove"]
            ):
                yield "more than max_remove"

    def _check_peers(self, desired, replaced, retained):
        for name in (name for name in replaced if self.nodes[name].health == "up"):
            role = desired[name]["role"]
            for other in (other for other, node in retained.items() if node.health != "up"):
                shares_quorum = role in ("master", "etcd") and desired[other]["role"] == role
                if shares_quorum or get_pool_name(other) == get_pool_name(name):
                    yield "a peer that is down"

    def _check_quorum(self, file, stopping):
        for role in ("master", "etcd"):
            counted = (name for name in self.nodes if not is_absent(file["pools"].get(get_pool_name(name))))
            members = {name for name in counted if self.nodes[name].role == role}
            up = {name for name in members if self.nodes[name].health == "up"}
            is_exempt = len(members) <= 2 and len(up & stopping) == 1
            if up & stopping and 2 * len(up - stopping) <= len(members) and not is_exempt:
                yield "quorum lost"


def _get_boot_settings(file, entry):
    return {key: entry.get(key) for key in _BOOT_SETTINGS} | {"key": file["ssh"].get("public_key")}


def _check_node_changes(node, entry):
    if node.has_floating_ip and entry["floating_ip"] is False:
        yield "a floating IP turned off"
    if entry["addresses"].get("main") not in (None, node.address):
        yield "another fixed address"
    if entry["networks"][:1] != node.boot_settings["networks"][:1] and (
        node.health != "dropped" or node.has_floating_ip
    ):
        yield "another first network"
    for name, previous in node.volumes.items():
        volume = entry["volumes"].get(name)
        if not volume:
            yield "a volume's lines deleted"
        elif not is_absent(volume) and volume["size_gb"] < previous["size_gb"]:
            yield "a smaller volume"
        elif not is_absent(volume) and volume["zone"] != previous["zone"]:
            yield "a volume in another zone"


def predict_offline(old, new):
    """Predict the offline diff, which assumes a healthy cluster that was just built from `old`."""
    cluster = ClusterModel()
    cluster.apply(old, cluster.predict(old))
    new_nodes = stack_file.resolve_nodes(new)
    for name, entry in stack_file.resolve_nodes(old).items():
        node, replace_request = cluster.nodes[name], new_nodes.get(name, {}).get("replace")
        used_zones = [other.zone for key, other in cluster.nodes.items() if get_pool_name(key) == get_pool_name(name)]
        node.zone = min(entry["zones"], key=used_zones.count, default=None)
        node.server = replace_request if replace_request and replace_request != entry.get("replace") else ""
    return cluster.predict(new)


def check_diff(diff, old, new):
    """Assert that `diff`, the JSON of `oscluster diff`, matches the prediction, and return the prediction."""
    prediction = predict_offline(old, new)
    assert bool(diff["problems"]) == bool(prediction.errors), f"diff: {diff['problems']}; model: {prediction.errors}"
    fields = {"added": "added", "leaving": "removed", "replaced": "replaced", "stale": "stale"}
    for key, name in () if prediction.errors else fields.items():
        assert set(diff[key]) == set(getattr(prediction, name)), f"diff has {key} {diff[key]}; model: {prediction}"
    return prediction


def check_zones(cluster, prediction, previous):
    """Assert that each new server is in a listed zone: the least used one, unless its node is in `previous`."""
    for name in prediction.created:
        pool, zone = get_pool_name(name), cluster.nodes[name].zone
        candidates = stack_file.resolve_settings(cluster.file, pool)["zones"]
        used_zones = [
            node.zone for other, node in cluster.nodes.items() if get_pool_name(other) == pool and other != name
        ]
        if candidates and cluster.nodes[name].health != "error":
            assert zone in candidates, f"{name} was built in {zone}"
            assert name in previous or used_zones.count(zone) == min(map(used_zones.count, candidates)), (
                f"{name} unbalances {zone}"
            )
