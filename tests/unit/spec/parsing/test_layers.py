from pathlib import Path

import pytest

from oscluster.spec import load_spec
from tests.support.stacks import BASE, get_diagnostics, load_text, make_public_key, make_spec


def test_minimal_file_has_one_routed_network_and_inferred_roles():
    spec = load_text(BASE)
    assert {name: str(network.cidr) for name, network in spec.networks.items()} == {"main": "10.10.0.0/24"}
    assert spec.is_routed("main")
    assert [(node.hostname, node.role) for node in spec.nodes.values()][2:4] == [
        ("lab-masters-2", "master"),
        ("lab-workers-0", "worker"),
    ]


@pytest.mark.parametrize(
    ("pool", "expected_role"),
    [
        ("control-plane", "master"),
        ("etcd", "etcd"),
        ("gpu_workers", "worker"),
        ("nodes", "worker"),
        ("Bastion", "bastion"),
    ],
)
def test_role_is_inferred_from_pool_name(pool, expected_role):
    assert make_spec({"pools": {pool: {"count": 1}}}).get_role(pool) == expected_role


def test_later_layer_merges_maps_and_replaces_lists():
    files = {
        "a.yaml": "defaults: {image: a, flavor: a, zones: [z1, z2], labels: {a: a, b: a, c: a, d: a, e: a}}",
        "b.yaml": "defaults: {flavor: b, labels: {b: b, c: b, d: b, e: b}}",
    }
    text = """
    extends: [a.yaml, b.yaml]
    defaults: {labels: {c: file, d: file, e: file}}
    pools: {workers: {count: 2, zones: z3, labels: {d: pool, e: pool}}}
    nodes: {workers-1: {labels: {e: node}}}
    """
    first, second = (node.settings for node in load_text(text, files).nodes.values())
    assert (second.image, second.flavor, second.zones) == ("a", "b", ("z3",))
    assert second.labels == {"a": "a", "b": "b", "c": "file", "d": "pool", "e": "node"}
    assert first.labels["e"] == "pool"


def test_template_pool_overrides_stack_defaults():
    template = "pools: {workers: {count: 1, flavor: large}}"
    spec = load_text("extends: t.yaml\ndefaults: {image: i, flavor: small}", {"t.yaml": template})
    assert spec.nodes["workers-0"].settings.flavor == "large"


def test_null_unsets_value_map_entry_and_pool():
    template = BASE + "tags: [a]"
    text = """
    extends: t.yaml
    tags: null
    defaults: {zones: az1, labels: {a: a, b: b}, root_volume: {size_gb: 9}}
    pools: {masters: null, workers: {zones: ~, labels: {a: null}, root_volume: null}}
    """
    spec = load_text(text, {"t.yaml": template})
    workers = spec.pools["workers"]
    assert (list(spec.pools), spec.file.tags) == (["workers"], ())
    assert (workers.zones, workers.labels, workers.root_volume) == ((), {"b": "b"}, None)


def test_blank_pool_is_declared_in_every_layer():
    text = "defaults: {image: i, flavor: f, count: 1}\npools:\n  workers:\n"
    assert list(load_text("extends: t.yaml\n" + text, {"t.yaml": text}).nodes) == ["workers-0"]


def test_paths_are_relative_to_containing_file():
    files = {
        "t/base.yaml": "ssh: {public_key_file: id.pub}\ndefaults: {user_data_file: boot.txt}",
        "t/boot.txt": "the template's",
        "t/id.pub": make_public_key("a") + "\n",
        "boot.txt": "the stack's",
    }
    spec = load_text("extends: t/base.yaml\n" + BASE + "nodes: {workers-0: {user_data_file: boot.txt}}", files)
    assert spec.nodes["workers-0"].settings.user_data == "the stack's"
    assert spec.nodes["workers-1"].settings.user_data == "the template's"
    assert spec.file.ssh.public_key == make_public_key("a")


@pytest.mark.parametrize("null", ["null", ""])
def test_later_exclusive_key_overrides_earlier_alternative(null):
    template = f"ssh: {{public_key: {make_public_key('a')}}}\ndefaults: {{user_data: inline}}"
    text = (
        "extends: t.yaml\nssh: {existing_keypair: mine}\n" + BASE + f"nodes:\n  workers-0:\n    user_data_file: {null}"
    )
    spec = load_text(text, {"t.yaml": template})
    assert (spec.file.ssh.public_key, spec.file.ssh.existing_keypair) == (None, "mine")
    assert spec.nodes["workers-0"].settings.user_data is None


def test_pool_uses_lowest_non_absent_indexes_and_ignores_higher_entries():
    spec = make_spec("{pools: {masters: null}, nodes: {workers-1: {state: absent}, workers-9: {flavor: large}}}")
    assert list(spec.nodes) == ["workers-0", "workers-2", "workers-3"]


@pytest.mark.parametrize(
    "deletion",
    [
        "nodes: {workers-0: {state: absent}}",
        "nodes: {workers-0: {replace: 3f2a9c1e}}",
        "nodes: {workers-0: {floating_ip: ' absent'}}",
        "pools: {workers: {state: absent}}",
        "pools: {workers: {volumes: {data: {state: absent}}}}",
        "networks: {main: {cidr: 10.0.0.0/24}, old: {state: absent}}",
        "endpoints: {api: {state: absent}}",
        "magnum: {clusters: {apps: {state: absent}}}",
    ],
)
def test_deletion_in_template_is_rejected(deletion):
    (diagnostic,) = get_diagnostics("extends: t.yaml\n" + BASE, {"t.yaml": deletion})
    assert "inherited through `extends`" in diagnostic.message
    assert Path(diagnostic.location.file).name == "t.yaml"


@pytest.mark.parametrize("deletion", ["state: absent", "floating_ip: absent", "volumes: {data: {state: absent}}"])
def test_deletion_in_defaults_is_rejected(deletion):
    (diagnostic,) = get_diagnostics(BASE.replace("small", f"small, {deletion}"))
    assert "inherited through `defaults`" in diagnostic.message


@pytest.mark.parametrize("entry", ["*removed", "{<<: *removed}"])
def test_deletion_through_alias_is_rejected_at_alias_line(entry):
    (diagnostic,) = get_diagnostics(BASE + f"nodes:\n  workers-0: &removed {{state: absent}}\n  workers-1: {entry}\n")
    assert "inherited through an alias" in diagnostic.message
    assert diagnostic.location.line == 7


def test_joining_stack_inherits_networks_and_key_pair_but_not_allow_from():
    owner = BASE + "external_network: public\nssh: {existing_keypair: ops, allow_from: 10.0.0.0/8}"
    spec = load_text("join: core\n" + BASE, {"core.yaml": owner})
    assert spec.networks["main"].existing == "core-main"
    assert (spec.file.external_network, spec.file.ssh.existing_keypair, spec.file.ssh.allow_from) == (
        "public",
        "ops",
        (),
    )


def test_nested_join_is_rejected():
    (diagnostic,) = get_diagnostics("join: lab\n" + BASE)
    assert diagnostic.message == "the stack that `join` names also sets `join`"


@pytest.mark.parametrize("key", ["extends: NAME", "join: NAME"])
def test_confined_load_rejects_stack_file_outside_root(key, tmp_path):
    (outside := tmp_path / "outside.yaml").write_text("marker: 1")
    (diagnostic,) = get_diagnostics(key.replace("NAME", str(outside)) + "\n" + BASE, confined=True)
    assert "is outside the repository" in diagnostic.message


def test_confined_load_does_not_follow_user_data_symlink_outside_root(tmp_path):
    (root := tmp_path / "repository").mkdir()
    (tmp_path / "outside.txt").write_text("marker")
    (root / "boot.txt").symlink_to(tmp_path / "outside.txt")
    (root / "lab.yaml").write_text(BASE.replace("small", "small, user_data_file: boot.txt"))
    assert load_spec(root / "lab.yaml").pools["workers"].user_data == "marker"
    assert "marker" not in load_spec(root / "lab.yaml", root=root).pools["workers"].user_data
