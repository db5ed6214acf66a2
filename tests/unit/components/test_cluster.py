"""What a Cluster declares for a stack file that uses every feature."""

from inspect import signature
from pathlib import Path

import pulumi_openstack
import pytest

from oscluster.plan import CloudInventory, StackRecord, make_plan
from oscluster.testing import mock_plan
from tests.support.stacks import ROOT, load_text

# Inputs that the provider changes without erasing the disk.
SAFE_TO_UPDATE = {"metadata", "tags", "stopBeforeDestroy"}


@pytest.fixture(scope="module")
def stack():
    spec = load_text((ROOT / "tests/support/everything.yaml").read_text())
    return mock_plan(
        make_plan(spec, StackRecord(id="stack-1", digest_key="key-1"), CloudInventory(secrets={"token": "hunter2"}))
    )


def has_dependency(resource, other):
    return other.urn in resource.options.dependencies


def test_urns_are_unchanged(stack):
    """A line that changes in urns.txt is a resource that an upgrade would delete."""
    urns = sorted(resource.urn.split("::", 2)[2] for resource in stack.resources)
    released_urns = Path(__file__).with_name("urns.txt").read_text().splitlines()
    assert [urn for urn in urns if not urn.endswith("::lab.nodes.any.all.10.244.0.0/16")] == released_urns


def test_server_ignores_every_destructive_input(stack):
    for server in stack.of("Instance").values():
        ignored = set(server.options.ignoreChanges)
        assert server.inputs.keys() - SAFE_TO_UPDATE <= ignored
        assert {'metadata["oscluster:built"]', 'metadata["oscluster:networks"]', "powerState"} <= ignored
        assert not SAFE_TO_UPDATE & ignored


def test_ignored_inputs_exist_in_sdk(stack):
    """The engine silently skips an unknown name in `ignore_changes`."""
    for resource in stack.resources:
        if resource.options.type.startswith("openstack:"):
            module = getattr(pulumi_openstack, resource.options.type.split(":")[1].partition("/")[0])
            input_names = {
                name.replace("_", "") for name in signature(getattr(module, f"{resource.kind}Args")).parameters
            }
            for name in resource.options.ignoreChanges:
                assert name.partition("[")[0].lower() in input_names, (resource.kind, name)


def test_server_is_replaced_only_by_trigger_and_deleted_first(stack):
    options = stack.of("Instance")["lab-masters-0"].options
    assert (options.replacement_trigger.number_value, options.deleteBeforeReplace) == (1, True)
    assert not options.replaceOnChanges


def test_server_uses_declared_ports(stack):
    ports = [stack.of("Port")[f"lab-workers-0.{network}"] for network in ("k8s", "data", "storage")]
    server = stack.of("Instance")["lab-workers-0"]
    assert [nic["port"] for nic in server.inputs["networks"]] == [port.id for port in ports]
    assert "securityGroups" not in server.inputs


def test_attachment_is_deleted_with_server_and_volume_is_independent(stack):
    server, volume = stack.of("Instance")["lab-masters-0"], stack.of("Volume")["lab-masters-0.etcd"]
    attachment = stack.of("VolumeAttach")["lab-masters-0.etcd"]
    assert (attachment.options.deletedWith, attachment.options.deleteBeforeReplace) == (server.urn, True)
    assert not has_dependency(volume, server)


def test_volume_does_not_inherit_node_zone(stack):
    assert stack.of("Instance")["lab-masters-0"].inputs["availabilityZoneHints"] == "az1"
    assert "availabilityZone" not in stack.of("Volume")["lab-masters-0.etcd"].inputs


def test_root_volume_is_deleted_with_server(stack):
    inputs = stack.of("Instance")["lab-masters-0"].inputs
    (device,) = inputs["blockDevices"]
    assert (device["uuid"], device["volumeSize"], device["deleteOnTermination"]) == ("ubuntu", 40, True)
    assert "imageId" not in inputs


def test_routed_resources_depend_on_router_interface(stack):
    interface = stack.of("RouterInterface")["lab-k8s.v4"]
    for kind in ("FloatingIp", "FloatingIpAssociate", "LoadBalancer", "Instance"):
        assert stack.of(kind)
        assert all(has_dependency(resource, interface) for resource in stack.of(kind).values()), kind


def test_boot_order_is_declared_as_dependencies(stack):
    servers = stack.of("Instance")
    assert has_dependency(servers["lab-masters-1"], servers["lab-masters-0"])
    assert has_dependency(servers["lab-workers-0"], servers["lab-masters-1"])
    assert not has_dependency(servers["lab-workers-0"], stack.of("LoadBalancer")["lab-api"])


def test_dynamic_port_depends_on_static_ports(stack):
    ports = stack.of("Port")
    assert all(has_dependency(ports["lab-api"], ports[fixed]) for fixed in ("lab-masters-0.k8s", "lab-control"))


def test_existing_resources_are_referenced_not_declared(stack):
    assert stack.of("Network").keys() == {"lab-k8s", "lab-data"}
    assert stack.of("Subnet").keys() == {"lab-k8s.v4", "lab-k8s.v6", "lab-data.v4"}
    assert stack.of("FloatingIp").keys() == {"lab-api", "lab-bastion-0"}
    assert "lab-workers-0.old" not in stack.of("Volume")
    assert stack.of("FloatingIpAssociate")["lab-masters-0"].inputs["floatingIp"] == "203.0.113.7"
    assert stack.of("VolumeAttach")["lab-workers-0.old"].inputs["volumeId"] == "archive"
    assert stack.of("Port")["lab-workers-0.storage"].inputs["fixedIps"] == [{"subnetId": "site-v4"}]


def test_address_pairs_are_declared_or_ignored(stack):
    ports = stack.of("Port")
    assert ports["lab-workers-0.k8s"].inputs["allowedAddressPairs"] == [{"ipAddress": "10.244.0.0/16"}]
    assert ports["lab-masters-1.k8s"].inputs["allowedAddressPairs"] == [{"ipAddress": "10.10.0.5"}]
    assert "allowedAddressPairs" in ports["lab-bastion-0.k8s"].options.ignoreChanges
    assert "allowedAddressPairs" not in ports["lab-workers-0.k8s"].options.ignoreChanges


def test_no_port_uses_default_security_group(stack):
    for port in stack.of("Port").values():
        assert bool(port.inputs.get("securityGroupIds")) != bool(port.inputs.get("noSecurityGroups"))
    assert "monitoring" in stack.of("Port")["lab-workers-0.k8s"].inputs["securityGroupIds"]


def test_load_balancer_has_pool_members_and_idle_timeout(stack):
    listener, members = (stack.of(kind)["lab-api.tcp.443"].inputs for kind in ("Listener", "Members"))
    assert (listener["protocolPort"], listener["timeoutClientData"]) == (443, 3_600_000)
    assert listener["allowedCidrs"] == ["10.10.0.0/24", "203.0.113.0/24"]
    addresses = stack.outputs["pool_ips"]["masters"]["k8s"]
    assert members["members"] == [{"address": address, "protocolPort": 6443} for address in addresses]


def test_user_data_is_rendered_and_secrets_are_only_in_secret_inputs(stack):
    server, outputs = stack.of("Instance")["lab-workers-0"], stack.outputs
    api_address, node_address = (
        outputs["endpoints"]["api"]["address"],
        outputs["nodes"]["workers-0"]["addresses"]["data"],
    )
    assert f"join {api_address} from {node_address} on stable with hunter2" in server.inputs["userData"]
    assert "userData" in server.options.additionalSecretOutputs
    for resource in stack.resources:
        plaintext = str({key: value for key, value in resource.inputs.items() if key not in resource.secret_inputs})
        assert not any(secret in plaintext for secret in ("hunter2", "key-1", "PRIVATE KEY")), resource.urn


def test_hint_and_metadata_placeholders_are_filled(stack):
    inputs = stack.of("Instance")["lab-workers-0"].inputs
    group = stack.of("ServerGroup")["lab-workers.soft-anti-affinity.0.0"]
    assert inputs["schedulerHints"] == [{"group": group.id, "additionalProperties": {"capabilities:node": "compute-0"}}]
    assert (inputs["metadata"]["rack"], inputs["tags"]) == ("workers", ["team-a"])
    assert "tier" not in inputs["metadata"]


def test_only_guard_is_protected_and_depends_on_every_server(stack):
    (guard,) = [resource for resource in stack.resources if resource.options.protect]
    assert guard.kind == "oscluster:index:Guard"
    assert all(has_dependency(guard, server) for server in stack.of("Instance").values())


def test_outputs_prefer_floating_ip_to_fixed_address(stack):
    outputs, nodes = stack.outputs, stack.outputs["nodes"]
    assert outputs["masters_ips"] == ["203.0.113.7", nodes["masters-1"]["addresses"]["k8s"]]
    assert (outputs["primary_node"], outputs["stale_nodes"]) == ("masters-0", {})
    assert outputs["hosts"].startswith("10.10.0.11 lab-masters-0\n")
    assert outputs["endpoints"]["api"]["url"] == f"https://{outputs['endpoints']['api']['public_address']}:443"
    etcd = stack.of("Volume")["lab-masters-0.etcd"].id
    assert nodes["masters-0"]["volumes"] == {"etcd": {"id": etcd, "device": f"/dev/disk/by-id/virtio-{etcd[:20]}"}}


def test_mtu_input_is_optional_and_output_comes_from_cloud(stack):
    assert [network.inputs.get("mtu") for _, network in sorted(stack.of("Network").items())] == [None, 1450]
    assert [stack.outputs["networks"][name]["mtu"] for name in ("data", "k8s")] == [1500, 1450]


def test_dual_stack_applies_to_ports_rules_and_outputs(stack):
    assert len(stack.of("Port")["lab-masters-1.k8s"].inputs["fixedIps"]) == 2
    ping = stack.of("SecGroupRule")["lab.pool-workers.icmp.all.:_/0"].inputs
    assert (ping["ethertype"], ping["protocol"], ping["remoteIpPrefix"]) == ("IPv6", "ipv6-icmp", "::/0")
    assert stack.outputs["nodes"]["masters-1"]["ipv6_addresses"]["k8s"].startswith("fd00:10::")


def test_nodes_of_cluster_register_no_outputs(stack):
    """Each registration that changes a value rewrites the whole state."""
    assert not {node.urn for node in stack.of("oscluster:index:Node").values()} & stack.component_outputs.keys()
    pool = stack.of("oscluster:index:ServerGroup")["lab-masters"]
    assert stack.component_outputs[pool.urn] == {"addresses": stack.outputs["pool_ips"]["masters"]["k8s"]}
