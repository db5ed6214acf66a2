"""Every kind of stack file edit. Each changes `file` in place; the model decides whether it is accepted."""

from dataclasses import dataclass
from random import Random

from tests.e2e.soak import stack_file
from tests.e2e.soak.model import ClusterModel
from tests.e2e.soak.stack_file import filter_present, get_pool_name

PROJECT_IMAGE = "house"
_CLIENT_CIDRS = ["203.0.113.0/24", "192.0.2.0/24"]
_KEYS = [f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA{letter * 42}" for letter in "BC"]
_ABSENT = {"state": "absent"}
_TEMPLATE = "#cloud-config\n# %node% {} %secret:token%\n"

INITIAL_FILE = {
    "defaults": {"image": PROJECT_IMAGE, "flavor": "m1.small", "roll": {"ready": "true"}},
    "ssh": {"allow_from": _CLIENT_CIDRS[:1]},
    # The fixed addresses of `set_fixed_address` are outside the allocation pool.
    "networks": {"main": {"cidr": "10.10.0.0/23", "allocation_pools": "10.10.0.10-10.10.0.250"}},
    "pools": {
        "masters": {"count": 3, "networks": ["main"]},
        "workers": {"count": 2, "user_data": _TEMPLATE.format("a")},
    },
    "endpoints": {},
    "nodes": {"workers-0": {"floating_ip": True, "volumes": {"data": {"size_gb": 2, "zone": "az1"}}}},
}

EDITS = []


def register_edit(function):
    EDITS.append(function)
    return function


@dataclass
class Editor:
    random: Random
    cluster: ClusterModel
    history: list
    file: dict

    def choose(self, options):
        """Return one of `options`. Raise IndexError if there are none, which means that the edit does not apply."""
        return self.random.choice(list(options))

    def choose_pool(self):
        return self.choose(filter_present(self.file["pools"]).values())

    def choose_node(self):
        return self.choose(stack_file.resolve_nodes(self.file))

    def get_node_entry(self, node):
        return self.file["nodes"].setdefault(node, {})

    def choose_layer(self):
        return self.choose([self.choose_pool(), self.choose_pool(), self.get_node_entry(self.choose_node())])

    def change_value(self, target, key, *values):
        """Set `target[key]` to one of `values` other than its current value. None deletes the key."""
        target[key] = self.choose(value for value in values if value != target.get(key))
        if target[key] is None:
            del target[key]

    def choose_volumes(self):
        layers = [*self.file["pools"].values(), *self.file["nodes"].values()]
        return self.choose(layer["volumes"] for layer in layers if "data" in filter_present(layer.get("volumes", {})))


@register_edit
def raise_count(editor):
    editor.choose_pool()["count"] += editor.choose([1, 1, 2])


@register_edit
def lower_count(editor):
    pool = editor.choose_pool()
    pool["count"] = editor.choose(
        range(max(pool["count"] - 2, int(pool is editor.file["pools"]["masters"])), pool["count"])
    )


@register_edit
def add_pool(editor):
    name = editor.choose(name for name in ("extra", "workers") if name not in filter_present(editor.file["pools"]))
    editor.file["pools"][name] = {"count": editor.choose([1, 2]), "role": "other"}


@register_edit
def change_role(editor):
    pool = editor.choose(pool for name, pool in filter_present(editor.file["pools"]).items() if name != "masters")
    editor.change_value(pool, "role", "worker", "other", "etcd")


@register_edit
def mark_pool_absent(editor):
    editor.file["pools"][editor.choose(name for name in filter_present(editor.file["pools"]) if name != "masters")] = (
        dict(_ABSENT)
    )


@register_edit
def delete_pool_lines(editor):
    pool = editor.choose(name for name in editor.file["pools"] if name != "masters")
    del editor.file["pools"][pool]
    editor.file["nodes"] = {name: entry for name, entry in editor.file["nodes"].items() if get_pool_name(name) != pool}


@register_edit
def mark_node_absent(editor):
    node = editor.choose_node()
    editor.file["nodes"][node] = dict(_ABSENT)
    pool = editor.file["pools"][get_pool_name(node)]
    pool["count"] -= pool["count"] > 1 and editor.choose([0, 1])


@register_edit
def misspell_absent(editor):
    editor.file["nodes"]["wrokers-1"] = dict(_ABSENT)


@register_edit
def delete_node_lines(editor):
    del editor.file["nodes"][editor.choose(editor.file["nodes"])]


@register_edit
def add_replace_entry(editor):
    servers = {
        name: node for name, node in editor.cluster.nodes.items() if name in stack_file.resolve_nodes(editor.file)
    }
    name = editor.choose([name for name, node in servers.items() if node.health != "up"] * 4 + list(servers))
    editor.get_node_entry(name)["replace"] = servers[name].server[:8]


@register_edit
def remove_two_masters(editor):
    first = editor.choose(masters := [name for name in editor.cluster.nodes if get_pool_name(name) == "masters"])
    second = editor.choose(name for name in masters if name != first and name in stack_file.resolve_nodes(editor.file))
    editor.file["nodes"][first] = dict(_ABSENT)
    editor.get_node_entry(second)["replace"] = editor.cluster.nodes[second].server[:8]


@register_edit
def add_volume(editor):
    editor.choose_layer().setdefault("volumes", {})["data"] = {"size_gb": 2, "zone": "az1"}


@register_edit
def resize_volume(editor):
    volume = editor.choose_volumes()["data"]
    volume["size_gb"] = max(volume["size_gb"] + editor.choose([-1, 1]), 1)


@register_edit
def move_volume(editor):
    editor.change_value(editor.choose_volumes()["data"], "zone", "az1", "az2")


@register_edit
def mark_volume_absent(editor):
    editor.choose_volumes()["data"] |= _ABSENT


@register_edit
def delete_volume_lines(editor):
    del editor.choose_volumes()["data"]


@register_edit
def set_fixed_address(editor):
    """Set the address of an existing node, or of an index just above `count`."""
    pool = editor.choose(filter_present(editor.file["pools"]))
    index = editor.choose(range(editor.file["pools"][pool]["count"] + 2))
    last = 80 * ["masters", "workers", "extra"].index(pool) + 2 * index + editor.choose([1, 2])
    editor.get_node_entry(f"{pool}-{index}")["addresses"] = {"main": f"10.10.1.{last}"}


@register_edit
def add_network(editor):
    editor.file["networks"]["data"] = {"cidr": "10.20.0.0/24", "dhcp": True}


@register_edit
def drop_network(editor):
    editor.change_value(editor.file["networks"], editor.choose(list(editor.file["networks"])[1:]), dict(_ABSENT), None)


@register_edit
def change_cidr(editor):
    network = editor.choose(filter_present(editor.file["networks"]).values())
    prefix = network["cidr"].partition("/")[0]
    editor.change_value(network, "cidr", f"{prefix}/23", f"{prefix}/22")


@register_edit
def choose_networks(editor):
    editor.change_value(editor.choose_pool(), "networks", ["main"], ["main", "data"], ["data", "main"], None)


@register_edit
def add_endpoint(editor):
    options = {"via": editor.choose(["virtual_ip", "load_balancer"]), "floating_ip": editor.choose([True, False])}
    editor.file["endpoints"]["api"] = {
        "pool": "masters",
        "network": "main",
        "ports": 6443,
        "allow_from": _CLIENT_CIDRS[0],
    } | options


@register_edit
def drop_endpoint(editor):
    editor.change_value(editor.file["endpoints"], editor.choose(editor.file["endpoints"]), dict(_ABSENT), None)


@register_edit
def revert_file(editor):
    editor.file = stack_file.copy_file(editor.choose(editor.history[-4:-1] + editor.history[-2:-1] * 2))


def _register_setting_edit(target, key, *values):
    def change_value(editor):
        editor.change_value(target(editor), key, *values)

    change_value.__name__ = f"change_{key}"
    register_edit(change_value)


_register_setting_edit(lambda editor: editor.file["defaults"], "image", PROJECT_IMAGE, "debian-13")
_register_setting_edit(Editor.choose_layer, "flavor", "m1.medium", None)
_register_setting_edit(Editor.choose_layer, "user_data", _TEMPLATE.format("a"), _TEMPLATE.format("b"), None)
_register_setting_edit(Editor.choose_layer, "scheduler_hints", {"rack": "r%index%", "row": "a"}, None)
_register_setting_edit(Editor.choose_layer, "root_volume", {"size_gb": 1}, None)
_register_setting_edit(Editor.choose_layer, "hostname", "n-%node%", None)
_register_setting_edit(Editor.choose_layer, "metadata", {"rack": "a"}, {"rack": "b"}, None)
_register_setting_edit(Editor.choose_layer, "floating_ip", True, False, "absent")
_register_setting_edit(Editor.choose_pool, "zones", ["az1", "az2"], ["az2", "az3"], ["az3"], None)
_register_setting_edit(Editor.choose_pool, "affinity", "soft-affinity", "none", None)
_register_setting_edit(Editor.choose_pool, "max_remove", 0, 1, None)
_register_setting_edit(
    Editor.choose_pool, "ingress", *([{"ports": 443, "allow_from": cidr}] for cidr in _CLIENT_CIDRS), None
)
_register_setting_edit(lambda editor: editor.file["ssh"], "public_key", *_KEYS, None)
_register_setting_edit(lambda editor: editor.file["ssh"], "allow_from", _CLIENT_CIDRS, _CLIENT_CIDRS[1:], [])
_register_setting_edit(lambda editor: editor.file["networks"]["main"], "dns", ["192.0.2.53"], ["192.0.2.54"], None)
_register_setting_edit(lambda editor: editor.file, "tags", ["a"], ["a", "b"], None)
_register_setting_edit(lambda editor: editor.file, "protect", True, None)
_register_setting_edit(lambda editor: editor.file, "name", "renamed")
