import pytest
import yaml

from oscluster.errors import OsclusterError
from oscluster.export.formats import export_stacks
from oscluster.export.hosts import read_hosts
from oscluster.export.logins import infer_ssh_user
from oscluster.export.output_types import EndpointOutput, NetworkOutput, NodeOutput, StackOutputs
from tests.support.stack_outputs import BASIC_POOLS, JUMP_HOST, POOLS_WITH_BASTION, create_outputs


def get_routes(*stack_outputs):
    hosts = read_hosts(dict(enumerate(stack_outputs)))
    return {host.node_name: (host.ssh_address, format_jumps(host)) for host in hosts}


def format_jumps(host):
    if not (bastion := host.bastion):
        return host.jump_host
    return ",".join(filter(None, [bastion.jump_host, f"{bastion.ssh_user}@{bastion.ssh_address}"]))


def get_groups(export_format, outputs):
    children = yaml.safe_load(export_stacks(export_format, {"c": outputs}).text)["all"]["children"]
    return {name: [*group.get("hosts", ()), *group.get("children", ())] for name, group in children.items()}


@pytest.mark.parametrize("jump_host", [None, JUMP_HOST])
def test_route_without_bastion_uses_floating_ip_or_else_jump_host(jump_host):
    outputs = create_outputs(BASIC_POOLS) | {"ssh_jump": jump_host}
    master, worker = outputs["nodes"].values()
    assert get_routes(outputs) == {
        "masters-0": (master["floating_ip"], None),
        "workers-0": (worker["address"], jump_host),
    }


@pytest.mark.parametrize(("jump_host", "expected_prefix"), [(None, ""), (JUMP_HOST, JUMP_HOST + ",")])
def test_route_uses_bastion_even_for_node_with_floating_ip(jump_host, expected_prefix):
    outputs = create_outputs(POOLS_WITH_BASTION) | {"ssh_jump": jump_host}
    bastion, master, worker = outputs["nodes"].values()
    expected_proxy_jump = f"{expected_prefix}debian@{bastion['floating_ip']}"
    assert get_routes(outputs) == {
        "bastion-0": (bastion["floating_ip"], jump_host),
        "masters-0": (master["address"], expected_proxy_jump),
        "workers-0": (worker["address"], expected_proxy_jump),
    }


def test_route_uses_address_on_network_shared_with_bastion():
    networks = {"a": {"cidr": "10.1.0.0/24"}, "b": {"cidr": "10.2.0.0/24"}}
    pools = {"bastion": {"count": 1, "networks": "a"}, "workers": {"count": 1, "networks": ["b", "a"]}}
    assert get_routes(create_outputs(pools, networks=networks))["workers-0"][0].startswith("10.1.0.")


def test_route_uses_bastion_of_other_stack_only_on_shared_network():
    bastion_stack, other_stack = create_outputs(POOLS_WITH_BASTION), create_outputs({"compute": {"count": 1}}, name="d")
    assert get_routes(other_stack, bastion_stack)["compute-0"][1] is None
    other_stack["networks"] = bastion_stack["networks"]
    assert get_routes(other_stack, bastion_stack)["compute-0"][1] == get_routes(bastion_stack)["workers-0"][1]


def test_hosts_are_sorted_by_numeric_index():
    outputs = create_outputs(BASIC_POOLS)
    worker = outputs["nodes"]["workers-0"]
    outputs["nodes"] = {f"workers-{index}": worker | {"index": index, "hostname": f"w{index}"} for index in (10, 2)}
    assert get_groups("ansible", outputs)["workers"] == ["w2", "w10"]


def test_kubespray_etcd_group_defaults_to_masters():
    assert get_groups("kubespray", create_outputs(BASIC_POOLS))["etcd"] == ["c-masters-0"]
    assert get_groups("kubespray", create_outputs({"masters": {"count": 1}, "etcd": {"count": 1}}))["etcd"] == [
        "c-etcd-0"
    ]


def test_kubespray_group_membership_ignores_pool_name():
    pools = {"masters": {"count": 1, "groups": "kube_node"}, "kube_node": {"count": 1, "role": "other"}}
    assert get_groups("kubespray", create_outputs(pools, name="My_C"))["kube_node"] == ["my-c-masters-0"]


@pytest.mark.parametrize("export_format", ["ansible", "kubespray", "ssh-config", "hosts"])
def test_export_ignores_omitted_empty_values_and_excludes_private_key(export_format):
    def drop_empty_values(value):
        if not isinstance(value, dict):
            return value
        return {key: drop_empty_values(item) for key, item in value.items() if item not in (None, [], {})}

    outputs = create_outputs(POOLS_WITH_BASTION)
    assert "PRIVATE KEY" in outputs["ssh_private_key"]
    result = export_stacks(export_format, {"c": outputs})
    assert result == export_stacks(export_format, {"c": drop_empty_values(outputs)})
    assert "PRIVATE KEY" not in repr(result)


def test_hosts_export_equals_hosts_output():
    assert export_stacks("hosts", {"c": create_outputs(BASIC_POOLS)}).text == create_outputs(BASIC_POOLS)["hosts"]


@pytest.mark.parametrize("key", ["hostname", "ssh_user", "address", "floating_ip", "id", "ssh_jump"])
@pytest.mark.parametrize("text", ["a\n  ProxyCommand id", "a -oProxyCommand=id", "-oX", "*", "{{ 1 }}"])
def test_value_with_ssh_or_template_syntax_is_rejected(key, text):
    outputs = create_outputs(BASIC_POOLS)
    (outputs if key == "ssh_jump" else outputs["nodes"]["workers-0"])[key] = text
    with pytest.raises(OsclusterError, match="outputs of stack c are malformed"):
        export_stacks("ssh-config", {"c": outputs})


@pytest.mark.parametrize("outputs", [{}, {"nodes": "[secret]"}, {"nodes": {"a": 1}}])
def test_missing_or_malformed_nodes_error_suggests_pulumi_up(outputs):
    with pytest.raises(OsclusterError, match="pulumi up --stack c"):
        export_stacks("ansible", {"c": outputs})


def test_duplicate_host_name_is_rejected():
    with pytest.raises(OsclusterError, match="2 nodes have the host name 'c-masters-0'"):
        export_stacks("ansible", {"a": create_outputs(BASIC_POOLS), "b": create_outputs(BASIC_POOLS)})


def test_configured_ssh_user_takes_precedence_and_unknown_user_is_reported():
    pools = {"masters": {"count": 1, "ssh_user": "ops"}, "workers": {"count": 1, "image": "golden"}}
    result = export_stacks("ssh-config", {"c": create_outputs(pools)})
    assert [line for line in result.text.splitlines() if "User" in line] == ["  User ops"]
    assert "SSH user from the image name for workers" in str(result.notes[-1])


@pytest.mark.parametrize(
    ("image", "expected_user"),
    [
        ("Ubuntu 24.04 LTS", "ubuntu"),
        ("noble-server-cloudimg-amd64", "ubuntu"),
        ("debian13", "debian"),
        ("Fedora-CoreOS-41", "core"),
        ("Fedora-Cloud-41", "fedora"),
        ("Featured-RockyLinux9", "rocky"),
        ("CentOS-7-x86_64", "centos"),
        ("CentOS Stream 9", "cloud-user"),
        ("research-aarch64", None),
        ("Attempt to boot from volume - no image supplied", None),
    ],
)
def test_ssh_user_is_inferred_from_image_name(image, expected_user):
    assert infer_ssh_user(image) == expected_user


def test_output_types_declare_every_key_that_the_program_exports():
    endpoints = {"api": {"pool": "masters", "ports": 6443, "scheme": "https"}}
    outputs = create_outputs(BASIC_POOLS, endpoints=endpoints)
    assert outputs.keys() == StackOutputs.__annotations__.keys() - {"magnum"}
    assert outputs["nodes"]["masters-0"].keys() == NodeOutput.__annotations__.keys()
    assert outputs["endpoints"]["api"].keys() == EndpointOutput.__annotations__.keys()
    [network] = outputs["networks"].values()
    assert network.keys() == NetworkOutput.__annotations__.keys() - {"ipv6_subnet_id", "ipv6_cidr"}
