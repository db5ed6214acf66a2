"""A load balancer's flavor and zone, and the server group rule, reach the cloud."""

import pytest

from tests.e2e.examples import get_octavia_resource


@pytest.mark.soak
def test_flavor_zone_and_servers_per_host_are_applied(create_harness):
    harness = create_harness()
    octavia, name = harness.admin.load_balancer, harness.project.name
    profile = octavia.create_flavor_profile(name=name, provider_name="amphora", flavor_data="{}")
    flavor = octavia.create_flavor(name=name, flavor_profile_id=profile.id)
    profile = octavia.create_availability_zone_profile(name=name, provider_name="amphora", availability_zone_data="{}")
    octavia.create_availability_zone(name=name, availability_zone_profile_id=profile.id)
    harness.write_file(
        {
            "pools": {"workers": {"count": 1, "affinity": "anti-affinity", "max_server_per_host": 2}},
            "endpoints": {"dns": {"pool": "workers", "ports": 53, "protocol": "udp", "flavor": name, "zone": name}},
        }
    )
    harness.edit_file({"endpoints": {"dns": {"health_check": {"interval": 3}}}})
    harness.up()
    (balancer,), (monitor,) = (get_octavia_resource(harness, each) for each in ("loadbalancers", "healthmonitors"))
    assert (balancer["flavor_id"], balancer["availability_zone"]) == (flavor.id, name)
    assert (monitor["type"], monitor["delay"], monitor["timeout"]) == ("UDP-CONNECT", 3, 3)
    (group,) = harness.cloud.compute.get("/os-server-groups", microversion="2.64").json()["server_groups"]
    assert group["rules"] == {"max_server_per_host": 2}
    harness.assert_empty_preview(refresh=True)
