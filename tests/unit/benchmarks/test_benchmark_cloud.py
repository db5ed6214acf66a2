import pytest

from benchmarks.cloud import count_api_calls, find_cluster_differences
from benchmarks.cluster import SSH_SOURCE_CIDR, ZONES
from oscluster.sandbox.daemon.access_log import Request
from oscluster.sandbox.daemon.settings import Settings
from tests.support.benchmark_results import create_measurement


def test_program_call_count_excludes_provider_pagination_and_internal_requests():
    request_fields = [
        ("", "openstacksdk/4.27.0", False),
        ("marker=3f2a", "openstacksdk/4.27.0", False),
        ("", "Terraform Provider OpenStack/dev gophercloud/v2.8.0", False),
        ("", "python-neutronclient", True),
    ]
    measurement = create_measurement("oscluster", "preview", 100)
    count_api_calls(
        measurement, [Request(0, "nova", "GET", "/", query, 200, "p", *sender) for query, *sender in request_fields]
    )
    assert (measurement.api_call_count, measurement.program_call_count, measurement.internal_call_count) == (3, 1, 1)


def create_cluster_resources():
    return {
        "servers": [
            {"id": zone, "status": "ACTIVE", "has_config_drive": "True", "availability_zone": zone} for zone in ZONES
        ],
        "ports": [{"id": zone + nic, "device_id": zone, "security_groups": ["g"]} for zone in ZONES for nic in "ab"],
        "floating_ips": [{"port_id": zone + "a"} for zone in ZONES],
        "rules": [{"security_group_id": "g", "remote_ip_prefix": SSH_SOURCE_CIDR}],
    }


@pytest.mark.parametrize(
    ("kind", "change", "expected"),
    [
        ("servers", {}, []),
        ("servers", {"status": "ERROR"}, ["2 active servers, expected 3"]),
        ("servers", {"has_config_drive": ""}, ["2 servers with a config drive, expected 3"]),
        ("servers", {"availability_zone": "az2"}, ["no server in az1"]),
        ("ports", {"security_groups": ["default"]}, ["2 servers with two NICs in the security group, expected 3"]),
        ("floating_ips", {"port_id": None}, ["2 servers with a floating IP, expected 3"]),
    ],
)
def test_incomplete_cluster_is_detected(kind, change, expected):
    resources = create_cluster_resources()
    resources[kind][0] |= change
    assert find_cluster_differences(3, **resources) == expected


def test_boot_times_cover_their_range_and_are_reproducible():
    settings = Settings(boot_seconds=30, boot_spread_seconds=10)
    boot_times = list(map(settings.draw_boot_seconds, range(100)))
    assert boot_times == list(map(settings.draw_boot_seconds, range(100)))
    assert 20 <= min(boot_times) < 22
    assert 38 < max(boot_times) <= 40
