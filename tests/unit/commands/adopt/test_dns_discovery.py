import pytest

from oscluster.plan.inventory import ResourceKind

SERVERS = ("master-0", "worker-0", "worker-1", "worker-2")


def add_record_set(cloud, name, address, ttl=None):
    cloud.add_object(ResourceKind.DNS_ZONE, "zone", name="example.org.", ttl=60)
    fields = {"name": f"{name}.example.org.", "type": "A", "records": [address], "ttl": ttl, "zone_id": "zone"}
    cloud.add_object(ResourceKind.RECORD_SET, f"record-{name}", **fields)


def list_adopted_names(discovery):
    return {id_.removeprefix("record-") for id_ in discovery.mapping.owned_ids if id_.startswith("record-")}


@pytest.mark.parametrize(("is_public", "expected_settings"), [(True, {}), (False, {"node_addresses": "fixed"})])
def test_node_records_select_the_kind_of_address(cloud, is_public, expected_settings):
    cloud.add_floating_ip("198.51.100.7", "master-0")
    for name in SERVERS:
        add_record_set(cloud, name, "198.51.100.7" if is_public and name == "master-0" else cloud.get_address(name))
    discovery = cloud.discover()
    assert discovery.file["dns_records"] == {"zone": "example.org.", "ttl": 60} | expected_settings
    assert list_adopted_names(discovery) == set(SERVERS)


def test_incomplete_node_records_and_foreign_records_stay(cloud):
    cloud.add_load_balancer("api", ["master-0"])
    for name, address in (("master-0", cloud.get_address("master-0")), ("api", "10.0.0.200"), ("a", "10.0.0.200")):
        add_record_set(cloud, name, address, ttl=300)
    cloud.foreign_ids.add("record-a")
    discovery = cloud.discover()
    assert discovery.file["dns_records"] == {"zone": "example.org.", "node_addresses": "none"}
    assert discovery.file["endpoints"]["api"]["dns_name"] == "api"
    assert list_adopted_names(discovery) == {"api"}
    assert "the A record master-0.example.org." in discovery.omissions
