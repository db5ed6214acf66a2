import pytest

from tests.unit.convert.heat.builders import make_network, make_reference, make_resource, make_server

EXTERNAL_ID = "00000000-0000-4000-8000-00000000000a"


def make_external(type_name, external_id=EXTERNAL_ID):
    return make_resource(type_name) | {"external_id": external_id}


def make_floating_ip(port_name, **properties):
    return make_resource("Neutron::FloatingIP", floating_network="wan", port_id=make_reference(port_name), **properties)


def test_resources_with_external_id_are_existing(convert_resources):
    result = convert_resources(
        campus=make_external("Neutron::Net"),
        rules=make_external("Neutron::SecurityGroup", "site"),
        key=make_external("Nova::KeyPair", "ops"),
        spread=make_external("Nova::ServerGroup"),
        legacy=make_external("Nova::Server"),
        db=make_server(
            {"network": make_reference("campus")},
            security_groups=[{"get_attr": ["rules", "id"]}],
            key_name=make_reference("key"),
            scheduler_hints={"group": make_reference("spread")},
        ),
    )
    pool = result.spec.pools["db"]
    assert list(result.spec.nodes) == ["db-0"]
    assert result.stack["networks"] == {"campus": {"existing": EXTERNAL_ID}}
    assert (pool.security_groups, pool.affinity, pool.scheduler_hints) == (("site",), "none", {"group": EXTERNAL_ID})
    assert result.stack["ssh"] == {"existing_keypair": "ops"}
    assert "legacy: omitted: a resource with `external_id`" in result.notes


@pytest.mark.parametrize(
    "interface",
    [
        {"subnet": "services"},
        {"network": {"get_param": "unset"}},
        {"network": make_reference("unknown")},
        {"port": "existing-port"},
    ],
)
def test_port_without_known_network_is_on_missing_network(convert_resources, interface):
    pairs = {"allowed_address_pairs": [{"ip_address": "10.5.0.100"}]}
    result = convert_resources(
        unknown=make_external("Neutron::Net", {"get_param": "unset"}),
        db=make_server({"network": "management"}),
        proxy=make_server(interface | {"fixed_ip": "10.5.0.11", "port_extra_properties": pairs}),
    )
    node = result.spec.nodes["proxy-0"]
    [name] = node.networks
    assert (result.spec.networks[name].existing, result.spec.networks[name].subnet) == (
        "CHANGE-ME",
        interface.get("subnet"),
    )
    assert (str(node.addresses[name]), str(*node.settings.allowed_addresses)) == ("10.5.0.11", "10.5.0.100/32")
    assert f"--set networks.{name}.existing=VALUE" in result.notes


def test_each_unresolved_parameter_is_one_missing_network(convert_resources):
    first, second = ({"network": {"get_param": name}} for name in "ab")
    nodes = convert_resources(db=make_server(first, second), web=make_server(second)).spec.nodes
    assert len(nodes["db-0"].networks) == 2
    assert nodes["web-0"].networks == nodes["db-0"].networks[1:]


def test_template_subnet_referenced_by_name_selects_its_network(convert_resources):
    resources = make_network("lan", "10.1.0.0/24") | make_network("other", "10.2.0.0/24")
    resources["lan_subnet"]["properties"]["name"] = "inner"
    assert convert_resources(**resources, db=make_server({"subnet": "inner"})).spec.nodes["db-0"].networks == ("lan",)


def test_floating_ip_address_is_reserved_address_of_node(convert_resources):
    result = convert_resources(
        port=make_resource("Neutron::Port", network="lan"),
        address=make_floating_ip("port", floating_ip_address="203.0.113.9"),
        db=make_server({"port": make_reference("port")}),
    )
    assert result.stack["nodes"] == {"db-0": {"floating_ip": "203.0.113.9"}}
    assert "assumed: 203.0.113.9 is allocated to the project" in result.notes


def test_second_floating_ip_is_reported(convert_resources):
    result = convert_resources(
        **{name: make_resource("Neutron::Port", network=name) for name in "ab"},
        **{f"{name}_address": make_floating_ip(name) for name in "ab"},
        db=make_server(*({"port": make_reference(name)} for name in "ab")),
    )
    assert result.spec.nodes["db-0"].networks == ("a", "b")
    assert "omitted: the floating IP on `b`" in result.notes


def test_unrouted_first_network_stays_unrouted(convert_resources):
    result = convert_resources(
        **make_network("private", "10.1.0.0/24"),
        router=make_resource("Neutron::Router", external_gateway_info={"network": "wan"}),
        db=make_server({"network": make_reference("private")}),
    )
    assert result.spec.networks["private"].routed is False


@pytest.mark.parametrize(
    ("resources", "expected_note"),
    [
        ({"db": make_server({"network": "a", "port_extra_properties": {"qos_policy": "x"}})}, "`qos_policy`"),
        ({"db": make_server({"network": "a", "port_extra_properties": {"admin_state_up": False}})}, "`admin_state_up`"),
        ({"db": make_server() | {"deletion_policy": "retain"}}, "deletion_policy: omitted"),
        (make_network("lan", "10.1.0.0/24", value_specs={"router:external": True}), "`router:external`"),
        ({name: make_server({"network": "a", "subnet": name}) for name in ("db", "web")}, "omitted: subnet `web`"),
    ],
)
def test_unconverted_setting_is_reported(convert_resources, resources, expected_note):
    assert expected_note in convert_resources(**resources).notes
