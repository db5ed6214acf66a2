"""What becomes the stack's, so that a replacement or `pulumi destroy` may delete it."""

from types import SimpleNamespace

import pytest

from oscluster.commands.adopt.discovery.live_cloud import fetch_live_cloud
from oscluster.errors import OsclusterError
from oscluster.plan.inventory import ResourceKind

IMAGE_FIELDS = {"bootable": "true", "volume_image_metadata": {"image_id": "ubuntu"}}


def test_objects_that_a_policy_shares_with_another_project_stay_existing(cloud):
    cloud.shared_ids = {"k8s", "cluster"}
    discovery = cloud.discover()
    assert discovery.file["networks"] == {"k8s": {"existing": "k8s"}}
    assert (discovery.file["defaults"]["security_groups"], discovery.mapping.owned_ids) == (["cluster"], set())
    assert "the router router, which routes no network of the stack" in discovery.omissions


def test_objects_of_another_oscluster_stack_stay_existing(cloud):
    cloud.add_floating_ip("198.51.100.1", "master-0")
    cloud.add_volume("data", "master-0", description="oscluster:0123456789ab")
    for kind, name in ((ResourceKind.NETWORK, "k8s"), (ResourceKind.FLOATING_IP, "198.51.100.1")):
        cloud.objects[kind][name]["description"] = "oscluster:0123456789ab"
    file = cloud.discover().file
    assert file["networks"] == {"k8s": {"existing": "k8s"}}
    assert file["nodes"] == {"masters-0": {"floating_ip": "198.51.100.1", "volumes": {"data": {"existing": "data"}}}}


def test_network_with_a_subport_of_another_server_stays_existing(cloud):
    cloud.add_network("vlan", "10.1.0.0/24")
    cloud.add_port("master-vlan", "vlan", "master-0")
    cloud.add_server("database")
    cloud.add_port("subport", "vlan")
    cloud.get_port("database")["trunk_details"] = {"trunk_id": "trunk", "sub_ports": [{"port_id": "subport"}]}
    assert cloud.discover().file["networks"]["vlan"] == {"existing": "vlan"}


@pytest.mark.parametrize("image", ["", {"id": "ubuntu"}])
def test_root_volume_is_not_confused_with_a_data_volume_on_another_bus(cloud, image):
    cloud.get_server("master-0")["image"] = image
    cloud.add_volume("data", "master-0", 100, "/dev/sda", bootable="false")
    cloud.add_volume("root", "master-0", 40, "/dev/vda", **IMAGE_FIELDS)
    discovery = cloud.discover()
    assert discovery.spec.nodes["masters-0"].settings.root_volume.size_gb == 40
    assert discovery.mapping.nodes["masters-0"].volume_ids == {"data": "data"}


def test_data_volume_does_not_stand_in_for_an_unlisted_root_volume(cloud):
    cloud.add_volume("root", "master-0")
    cloud.add_volume("data", "master-0", **IMAGE_FIELDS)
    del cloud.objects[ResourceKind.VOLUME]["root"]
    assert "the volume root, which Cinder does not list" in cloud.discover().omissions
    cloud.get_server("master-0")["image"] = ""
    with pytest.raises(OsclusterError, match="Cinder does not list the root volume"):
        cloud.discover()


def test_port_on_an_invisible_network_is_reported(cloud):
    cloud.add_network("operators", "10.1.0.0/24")
    cloud.add_port("management", "operators", "master-0")
    del cloud.objects[ResourceKind.NETWORK]["operators"]
    assert "the port management is on a network that this project cannot use" in cloud.discover().omissions


def test_server_that_nova_omits_from_its_list_is_an_error():
    port = {"id": "port", "name": "", "device_owner": "compute:nova", "device_id": "omitted"}

    def get_object(_service, path):
        if path == "servers/omitted":
            raise OsclusterError
        return {"volume_type": {"id": "type", "name": "type"}}

    client = SimpleNamespace(project_id="project", region="", services=(), get=get_object)
    client.list = lambda _service, path, *_, **__: [port] if path == "ports" else []
    with pytest.raises(OsclusterError, match="cannot reach the cell of the server omitted"):
        fetch_live_cloud(client)
