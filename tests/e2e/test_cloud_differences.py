"""Image properties, quotas and login settings that differ between clouds."""

import pytest

from tests.e2e.test_magnum import TEMPLATE


def test_outputs_follow_the_image_properties(create_harness):
    harness = create_harness()
    properties = {"hw_disk_bus": "scsi", "image_original_user": "operator"}
    formats = {"disk_format": "raw", "container_format": "bare"}
    harness.cloud.image.create_image("ubuntu-scsi", data=bytes(4096), meta=properties, **formats)
    pool = {"count": 1, "image": "ubuntu-scsi", "volumes": {"data": {"size_gb": 1}}}
    harness.write_file({"external_network": "none", "pools": {"workers": pool}})

    harness.up()

    node = harness.get_outputs()["nodes"]["workers-0"]
    volume = node["volumes"]["data"]
    assert volume["device"] == f"/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_{volume['id']}"
    assert node["ssh_user"] == "operator"


def test_octavia_quota_is_checked_before_the_first_step(create_harness):
    harness = create_harness(quotas={"load_balancer": 1, "listener": 1, "pool": 1, "member": 1, "health_monitor": 1})
    endpoints = {"web": {"pool": "workers", "ports": 80}}
    harness.write_file({"external_network": "none", "pools": {"workers": {"count": 1}}, "endpoints": endpoints})
    harness.up()

    output = harness.assert_rejected({"endpoints": {"api": {"pool": "workers", "ports": 6443}}})

    rows = [" ".join(line.split()) for line in output.splitlines()]
    names = ("load balancers", "listeners", "listener pools", "pool members", "health monitors")
    assert {f"{name} 1 0 1" for name in names} <= set(rows)


def test_magnum_cluster_limit_is_checked_before_the_first_step(create_harness):
    harness = create_harness()
    clusters = {f"apps{index}": {"template": "k8s"} for index in range(21)}
    output = harness.assert_rejected({"magnum": {"templates": {"k8s": TEMPLATE}, "clusters": clusters}})
    assert "Magnum clusters 21 20 1" in " ".join(output.split())


@pytest.mark.soak
def test_endpoint_override_is_used_for_planning(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1}}})
    url = harness.cloud.session.get_endpoint(service_type="network").rstrip("/").removesuffix("/v2.0")

    harness.set_provider_config(harness.project.cloud, endpointOverrides={"network": f"{url}/missing/"})
    assert "cannot list" in harness.assert_rejected()

    harness.set_provider_config(harness.project.cloud, endpointOverrides={"network": f"{url}/v2.0/"})
    harness.up()
