"""The variables of the Kubespray export."""

import pytest
import yaml

from oscluster.export.formats import export_stacks
from tests.support.stack_outputs import BASIC_POOLS, create_outputs
from tests.support.stacks import get_diagnostics

NETWORKS = {"k8s": {"cidr": "10.1.0.0/24", "mtu": 1450}, "data": {"cidr": "10.2.0.0/24", "mtu": 9000}}


def export_inventory(*stacks):
    return yaml.safe_load(export_stacks("kubespray", {f"s{index}": each for index, each in enumerate(stacks)}).text)[
        "all"
    ]


def test_load_balancer_gives_fixed_address_and_certificate_names():
    endpoints = {
        "a-web": {"pool": "workers", "ports": 6443},
        "a-metrics": {"pool": "masters", "ports": 9100},
        "control": {"pool": "masters", "ports": [22, "443:6443"], "dns_name": "api"},
    }
    outputs = create_outputs(BASIC_POOLS, endpoints=endpoints, dns_records={"zone": "example.org"})
    api, variables = outputs["endpoints"]["control"], export_inventory(outputs)["vars"]
    assert variables["loadbalancer_apiserver"] == {"address": api["address"], "port": 443}
    assert variables["supplementary_addresses_in_ssl_keys"] == [
        *(api["address"], api["public_address"], "api.example.org"),
        *(outputs["nodes"]["masters-0"]["floating_ip"], "c-masters-0.example.org"),
    ]
    assert "kube_vip_enabled" not in variables


def test_endpoint_named_api_has_precedence_and_sets_the_api_port():
    endpoints = {"a": {"pool": "masters", "ports": 6443}, "api": {"pool": "masters", "ports": "443:8443"}}
    outputs = create_outputs(BASIC_POOLS, endpoints=endpoints)
    variables = export_inventory(outputs)["vars"]
    assert variables["loadbalancer_apiserver"] == {"address": outputs["endpoints"]["api"]["address"], "port": 443}
    assert variables["kube_apiserver_port"] == 8443


def test_virtual_ip_enables_kube_vip_and_keeps_the_local_proxy():
    endpoints = {"api": {"pool": "masters", "via": "virtual_ip", "address": "10.10.0.5"}}
    variables = export_inventory(create_outputs(BASIC_POOLS, endpoints=endpoints))["vars"]
    assert (variables["kube_vip_address"], variables["kube_vip_enabled"]) == ("10.10.0.5", True)
    assert "loadbalancer_apiserver" not in variables


@pytest.mark.parametrize(("ipv6", "expected_mtu"), [({}, 1400), ({"ipv6": {"cidr": "fd00:1::/64"}}, 1380)])
def test_mtu_and_ids_are_those_of_the_primary_network(ipv6, expected_mtu):
    outputs = create_outputs(BASIC_POOLS, networks=NETWORKS | {"k8s": NETWORKS["k8s"] | ipv6})
    inventory, network = export_inventory(outputs), outputs["networks"]["k8s"]
    variables = inventory["vars"]
    assert (variables["calico_mtu"], variables["cilium_mtu"]) == (expected_mtu, 1450)
    assert variables["external_openstack_network_internal_networks"] == ["c-k8s"]
    assert variables["external_openstack_lbaas_network_id"] == network["id"]
    assert variables["external_openstack_lbaas_subnet_id"] == network["subnet_id"]
    assert ("ip6" in inventory["hosts"]["c-workers-0"]) == bool(ipv6)


def test_worker_stack_gets_the_endpoint_and_provider_of_the_core_stack():
    core = create_outputs(
        {"masters": {"count": 1}}, endpoints={"api": {"pool": "masters", "ports": 6443, "provider": "ovn"}}
    )
    workers = create_outputs({"workers": {"count": 1}}, name="w")
    variables = export_inventory(workers, core | {"region": "one", "external_network_id": "public-id"})["vars"]
    assert variables["loadbalancer_apiserver"]["address"] == core["endpoints"]["api"]["address"]
    keys = ("lbaas_provider", "lbaas_method", "lbaas_floating_network_id", "region")
    assert [variables[f"external_openstack_{key}"] for key in keys] == ["ovn", "SOURCE_IP_PORT", "public-id", "one"]


def test_taints_are_host_variables_only_where_set():
    taints = ["dedicated=gpu:NoSchedule", "example.org/spot:NoExecute"]
    hosts = export_inventory(create_outputs(BASIC_POOLS | {"workers": {"count": 1, "taints": taints}}))["hosts"]
    assert hosts["c-workers-0"]["node_taints"] == taints
    assert "node_taints" not in hosts["c-masters-0"]


@pytest.mark.parametrize("taint", ["gpu", "a=b:Never", "a=b:NoSchedule --all", "-a:NoSchedule", "a={{x}}:NoSchedule"])
def test_invalid_taint_is_rejected(taint):
    pools = {"workers": {"count": 1, "image": "i", "flavor": "f", "taints": taint}}
    (diagnostic,) = get_diagnostics(yaml.safe_dump({"pools": pools}))
    assert "is not a taint" in diagnostic.message


def test_outputs_of_an_older_release_are_exported_with_a_note():
    outputs = create_outputs(BASIC_POOLS, endpoints={"api": {"pool": "masters", "ports": 6443}})
    del outputs["networks"]["main"]["name"], outputs["endpoints"]["api"]["pools"], outputs["ssh_private_key"]
    result = export_stacks("kubespray", {"c": outputs})
    assert "loadbalancer_apiserver" not in result.text
    assert [note.hint for note in result.notes] == ["Run: pulumi up --stack c"]
