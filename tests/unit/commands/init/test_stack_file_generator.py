from dataclasses import replace

import pytest

from oscluster.commands.init.sandbox import build_sandbox_inventory
from oscluster.commands.init.selection import select_image
from oscluster.commands.init.stack_file import StackFileGenerator
from oscluster.errors import OsclusterError
from oscluster.plan.inventory import CloudResource
from oscluster.spec import load_spec


def create_inventory(services=("block-storage", "load-balancer"), **overrides):
    base_inventory = build_sandbox_inventory()
    listings = {"network": [], **base_inventory.listings}
    listings |= {kind.replace("_", " "): resources for kind, resources in overrides.items()}
    return replace(base_inventory, project="current", listings=listings, services=frozenset(services))


def create_network(name, **attributes):
    return CloudResource(f"id-{name}", name, {"subnets": ["s"], **attributes})


def create_images(*names):
    return [CloudResource(f"id-{index}", name, {"status": "active"}) for index, name in enumerate(names)]


def create_flavor(name, cores, ram_gb, disk):
    return CloudResource(f"id-{name}", name, {"vcpus": cores, "ram": ram_gb * 1024, "disk": disk})


def create_router(project, network_name):
    return CloudResource(
        "r", "r", {"project_id": project, "external_gateway_info": {"network_id": f"id-{network_name}"}}
    )


@pytest.fixture
def generate_spec(tmp_path):
    def generate_spec(inventory):
        (tmp_path / "dev.yaml").write_text(StackFileGenerator(inventory).render_yaml())
        return load_spec(tmp_path / "dev.yaml")

    return generate_spec


@pytest.mark.parametrize(
    ("second_network", "routers", "expected", "is_guess"),
    [
        (create_network("b"), [], "a", True),
        (create_network("b"), [create_router("current", "b")], "b", False),
        (create_network("b"), [create_router("other", "b")], "a", True),
        (create_network("b", is_default=True), [], "b", False),
        (create_network("ext-floating1"), [], "ext-floating1", False),
        (create_network("0", subnets=[]), [], "a", False),
    ],
)
def test_external_network_is_selected_by_heuristic_or_reported_as_guess(second_network, routers, expected, is_guess):
    generator = StackFileGenerator(
        create_inventory(external_network=[create_network("a"), second_network], router=routers),
        allow_from=["192.0.2.7/32"],
    )
    assert (generator.external_network.reference, bool(generator.get_warnings())) == (expected, is_guess)


def test_shared_network_is_used_without_external_network(generate_spec):
    spec = generate_spec(
        create_inventory(
            external_network=[], network=[create_network("private"), create_network("vlan 7", shared=True)]
        )
    )
    assert (spec.has_router, spec.has_bastion, spec.networks["main"].existing) == (False, False, "vlan 7")


@pytest.mark.parametrize(
    "names",
    [
        ("Ubuntu 24.04", "Ubuntu 22.04", "Ubuntu 25.10", "Ubuntu 25.04", "Ubuntu 24.04 Minimal", "Debian 13"),
        ("ubuntu-2204-x86_64", "ubuntu-2404-gpu", "ubuntu-2404-arm64", "ubuntu-2404-kube-v1.31", "ubuntu-2004"),
        ("x86_64 Debian 13", "x86_64 Debian 9", "Rocky 10", "Windows 2022"),
    ],
)
def test_newest_general_purpose_image_is_selected(names):
    assert select_image(create_inventory(image=create_images(*reversed(names)))).reference == names[0]


def test_image_with_ambiguous_name_is_referenced_by_id(generate_spec):
    assert (
        generate_spec(create_inventory(image=create_images("debian-13", "debian-13"))).pools["masters"].image == "id-0"
    )


def test_flavor_with_disk_is_preferred_up_to_twice_the_cores(generate_spec):
    small_flavors = [create_flavor("1V-2", 1, 2, 0), create_flavor("2V-4", 2, 4, 0), create_flavor("gpu", 2, 4, 50)]
    spec = generate_spec(create_inventory(flavor=[*small_flavors, create_flavor("4", 4, 16, 100)]))
    assert (spec.pools["workers"].flavor, spec.pools["workers"].root_volume) == ("4", None)
    assert (spec.pools["bastion"].flavor, spec.pools["bastion"].root_volume.size_gb) == ("1V-2", 20)
    assert {name: size.cores for name, size in spec.file.flavors.items()} == {"4": 4, "1V-2": 1}


@pytest.mark.parametrize(
    ("inventory", "message"),
    [
        (create_inventory(image=[]), "no active image"),
        (create_inventory(services=(), flavor=[create_flavor("f", 2, 4, 0)]), "no flavor"),
    ],
)
def test_cloud_without_bootable_image_or_flavor_is_rejected(inventory, message):
    with pytest.raises(OsclusterError, match=message):
        StackFileGenerator(inventory)


def test_endpoint_uses_virtual_ip_without_octavia(generate_spec):
    assert generate_spec(create_inventory(services=(), load_balancer_provider=[])).endpoints["api"].via == "virtual_ip"


def test_allow_from_is_empty_by_default(generate_spec):
    spec = generate_spec(create_inventory())
    assert (spec.file.ssh.allow_from, spec.endpoints["api"].allow_from) == ((), ())


@pytest.mark.parametrize("name", ["null", "no", "1.10", "a: b # c", "x, y]", "*star", "é'\"", "<<name>>"])
def test_resource_names_with_yaml_syntax_round_trip(generate_spec, name):
    networks = [create_network(name), create_network("\U0010ffff\nprotect: true")]
    spec = generate_spec(
        create_inventory(
            external_network=networks,
            image=create_images(name),
            zone=[CloudResource(name, name), CloudResource("z", "z")],
        )
    )
    assert (spec.file.external_network, spec.pools["masters"].image, spec.file.protect) == (name, name, False)
    assert name in spec.pools["masters"].zones


def test_warnings_escape_control_characters_in_resource_names():
    generator = StackFileGenerator(
        create_inventory(external_network=[create_network("a"), create_network("b\x1b[2J")]),
        allow_from=["192.0.2.7/32"],
    )
    assert generator.get_warnings()[0].endswith(r"alternatives: b\x1b[2J")
