import pytest
import yaml

from tests.support.cloud import FakeCloud
from tests.unit.convert.heat.builders import make_network, make_reference, make_server


@pytest.mark.parametrize(
    ("subnet_properties", "overrides", "expected_dns"),
    [
        ({"enable_dhcp": False}, [], []),
        ({"enable_dhcp": False}, ["networks.main.dns=9.9.9.9"], "9.9.9.9"),
        ({"enable_dhcp": False, "dns_nameservers": ["9.9.9.9"]}, [], ["9.9.9.9"]),
        ({}, [], None),
    ],
)
def test_network_without_resolver_gets_empty_dns_and_note(convert_sources, subnet_properties, overrides, expected_dns):
    resources = make_network("main", "10.1.0.0/24") | {"workers": make_server({"network": make_reference("main")})}
    resources["main_subnet"]["properties"] |= subnet_properties
    result = convert_sources("heat", yaml.safe_dump({"resources": resources}), overrides=overrides)
    assert result.stack["networks"]["main"].get("dns") == expected_dns
    assert ("no DNS resolver" in result.notes) == (expected_dns == [])
    assert not FakeCloud().plan({"networks": result.stack["networks"]}).diagnostics
