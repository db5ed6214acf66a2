"""Adoption of DNS records and load balancer options."""

import pytest
import yaml

from tests.e2e.adoption.clusters import DIRECTORY, assert_in_sync, create_heat_stack
from tests.e2e.dns import create_record_set, create_zone, get_record_sets, get_records


@pytest.mark.soak
def test_only_the_records_of_the_source_are_adopted(create_harness, sandbox):
    sandbox.up(["designate", "heat"])
    harness = create_harness()
    zone = create_zone(harness)
    template = (DIRECTORY / "heat_services.yaml").read_text().replace("ZONE", zone["name"])
    create_heat_stack(harness, "old", template=template)
    create_record_set(harness, zone, "a-manual", "A", *get_records(harness, zone)["api", "A"])
    before = {key: (each["id"], each["records"]) for key, each in get_record_sets(harness, zone).items()}

    text = harness.run_oscluster("adopt", harness.stack, "--heat-stack", "old", "--yes").text
    assert f"the CNAME record www.{zone['name']}" in text
    stack_file = yaml.safe_load(harness.path.read_text())
    assert stack_file["dns_records"] == {"zone": zone["name"], "ttl": zone["ttl"]}
    (endpoint,) = stack_file["endpoints"].values()
    assert (endpoint["dns_name"], endpoint["proxy_protocol"], len(endpoint["pool"])) == ("api", "v1", 2)
    assert endpoint["health_check"] == {"type": "https", "path": "/readyz"}
    assert {key: (each["id"], each["records"]) for key, each in get_record_sets(harness, zone).items()} == before
    assert_in_sync(harness)
    harness.destroy()
    assert get_records(harness, zone).keys() == {("www", "CNAME"), ("a-manual", "A")}
