"""`oscluster preview` on the real engine. The tests share one cluster, and do not modify it."""

import json

import pytest

from tests.support.edits import DROP

STACK_FILE = {
    "defaults": {"floating_ip": True},
    "pools": {
        "masters": {"count": 1, "volumes": {"etcd": {"size_gb": 1}}},
        "workers": {"count": 2, "ingress": {"ports": 80, "allow_from": "198.51.100.0/24"}},
    },
}


@pytest.fixture(scope="module")
def harness(create_harness):
    harness = create_harness()
    harness.write_file(STACK_FILE)
    harness.up()
    return harness


def run_preview(harness, changes, expect_success=True):
    with harness.edit_temporarily(changes), harness.assert_no_writes():
        return json.loads(
            harness.run_oscluster("preview", harness.stack, "--format", "json", expect_success=expect_success).stdout
        )


def test_up_to_date_stack_has_no_change(harness):
    assert harness.run_oscluster("preview", harness.stack).stdout == "trial: No change\n"


def test_plan_predicts_all_steps_and_matches_offline_diff(harness):
    changes = {
        "defaults": {"image": "debian-13", "metadata": {"rack": "a"}},
        "pools": {"workers": {"ingress": DROP}},
        "nodes": {
            "masters-0": {"replace": harness.get_servers_by_name()["masters-0"]["id"][:8]},
            "workers-1": {"state": "absent"},
        },
    }
    review = run_preview(harness, changes)
    expected = {"added": ["workers-2"], "leaving": ["workers-1"], "replaced": ["masters-0"], "stale": ["workers-0"]}
    assert {key: review[key] for key in expected} == expected
    assert (review["level"], review["unforeseen"]) == ("careful", [])
    findings = review["stacks"]["trial"]["findings"]
    assert "workers-0: metadata (Instance)" in findings["In place"]
    assert "stale, unchanged until a roll: workers-0 (image -> debian-13)" in findings["Nodes"]
    assert "to replace" in findings["Pulumi"][0] and "to delete" in findings["Pulumi"][0]
    (harness.directory / "old.yaml").write_text(harness.path.read_text())
    with harness.edit_temporarily(changes):
        offline_review = json.loads(harness.run_oscluster("diff", "old.yaml", harness.stack, "--format", "json").stdout)
    assert {key: offline_review[key] for key in expected} == expected


def test_rejected_edit_prints_review_and_fails(harness):
    review = run_preview(harness, {"pools": {"workers": DROP}}, expect_success=False)
    assert review["level"] == "refused"
    assert "the pool workers is no longer in the file" in review["problems"][0]["message"]


def test_unpredicted_rebuild_and_resize_give_stop_verdict(harness):
    program_path = harness.directory / "__main__.py"
    original_source = program_path.read_text()
    disable_pinning = "import oscluster.components.server\noscluster.components.server.BOOT_INPUTS = ()\n"
    program_path.write_text(disable_pinning + original_source)
    try:
        changes = {"pools": {"masters": {"flavor": "m1.medium"}, "workers": {"image": "debian-13"}}}
        review = run_preview(harness, changes, expect_success=False)
    finally:
        program_path.write_text(original_source)
    assert review["verdict"].startswith("STOP")
    assert sorted(step.partition(" (")[0] for step in review["unforeseen"]) == [
        "rebuild Instance trial-workers-0",
        "rebuild Instance trial-workers-1",
        "resize Instance trial-masters-0",
    ]


@pytest.mark.soak
def test_plan_predicts_deletion_of_other_resource_types(create_harness):
    harness = create_harness()
    harness.write_file(
        {
            "networks": {"main": {"cidr": "10.1.0.0/24"}, "spare": {"cidr": "10.2.0.0/24", "routed": True}},
            "pools": {
                "masters": {"count": 1, "networks": "main", "floating_ip": True, "volumes": {"a": {"size_gb": 1}}},
                "workers": {"count": 1, "volumes": {"b": {"size_gb": 1}}},
            },
            "endpoints": {
                "api": {"pool": "masters", "ports": [6443, 443], "allow_from": "203.0.113.0/24"},
                "web": {"pool": "workers", "ports": 80, "floating_ip": True},
            },
        }
    )
    harness.up()
    absent = {"state": "absent"}
    changes = {
        "ssh": {"existing_keypair": harness.cloud.compute.create_keypair(name="mine").name},
        "networks": {"spare": absent},
        "pools": {"masters": {"floating_ip": "absent", "volumes": {"a": absent}}, "workers": absent},
        "endpoints": {"api": {"ports": 6443, "floating_ip": "absent"}, "web": absent},
    }
    review = run_preview(harness, changes)
    assert (review["leaving"], review["unforeseen"]) == (["workers-0"], [])
    assert "DATA VOLUMES DELETED" in review["verdict"]


USER_RESOURCES = """\
    import pulumi_openstack as openstack
    {statement}
    return context.finish("""
USER_VOLUME = 'openstack.blockstorage.Volume("own-data", size=1)'
USER_RULE = (
    'openstack.networking.SecGroupRule("own-ssh", direction="ingress", ethertype="IPv4", protocol="tcp", '
    'port_range_min=22, port_range_max=22, remote_ip_prefix="0.0.0.0/0", '
    'security_group_id=openstack.networking.SecGroup("own").id)'
)


def test_preview_matches_diff_on_access_and_reviews_user_resources(create_harness):
    harness = create_harness()
    harness.write_file(
        {
            "ssh": {"allow_from": "203.0.113.0/24"},
            "networks": {"main": {"cidr": "10.1.0.0/24", "dns": "9.9.9.9", "mtu": 1400}},
            "pools": {
                "masters": {"count": 1, "allowed_addresses": "10.244.0.0/16"},
                "workers": {"count": 1, "security_groups": "default"},
            },
            "endpoints": {
                "api": {"pool": "masters", "ports": "443:8443", "allow_from": "0.0.0.0/0", "floating_ip": True},
                "vip": {"pool": "masters", "via": "virtual_ip"},
            },
        }
    )
    program_path = harness.directory / "__main__.py"
    source = program_path.read_text()
    program_path.write_text(source.replace("    return context.finish(", USER_RESOURCES.format(statement=USER_VOLUME)))
    harness.up()
    assert harness.run_oscluster("preview", harness.stack, "--fail-on", "careful").stdout == "trial: No change\n"

    harness.cloud.network.update_port(harness.cloud.network.find_port("trial-workers-0.main"), admin_state_up=False)
    program_path.write_text(source.replace("    return context.finish(", USER_RESOURCES.format(statement=USER_RULE)))
    changes = {
        "ssh": {"allow_from": []},
        "router": {"snat": False},
        "networks": {"main": {"dns": "1.1.1.1", "mtu": 1300}},
        "pools": {"masters": {"role": "worker", "allowed_addresses": []}, "workers": {"security_groups": []}},
        "endpoints": {"api": {"ports": "443:22", "idle_timeout": 50}, "vip": {"pool": "workers"}},
    }
    (harness.directory / "old.yaml").write_text(harness.path.read_text())
    with harness.edit_temporarily(changes):
        offline_review = json.loads(harness.run_oscluster("diff", "old.yaml", harness.stack, "--format", "json").stdout)
        arguments = ("preview", harness.stack, "--format", "json", "--fail-on", "data-loss")
        result = harness.run_oscluster(*arguments, expect_success=False)
    review = json.loads(result.stdout)
    assert (result.returncode, review["level"], review["data_loss"]) == (3, "careful", True)
    findings, offline_findings = (each["stacks"]["trial"]["findings"] for each in (review, offline_review))
    assert findings["Your resources"][:2] == [
        "delete Volume own-data, with its data",
        "opens: tcp 22, from everyone (0.0.0.0/0) (SecGroupRule own-ssh)",
    ]
    assert findings["Ways in"][0].startswith("opens: tcp 22 on masters-0 through endpoint api port 443, from everyone")
    assert "trial-workers-0.main" in findings["Drift"][0]
    assert len(findings["Connectivity"]) == 5
    for title in ("Nodes", "Ways in", "Connectivity"):
        assert sorted(findings[title]) == sorted(offline_findings[title])
