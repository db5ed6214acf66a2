import subprocess
import sys

import pytest

from oscluster.errors import OsclusterError

TFVARS_WITH_COUNTS = """
cluster_name = "blue"
image = "Debian 12"
az_list = ["a", "b"]
number_of_bastions = 1
number_of_k8s_masters = 1
number_of_k8s_masters_no_floating_ip = "2"
number_of_k8s_nodes = 1
number_of_k8s_nodes_no_floating_ip = 2
number_of_gfs_nodes_no_floating_ip = 1
gfs_volume_size_in_gb = 150
flavor_k8s_master = 3
flavor_k8s_node = "<UUID>"
k8s_master_fips = ["203.0.113.7"]
network_name = "Blue Net"
subnet_cidr = "10.4.0.0/24"
floatingip_pool = "wan"
bastion_allowed_remote_ips = ["192.0.2.0/24", "me"]
worker_allowed_ports = [
  { "protocol" = "icmp", "port_range_min" = 0, "port_range_max" = 0 },
  {
    port_range_min   = 80 # the site
    port_range_max   = 80
    remote_ip_prefix = "198.51.100.0/24"
  },
]
use_access_ip = 0
"""


def test_counts_convert_to_pools_with_floating_ips_on_public_nodes_only(convert_sources):
    nodes = convert_sources("kubespray", TFVARS_WITH_COUNTS).spec.nodes
    assert {name: (node.role, str(node.settings.floating_ip)) for name, node in nodes.items()} == {
        "bastion-0": ("bastion", "True"),
        "masters-0": ("master", "203.0.113.7"),
        "masters-1": ("master", "False"),
        "masters-2": ("master", "False"),
        "workers-0": ("worker", "True"),
        "private-workers-0": ("worker", "False"),
        "private-workers-1": ("worker", "False"),
        "gluster-0": ("other", "False"),
    }
    assert [nodes[name].settings.flavor for name in ("masters-1", "workers-0")] == ["3", "CHANGE-ME"]
    assert nodes["gluster-0"].settings.volumes["gluster"].size_gb == 150


def test_ingress_contains_only_explicit_rules(convert_sources):
    result = convert_sources("kubespray", TFVARS_WITH_COUNTS)
    assert (result.stack["external_network"], result.stack["networks"]) == (
        "wan",
        {"blue-net": {"cidr": "10.4.0.0/24"}},
    )
    assert result.stack["ssh"] == {"allow_from": ["192.0.2.0/24"]}
    assert result.spec.pools["masters"].ingress == ()
    assert result.stack["pools"]["workers"]["ingress"] == [
        {"protocol": "icmp", "allow_from": ["0.0.0.0/0"]},
        {"ports": 80, "protocol": "tcp", "allow_from": ["198.51.100.0/24"]},
    ]
    for expected_note in (
        "1.src:17: bastion_allowed_remote_ips",
        "`use_access_ip`",
        "port 6443",
        "Kubespray's default is 2",
    ):
        assert expected_note in result.notes


def test_named_nodes_convert_to_node_overrides(convert_sources):
    result = convert_sources(
        "kubespray",
        """
        number_of_etcd = 1
        k8s_masters = { "one" = { az = "a", flavor = "m", floating_ip = true, etcd = true } }
        k8s_nodes = {
          "x" = { az = "a", flavor = "s", floating_ip = false }
          "y" = { az = "a", flavor = "l", floating_ip = true, root_volume_size_in_gb = 20 }
        }
        k8s_master_loadbalancer_enabled = true
        k8s_master_loadbalancer_listener_port = "443"
        """,
    )
    node_x, node_y = (result.spec.nodes[f"workers-{index}"] for index in (0, 1))
    assert (node_x.hostname, node_x.settings.flavor, node_x.settings.floating_ip) == ("prod-k8s-node-x", "s", False)
    assert (node_y.settings.flavor, node_y.settings.floating_ip, node_y.settings.root_volume.size_gb) == ("l", True, 20)
    assert result.spec.pools["masters"].groups == ("etcd",)
    assert result.spec.endpoints["api"].ports == ((443, 6443),)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a = 1\nb = [1,,]", "1.src:2: invalid HCL"),
        ('number_of_k8s_nodes = "many"', "1.src:1: number_of_k8s_nodes: 'many' is not a non-negative integer"),
        ("number_of_k8s_masters = 99999999999", "exceed the limit of 20,000"),
        pytest.param("a = 1\n" * 40_000, "more than 200,000 characters", id="long"),
        pytest.param("a = " + "[" * 900 + "]" * 900, "nested too deeply", id="deep"),
    ],
)
def test_invalid_tfvars_error_states_cause(convert_sources, text, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        convert_sources("kubespray", text)


def test_missing_hcl_parser_error_names_the_extra(write_file):
    # A lazy import resolves once per process, so the test needs a new one.
    script = "import sys; sys.modules.update(hcl2=None, lark=None); from oscluster.cli import main; main()"
    command = [sys.executable, "-c", script, "convert", "kubespray", write_file("cluster.tfvars", TFVARS_WITH_COUNTS)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 1
    assert process.stderr.endswith("Install it with: pip install 'oscluster[convert]'\n")


@pytest.mark.parametrize(
    ("cidrs", "expected_destinations"),
    [('["10.0.0.0/8", "9.9.9.9"]', [["10.0.0.0/8", "9.9.9.9/32"]]), ("[]", []), ('["0.0.0.0/0"]', None)],
)
def test_allowed_egress_ips_restrict_every_pool(convert_sources, cidrs, expected_destinations):
    spec = convert_sources("kubespray", f"{TFVARS_WITH_COUNTS}k8s_allowed_egress_ips = {cidrs}").spec
    for pool in spec.pools.values():
        destinations = None if pool.egress is None else [list(map(str, rule.allow_to)) for rule in pool.egress]
        assert destinations == expected_destinations
