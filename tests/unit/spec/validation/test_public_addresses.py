import pytest

from tests.support.stacks import BASE, get_diagnostics, load_text


def make_stack_text(cidr, more_settings=""):
    return BASE.replace("workers: {count: 3", f"workers: {{count: 3, allowed_addresses: '{cidr}'{more_settings}")


@pytest.mark.parametrize("cidr", ["0.0.0.0/0", "::/0", "10.0.0.0/7", "203.0.113.9/32", "2001:db8::/64"])
def test_public_range_requires_confirmation(cidr):
    (diagnostic,) = get_diagnostics(make_stack_text(cidr))
    assert f"{cidr} has public addresses" in diagnostic.message
    assert load_text(make_stack_text(cidr, ", allow_public_addresses: true")).pools["workers"].allowed_addresses


@pytest.mark.parametrize("cidr", ["10.0.0.0/8", "100.96.0.0/11", "192.168.1.5/32", "fd00:10:244::/56"])
def test_private_range_requires_no_confirmation(cidr):
    assert str(*load_text(make_stack_text(cidr)).pools["workers"].allowed_addresses) == cidr
