from oscluster.testing import mock_plan
from tests.support.stacks import plan_new_stack

ONE_NODE = "pools: {masters: null, workers: {count: 1}}"


def test_dynamic_virtual_ip_and_static_member_port_do_not_deadlock():
    endpoint = "endpoints: {api: {pool: workers, via: virtual_ip}}"
    stack = mock_plan(plan_new_stack(ONE_NODE, endpoint, "nodes: {workers-0: {addresses: {main: 10.10.0.50}}}"))
    pairs = stack.of("Port")["lab-workers-0.main"].inputs["allowedAddressPairs"]
    assert pairs == [{"ipAddress": stack.outputs["endpoints"]["api"]["address"]}]


def test_ovn_endpoint_has_mocked_addresses_and_no_port():
    endpoint = "endpoints: {api: {pool: workers, ports: 80, provider: ovn, floating_ip: true}}"
    stack = mock_plan(plan_new_stack(ONE_NODE, endpoint))
    assert list(stack.of("Port")) == ["lab-workers-0.main"]
    assert stack.outputs["endpoints"]["api"]["address"].startswith("10.10.0.")
    assert stack.of("FloatingIp")["lab-api"].inputs["portId"]
