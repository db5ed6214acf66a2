import pytest

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan

ROOT_TEMPLATE = """
heat_template_version: rocky
parameters:
  size: {type: number, default: 1}
  zones: {type: comma_delimited_list, default: "a, b"}
resources:
  key: {type: OS::Nova::KeyPair, properties: {name: {get_param: OS::stack_name}}}
  back_net: {type: OS::Neutron::Net}
  back_subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: back_net}, cidr: 10.2.0.0/24, enable_dhcp: false}
  front: {type: Site::Network}
  server_group: {type: OS::Nova::ServerGroup, properties: {policies: [anti-affinity]}}
  masters:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: size}
      resource_def:
        type: Site::Node
        properties: &node
          name: {list_join: ["-", [{get_param: OS::stack_name}, "m%index%"]]}
          index: "%index%"
          zones: {get_param: zones}
          front: {get_attr: [front, id]}
          back: {get_resource: back_net}
          group: {get_resource: server_group}
  spares:
    type: OS::Heat::ResourceGroup
    depends_on: masters
    properties:
      count: 0
      resource_def: {type: Site::Node, properties: {<<: *node, name: "spare%index%", node_type: worker}}
"""
NETWORK_TEMPLATE = """
heat_template_version: rocky
resources:
  network: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network_id: {get_resource: network}, cidr: 10.1.0.0/24}}
  router: {type: OS::Neutron::Router, properties: {external_gateway_info: {network: wan}}}
  interface: {type: OS::Neutron::RouterInterface, properties: {subnet: {get_resource: subnet}}}
outputs:
  id: {value: {get_resource: network}}
"""
NODE_TEMPLATE = """
heat_template_version: rocky
parameters: {flavor: {type: string, default: tiny}}
resources:
  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      flavor: {get_param: flavor}
      key_name: {get_param: OS::stack_name}
      availability_zone: {get_param: [zones, {get_param: index}]}
      scheduler_hints: {group: {get_param: group}}
      block_device_mapping_v2: [{volume_id: {get_resource: root}}]
      networks: [{network: {get_param: back}}, {port: {get_resource: port}}]
  port:
    type: OS::Neutron::Port
    properties: {network: {get_param: front}, security_groups: [{get_resource: firewall}, site]}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
      - {protocol: tcp, port_range_min: 80, port_range_max: 81, remote_ip_prefix: 192.0.2.0/24}
      - {protocol: tcp, remote_mode: remote_group_id}
      - {protocol: udp, direction: egress}
      - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: {get_param: unset}}
  public: {type: OS::Neutron::FloatingIP, properties: {floating_network: wan, port_id: {get_resource: port}}}
  root: {type: OS::Cinder::Volume, properties: {size: 30, image: debian}}
  logs_volume: {type: OS::Cinder::Volume, properties: {size: 5, volume_type: ssd}}
  attach:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: logs_volume}}
  wait: {type: OS::Heat::WaitCondition}
"""
ENVIRONMENT = """
resource_registry: {Site::Network: ../parts/network.yaml, Site::Node: ../parts/node.yaml}
parameters: {size: 2}
parameter_defaults: {flavor: big}
"""


@pytest.fixture
def source_paths(write_file):
    texts = {
        "parts/node.yaml": NODE_TEMPLATE,
        "parts/network.yaml": NETWORK_TEMPLATE,
        "env/a.yaml": ENVIRONMENT,
        "root.yaml": ROOT_TEMPLATE,
    }
    return [write_file(name, text) for name, text in texts.items()]


def render_server(name, properties="", attributes=""):
    return f"\n  {name}: {{type: OS::Nova::Server, {attributes} properties: {{image: i, flavor: f, {properties}}}}}"


def test_resource_group_of_nested_templates_converts_to_pool(convert_sources, source_paths):
    result = convert_sources("heat", *source_paths[2:])
    pool = result.spec.pools["masters"]
    assert [node.hostname for node in result.spec.nodes.values()] == ["prod-m0", "prod-m1"]
    assert (pool.image, pool.flavor, pool.zones, pool.affinity) == ("debian", "big", ("a", "b"), "anti-affinity")
    assert (pool.root_volume.size_gb, pool.volumes["logs"].size_gb, pool.volumes["logs"].type) == (30, 5, "ssd")
    assert "nodes" not in result.stack and "ssh" not in result.stack
    assert "parts/node.yaml:31: wait: omitted: this OS::Heat::WaitCondition" in result.notes


def test_floating_ip_network_is_routed_and_listed_first(convert_sources, source_paths):
    result = convert_sources("heat", *source_paths[2:])
    assert list(result.stack["networks"].items()) == [
        ("front", {"cidr": "10.1.0.0/24"}),
        ("back", {"cidr": "10.2.0.0/24", "dhcp": False}),
    ]
    assert result.stack["external_network"] == "wan"
    assert result.spec.nodes["masters-0"].networks == ("front", "back")
    assert result.spec.pools["masters"].floating_ip is True


def test_ingress_omits_egress_remote_group_and_unresolved_rules(convert_sources, source_paths):
    defaults = convert_sources("heat", *source_paths[2:]).stack["defaults"]
    assert defaults["ingress"] == [{"ports": "80-81", "protocol": "tcp", "allow_from": ["192.0.2.0/24"]}]
    assert defaults["security_groups"] == ["site"]


def test_security_group_rule_resource_defaults_to_tcp(convert_sources):
    template = """resources:
  group: {type: OS::Neutron::SecurityGroup}
  ssh:
    type: OS::Neutron::SecurityGroupRule
    properties: {security_group: {get_resource: group}, port_range_min: 22, port_range_max: 22}"""
    pool = convert_sources("heat", template + render_server("db", "security_groups: [{get_resource: group}]")).stack[
        "pools"
    ]["db"]
    assert pool["ingress"] == [{"ports": 22, "protocol": "tcp", "allow_from": ["0.0.0.0/0"]}]


@pytest.mark.parametrize(
    ("protocol", "expected_rules", "expected_note"),
    [
        ("132", [("sctp", ((8, 8),))], ""),
        ("33", [], "omitted: a firewall rule with ports"),
        ("null", [], "omitted: a firewall rule with ports"),
        ("icmp", [("icmp", ())], "assumed: all ICMP types"),
    ],
)
def test_rule_port_range_is_converted_or_reported(convert_sources, protocol, expected_rules, expected_note):
    rule = f"{{protocol: {protocol}, port_range_min: 8, port_range_max: 8}}"
    template = f"resources:\n  group: {{type: OS::Neutron::SecurityGroup, properties: {{rules: [{rule}]}}}}"
    result = convert_sources("heat", template + render_server("db", "security_groups: [{get_resource: group}]"))
    assert [(rule.protocol, rule.ports) for rule in result.spec.pools["db"].ingress] == expected_rules
    assert expected_note in result.notes


@pytest.mark.parametrize("zones", ["aaab", "aabb", "abab", "abba", "abcb", "abcab"])
def test_planned_zones_match_server_zones(convert_sources, zones):
    servers = [render_server(f"web{number}", f"availability_zone: {zone}") for number, zone in enumerate(zones)]
    plan = make_plan(convert_sources("heat", "resources:" + "".join(servers)).spec)
    assert "".join(node.server.zone for node in plan.nodes.values()) == zones


@pytest.mark.parametrize("boot_attribute", ["device_name: vda", "device_name: /dev/vda", "boot_index: 0"])
def test_boot_volume_is_detected_at_any_list_index(convert_sources, boot_attribute):
    mappings = f"block_device_mapping_v2: [{{volume_size: 9}}, {{volume_size: 5, image: debian, {boot_attribute}}}]"
    pool = convert_sources(
        "heat", f"resources: {{db: {{type: OS::Nova::Server, properties: {{{mappings}}}}}}}"
    ).spec.pools["db"]
    assert (pool.image, pool.root_volume.size_gb, pool.volumes["data"].size_gb) == ("debian", 5, 9)


def test_empty_group_converts_to_pool_with_role_and_dependencies(convert_sources, source_paths):
    pool = convert_sources("heat", *source_paths[2:]).spec.pools["spares"]
    assert (pool.count, pool.role, pool.after, pool.hostname) == (0, "worker", ("masters",), "spare%index%")


def test_passing_nested_templates_explicitly_gives_same_output(convert_sources, source_paths):
    assert convert_sources("heat", *source_paths).text == convert_sources("heat", *source_paths[2:]).text


def test_later_environment_overrides_earlier_one(convert_sources, source_paths):
    assert list(convert_sources("heat", *source_paths, "parameters: {size: 1}").spec.nodes) == ["masters-0"]


def test_server_of_unknown_type_is_inferred_from_properties(convert_sources):
    result = convert_sources(
        "heat",
        """
        resources:
          workers:
            type: OS::Heat::ResourceGroup
            properties:
              count: 3
              removal_policies: [{resource_list: ["1"]}]
              resource_def:
                type: Machine
                properties: {node_flavor: 4, image: {get_param: image}, lan_network: lan, public_net_id: wan, extra: 1}
          other: {type: unknown.yaml}
        """,
    )
    assert list(result.spec.nodes) == ["workers-0", "workers-2", "workers-3"]
    assert (result.spec.pools["workers"].flavor, result.spec.pools["workers"].floating_ip) == ("4", True)
    assert result.stack["networks"] == {"lan": {"existing": "lan"}}
    assert "image: CHANGE-ME  # missing" in result.text
    for expected_note in ("assumed: type `Machine`", "omitted: `extra`", "type `unknown.yaml` was not found"):
        assert expected_note in result.notes


def test_numbered_servers_convert_to_one_pool_with_fixed_addresses(convert_sources):
    servers = [render_server(f"web{n}", f"networks: [{{network: lan, fixed_ip: 10.0.0.{n}}}]") for n in (5, 6)]
    result = convert_sources("heat", "resources:" + "".join(servers) + render_server("db", "key_name: ops"))
    assert list(result.spec.nodes) == ["web-0", "web-1", "db-0"]
    assert result.stack["nodes"]["web-1"] == {"addresses": {"lan": "10.0.0.6"}}
    assert result.stack["ssh"] == {"existing_keypair": "ops"}


def test_same_server_name_in_two_nested_stacks_gives_two_pools(convert_sources, write_file):
    write_file("one.yaml", "resources:" + render_server("host"))
    result = convert_sources("heat", "resources: {bastion: {type: one.yaml}, proxy: {type: one.yaml}}")
    assert {name: node.role for name, node in result.spec.nodes.items()} == {"bastion-0": "bastion", "proxy-0": "other"}


def test_template_network_referenced_by_name_is_not_marked_existing(convert_sources):
    network = "resources:\n  inner: {type: OS::Neutron::Net, properties: {name: lan}}"
    result = convert_sources("heat", network + render_server("db", "networks: [{network: lan}]"))
    assert result.stack["networks"] == {"inner": {"cidr": "10.128.0.0/24"}}
    assert result.stack["external_network"] == "none"
    assert "assumed: 10.128.0.0/24" in result.notes


def test_server_with_false_condition_is_omitted_and_reported(convert_sources):
    template = "conditions: {big: {equals: [a, b]}, small: {not: big}}\nresources:"
    result = convert_sources(
        "heat",
        template
        + render_server("x", attributes="condition: big,")
        + render_server("y", attributes="condition: small,"),
    )
    assert list(result.spec.nodes) == ["y-0"]
    assert "1.src:3: x: omitted: the resource's condition is false" in result.notes


def test_unresolved_count_is_marked_missing(convert_sources):
    group = "{count: {get_param: n}, resource_def: {type: OS::Nova::Server, properties: {image: i, flavor: f}}}"
    result = convert_sources("heat", f"resources: {{workers: {{type: OS::Heat::ResourceGroup, properties: {group}}}}}")
    assert "count: 1  # missing" in result.text
    assert "--set pools.workers.count=VALUE" in result.notes


def test_environment_without_template_is_rejected(convert_sources):
    with pytest.raises(OsclusterError, match="no file is a Heat template"):
        convert_sources("heat", "parameters: {size: 1}")


def test_existing_resource_name_derived_from_stack_name_is_marked_missing(convert_sources):
    name = "{list_join: ['-', [{get_param: OS::stack_name}, lan]]}"
    properties = f"name: {name}, key_name: {name}, security_groups: [{name}], networks: [{{network: {name}}}]"
    result = convert_sources("heat", "resources:" + render_server("db", properties))
    assert result.text.count("%cluster%") == result.text.count("hostname") == 1
    assert result.notes.count("missing: the source does not set this value") == 3
