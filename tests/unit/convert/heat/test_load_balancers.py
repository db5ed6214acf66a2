import pytest

from tests.unit.convert.heat.builders import make_network, make_reference, make_resource, make_server


def get_attribute(name, attribute):
    return {"get_attr": [name, attribute]}


def make_listener(name, port, servers=("web1", "web2", "canary"), protocol="TCP", **properties):
    pool = make_reference(f"{name}_pool")
    monitor = {"type": "HTTPS", "url_path": "/readyz", "expected_codes": "200, 401", "delay": 4, "timeout": 9}
    return {
        name: make_resource(
            "Octavia::Listener", loadbalancer=make_reference("lb"), protocol=protocol, protocol_port=port, **properties
        ),
        f"{name}_pool": make_resource(
            "Octavia::Pool", listener=make_reference(name), protocol="PROXYV2", lb_algorithm="ROUND_ROBIN"
        ),
        f"{name}_monitor": make_resource("Octavia::HealthMonitor", pool=pool, **monitor),
        **{
            f"{name}_{server}": make_resource(
                "Octavia::PoolMember", pool=pool, protocol_port=8443, address=get_attribute(server, "first_address")
            )
            for server in servers
        },
    }


def make_cluster():
    address = get_attribute("address", "floating_ip_address")
    return {
        **make_network("k8s", "10.1.0.0/24", is_routed=True),
        **{name: make_server({"network": make_reference("k8s")}) for name in ("web1", "web2", "canary")},
        "lb": make_resource("Octavia::LoadBalancer", vip_subnet=make_reference("k8s_subnet"), vip_address="10.1.0.9"),
        "address": make_resource(
            "Neutron::FloatingIP", floating_network="wan", port_id=get_attribute("lb", "vip_port_id")
        ),
        "record": make_resource("Designate::RecordSet", zone="example.org.", name="www", type="A", records=[address]),
    }


def test_load_balancer_becomes_endpoint_with_its_options(convert_resources):
    clients = {"allowed_cidrs": ["203.0.113.0/24"]}
    result = convert_resources(
        **make_cluster(),
        **make_listener("first", 443, **clients),
        **make_listener("second", 8443, **clients),
        **make_listener("private", 22, allowed_cidrs=["192.0.2.0/24"]),
    )
    assert result.stack["endpoints"] == {
        "lb": {
            "pool": ["web", "canary"],
            "ports": ["443:8443", 8443],
            "allow_from": ["203.0.113.0/24"],
            "health_check": {"type": "https", "path": "/readyz", "expected_status": "200,401", "interval": 4},
            "proxy_protocol": "v2",
            "network": "k8s",
            "address": "10.1.0.9",
            "floating_ip": True,
            "dns_name": "www",
        }
    }
    assert result.stack["dns_records"] == {"zone": "example.org.", "node_addresses": "none"}
    assert result.notes.count("omitted: this OS::Octavia::Listener") == 1
    assert "a timeout that is longer than `delay`" in result.notes


def test_open_listener_stays_closed_with_a_note(convert_resources):
    result = convert_resources(**make_cluster(), **make_listener("first", 443))
    assert not result.spec.endpoints["lb"].allow_from
    assert "opens a listener to any address" in result.notes


@pytest.mark.parametrize(
    "options", [{"protocol": "TERMINATED_HTTPS"}, {"servers": ["web1"]}, {"servers": ["canary", "lb"]}, {"servers": []}]
)
def test_load_balancer_without_equivalent_is_omitted(convert_resources, options):
    result = convert_resources(**make_cluster(), **make_listener("first", 443, **options))
    assert not {"endpoints", "dns_records"} & result.stack.keys()
    assert "omitted: this OS::Octavia::LoadBalancer" in result.notes
