"""A stack is bound to its project and region for all credentials. The tests share one cluster, and run in order."""

import json
import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.e2e.catalog_proxy import EMPTY_REGION, serve_catalog_proxy
from tests.e2e.harness import connect_to_cloud


@pytest.fixture(scope="module")
def cluster(create_harness):
    harness = create_harness(users=2)
    harness.write_file({"pools": {"workers": {"count": 1, "floating_ip": True}}})
    harness.set_env(harness.get_openrc_variables(harness.project.cloud))
    harness.set_provider_config()
    return harness


@pytest.fixture(scope="module")
def other_project(cluster, sandbox):
    return sandbox.add_project(f"{cluster.project.name}-other")


def read_state_resources(harness):
    """Return the checkpoint's resources by URN, without secrets, whose ciphertext changes in every run."""
    state = json.loads(
        harness.checkpoint_path.read_text(), object_hook=lambda value: None if "ciphertext" in value else value
    )
    entries = state["checkpoint"]["latest"]["resources"]
    return {entry["urn"]: (entry.get("id"), entry.get("inputs"), entry.get("outputs")) for entry in entries}


@contextmanager
def assert_unchanged(harness, other_project):
    before = read_state_resources(harness)
    with harness.assert_no_writes():
        yield
    assert read_state_resources(harness) == before
    assert not [
        request
        for request in harness.sandbox.requests(other_project)
        if request.method != "GET" and request.service != "keystone"
    ]


def create_application_credential_env(harness, cloud):
    """Create an application credential for the user of `cloud`, and return the variables that select it."""
    connection = connect_to_cloud(harness.sandbox, cloud)
    credential = connection.identity.create_application_credential(
        connection.current_user_id, name=f"ci-{time.time_ns()}"
    )
    return dict.fromkeys(harness.get_openrc_variables(cloud)) | {
        "OS_AUTH_URL": harness.sandbox.auth_url,
        "OS_AUTH_TYPE": "v3applicationcredential",
        "OS_APPLICATION_CREDENTIAL_ID": credential.id,
        "OS_APPLICATION_CREDENTIAL_SECRET": credential.secret,
    }


def write_clouds_yaml(harness, cloud, name, **overrides):
    """Return the environment for a clouds.yaml whose entry `name` has the credentials of `cloud`, and no region."""
    auth = connect_to_cloud(harness.sandbox, cloud).config.config["auth"] | overrides.pop("auth", {})
    path = harness.directory / f"clouds-{time.time_ns()}.yaml"
    path.write_text(json.dumps({"clouds": {name: {"auth": auth, **overrides}}}))
    return dict.fromkeys(harness.get_openrc_variables(cloud)) | {
        "OS_CLIENT_CONFIG_FILE": str(path),
        "OS_REGION_NAME": None,
    }


def assert_commands_are_rejected(harness, other_project, env, expected):
    with assert_unchanged(harness, other_project):
        assert expected in harness.refresh(expect_success=False, env=env)
        assert expected in harness.up("--refresh", expect_success=False, env=env)
        assert expected in harness.destroy(expect_success=False, env=env)


def test_first_up_needs_no_openstack_config(cluster):
    cluster.up()
    assert list(cluster.get_servers_by_name()) == ["workers-0"]
    cluster.assert_empty_preview()


def test_openrc_of_another_project_is_rejected(cluster, other_project):
    env = cluster.get_openrc_variables(other_project.cloud)
    with assert_unchanged(cluster, other_project):
        assert cluster.project.id in cluster.assert_rejected({"pools": {"workers": {"count": 2}}}, env=env)
    assert_commands_are_rejected(cluster, other_project, env, f"credentials are for {other_project.id}")


def test_application_credential_of_another_project_is_rejected(cluster, other_project):
    env = create_application_credential_env(cluster, other_project.cloud)
    assert_commands_are_rejected(cluster, other_project, env, f"credentials are for {other_project.id}")


def test_os_cloud_of_another_project_with_openrc_is_rejected(cluster, other_project):
    env = {"OS_CLOUD": other_project.cloud, "OS_PROJECT_ID": None}
    assert_commands_are_rejected(cluster, other_project, env, f"credentials are for {other_project.id}")


@pytest.mark.soak
def test_token_is_checked_by_the_project_that_it_was_issued_for(cluster, other_project):
    def get_token_env(cloud):
        token_variables = {
            "OS_AUTH_URL": cluster.sandbox.auth_url,
            "OS_TOKEN": connect_to_cloud(cluster.sandbox, cloud).auth_token,
        }
        return dict.fromkeys(cluster.get_openrc_variables(cloud)) | token_variables | {"OS_ALLOW_REAUTH": "false"}

    with assert_unchanged(cluster, other_project):
        assert f"credentials are for {other_project.id}" in cluster.refresh(
            expect_success=False, env=get_token_env(other_project.cloud)
        )
    cluster.assert_empty_preview(refresh=True, env=get_token_env(cluster.project.cloud))


def test_refresh_works_without_activation_on_a_machine_that_never_ran_the_program(cluster, tmp_path):
    environment_bin = Path(sys.executable).parent
    (tmp_path / "pulumi").symlink_to(shutil.which("pulumi", path=cluster.env["PATH"]))
    search_path = [entry for entry in cluster.env["PATH"].split(os.pathsep) if Path(entry) != environment_bin]
    env = {"PATH": os.pathsep.join([str(tmp_path), *search_path]), "VIRTUAL_ENV": None}
    home = tmp_path / "home"
    (home / "plugins").mkdir(parents=True)
    # A machine with the official CLI has the OpenStack plugin in its cache, which tests cannot download again.
    for plugin in Path(cluster.env.get("PULUMI_HOME", Path.home() / ".pulumi")).glob("plugins/resource-openstack-v*/"):
        shutil.copytree(plugin, home / "plugins" / plugin.name)
    env |= {"PULUMI_HOME": str(home), "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}
    before = read_state_resources(cluster).keys()
    cluster.refresh(env=env)
    assert read_state_resources(cluster).keys() == before


def test_second_user_refreshes_and_scales_up(cluster):
    before, private_key = cluster.get_server_snapshots(), cluster.get_outputs()["ssh_private_key"]
    second_user = cluster.project.clouds[1]
    cluster.refresh(env=cluster.get_openrc_variables(second_user))
    cluster.edit_file({"pools": {"workers": {"count": 2}}})
    cluster.up(env=cluster.get_openrc_variables(second_user))

    assert before.items() < cluster.get_server_snapshots().items()
    outputs, servers = cluster.get_outputs(), cluster.get_servers_by_name()
    assert (outputs["stale_nodes"], outputs["ssh_private_key"]) == ({}, private_key)
    first_keypair = cluster.cloud.compute.get_keypair(servers["workers-0"]["key_name"])
    second_keypair = connect_to_cloud(cluster.sandbox, second_user).compute.get_keypair(
        servers["workers-1"]["key_name"]
    )
    assert first_keypair.public_key == second_keypair.public_key
    cluster.assert_empty_preview(env=cluster.get_openrc_variables(second_user))


@pytest.mark.soak
def test_keypair_is_recreated_for_first_user_and_both_previews_are_empty(cluster):
    start_index = len(cluster.list_writes())
    cluster.up()
    assert cluster.list_writes()[start_index:] == [("POST", "/v2.1/os-keypairs")]
    for cloud in cluster.project.clouds:
        cluster.assert_empty_preview(env=cluster.get_openrc_variables(cloud))


def test_application_credential_scales_up_without_keystone_writes(cluster, sandbox):
    before, env = cluster.get_server_snapshots(), create_application_credential_env(cluster, cluster.project.cloud)
    start_index = len(sandbox.requests(cluster.project))
    cluster.edit_file({"pools": {"workers": {"count": 3}}})
    cluster.up(env=env)
    assert before.items() < cluster.get_server_snapshots().items()
    requests = sandbox.requests(cluster.project)[start_index:]
    assert {request.path for request in requests if request.service == "keystone" and request.method != "GET"} <= {
        "/v3/auth/tokens"
    }
    cluster.assert_empty_preview(env=env)


def test_configured_cloud_of_another_project_is_rejected(cluster, other_project):
    cluster.set_env(dict.fromkeys(cluster.get_openrc_variables(other_project.cloud)))
    cluster.set_provider_config(other_project.cloud)
    with assert_unchanged(cluster, other_project):
        assert f"this stack is deployed in the project {cluster.project.id}" in cluster.assert_rejected()


def test_changed_clouds_yaml_entry_is_rejected(cluster, other_project):
    cluster.set_provider_config(cluster.project.cloud)
    cluster.up()
    env = write_clouds_yaml(cluster, other_project.cloud, cluster.project.cloud)
    assert_commands_are_rejected(cluster, other_project, env, f"credentials are for {other_project.id}")


@pytest.mark.soak
def test_refresh_checks_the_stored_config_that_the_provider_uses(cluster, other_project):
    env = write_clouds_yaml(cluster, other_project.cloud, cluster.project.cloud)
    cluster.set_provider_config("renamed")
    with assert_unchanged(cluster, other_project):
        assert f"credentials are for {other_project.id}" in cluster.refresh(expect_success=False, env=env)
    cluster.set_provider_config(cluster.project.cloud)


@pytest.mark.soak
def test_configured_cloud_overrides_os_cloud(cluster, other_project):
    before = cluster.get_server_snapshots()
    with cluster.assert_no_writes():
        cluster.refresh(env={"OS_CLOUD": other_project.cloud})
        cluster.assert_empty_preview(env={"OS_CLOUD": other_project.cloud})
    assert cluster.get_server_snapshots() == before


def test_other_region_is_rejected_and_selecting_the_region_replaces_nothing(cluster, other_project, sandbox):
    before, name = cluster.get_server_snapshots(), cluster.project.cloud
    with serve_catalog_proxy(sandbox.auth_url) as (auth_url, empty_region_requests):
        env = write_clouds_yaml(cluster, name, name, auth={"auth_url": auth_url}, regions=[EMPTY_REGION, "RegionOne"])
        other_region = env | {"OS_REGION_NAME": EMPTY_REGION}
        assert_commands_are_rejected(cluster, other_project, other_region, f"credentials are for {EMPTY_REGION}")
        with assert_unchanged(cluster, other_project):
            assert "Set OS_REGION_NAME=RegionOne" in cluster.refresh(expect_success=False, env=env)
            assert "pulumi config set openstack:region" in cluster.assert_rejected(env=env)

        cluster.set_provider_config(name, region="RegionOne")
        with cluster.assert_no_writes():
            cluster.up(env=env)
        cluster.assert_empty_preview(refresh=True, env=other_region)
    assert empty_region_requests == []
    assert cluster.get_server_snapshots() == before


@pytest.mark.soak
def test_stack_without_a_guard_gets_one_with_the_region_of_its_servers(cluster, other_project):
    state = cluster.export_state()
    entries = [entry for entry in state["deployment"]["resources"] if not entry["urn"].endswith("::guard")]
    (component,) = (entry for entry in entries if entry["type"] == "oscluster:index:Cluster")
    component["dependencies"], component["inputs"]["record"]["region"] = [], EMPTY_REGION
    state["deployment"]["resources"] = entries
    cluster.run_pulumi("stack", "import", stdin=json.dumps(state))
    with cluster.assert_no_writes():
        cluster.up()
    cluster.assert_empty_preview(refresh=True)
    env = write_clouds_yaml(cluster, other_project.cloud, cluster.project.cloud) | {"OS_CLOUD": cluster.project.cloud}
    assert_commands_are_rejected(cluster, other_project, env, f"credentials are for {other_project.id}")


def test_destroy_and_stack_rm_need_no_flag(cluster):
    cluster.destroy()
    assert not [kind for kind in cluster.list_all_resources().values() if not kind.startswith("keypairs")]
    cluster.run_pulumi("stack", "rm", "--yes")
