"""The port of a load balancer, for each provider, on a dual-stack network."""


def test_amphora_and_ovn_get_ipv4_address_and_floating_ip(create_harness):
    harness = create_harness()
    endpoint = {"pool": "workers", "floating_ip": True, "allow_from": "203.0.113.0/24"}
    harness.write_file(
        {
            "networks": {"main": {"cidr": "10.10.0.0/24", "ipv6": {"cidr": "fd00:10::/64"}}},
            "pools": {"workers": {"count": 1, "user_data": "#!/bin/sh\necho %endpoint:dynamic%\n"}},
            "endpoints": {
                "amphora": endpoint | {"ports": 443},
                "dynamic": endpoint | {"ports": 444, "provider": "ovn"},
                "static": endpoint | {"ports": 445, "provider": "ovn", "address": "10.10.0.20"},
            },
        }
    )
    harness.up()

    outputs = harness.get_outputs()["endpoints"]
    balancers = {each.name.removeprefix("trial-"): each for each in harness.cloud.load_balancer.load_balancers()}
    public_addresses = {
        ip["port_id"]: ip["floating_ip_address"] for ip in harness.list_neutron_resources("floatingips")
    }
    assert balancers.keys() == outputs.keys()
    for name, balancer in balancers.items():
        assert balancer.vip_address.startswith("10.10.0.")
        assert outputs[name]["address"] == balancer.vip_address
        assert outputs[name]["public_address"] == public_addresses[balancer.vip_port_id]
    assert balancers["static"].vip_address == "10.10.0.20"
    assert harness.cloud.network.get_port(balancers["static"].vip_port_id).name.startswith("ovn-lb-vip-")
    harness.refresh()
    with harness.assert_no_writes():
        harness.up("--expect-no-changes")

    harness.destroy()
    assert harness.list_all_resources() == {}
