"""No secret is stored or printed as plaintext or as an unsalted digest. The tests share a cluster, and run in order."""

import gzip
import hashlib
import os
from base64 import b64decode, b64encode

import pytest

from oscluster.naming import DIGESTS_KEY
from oscluster.state import digests
from tests.e2e.harness import connect_to_cloud
from tests.e2e.release import use_release
from tests.support.edits import DROP

TOKEN, NEXT_TOKEN, PASSWORD = "marker-token-5f0c1d7e", "marker-token-next-93ab", "marker-password-77e2c4"
USER_DATA = "#!/bin/sh\njoin --token %secret:token%\n"
RENDERED_USER_DATA = [USER_DATA.replace("%secret:token%", token) for token in (TOKEN, NEXT_TOKEN)]
VERBOSE_FLAGS = ("--diff", "--show-sames", "--show-config", "--show-reads", "--show-replacement-steps", "--debug")
STACK_FILE = {"pools": {"masters": {"count": 1}, "workers": {"count": 1, "user_data": USER_DATA}}}


def list_encodings(secret):
    """Return `secret`, its digests, and its base64 encoding at each of the three possible byte offsets."""
    raw = secret.encode()
    encoded = [b64encode(b"\0" * offset + raw).decode()[4:-4] for offset in range(3)]
    digests = [
        hashlib.new(algorithm, encoding).hexdigest()
        for algorithm in ("sha1", "sha256")
        for encoding in (raw, b64encode(raw))
    ]
    return [secret, *encoded, *digests]


def find_leaks(text, *extra_secrets):
    secrets = (TOKEN, NEXT_TOKEN, PASSWORD, *RENDERED_USER_DATA, *extra_secrets)
    return [encoding for secret in secrets for encoding in list_encodings(secret) if encoding in text]


def assert_no_leaks(harness, *texts):
    """Assert that no secret is in `texts` or in a project file: config, state, history or backup."""
    text_by_source = dict(enumerate(texts))
    for directory, _, names in os.walk(harness.directory):
        for path in (harness.directory / directory / name for name in names):
            content = path.read_bytes()
            text_by_source[path] = (gzip.decompress(content) if path.suffix == ".gz" else content).decode(
                errors="replace"
            )
    assert any("history" in str(source) for source in text_by_source)
    assert {
        source: leaked for source, text in text_by_source.items() if (leaked := find_leaks(text, *harness.key_lines))
    } == {}


def get_user_data(harness, name):
    return b64decode(harness.admin.compute.get_server(harness.get_servers_by_name()[name]["id"]).user_data).decode()


def get_secrets_digest(harness):
    return digests.parse_digests(harness.get_servers_by_name()["workers-0"]["metadata"][DIGESTS_KEY])["secrets"]


def run_verbose_up(harness, **options):
    return harness.run_pulumi("up", "--yes", "--skip-preview", *VERBOSE_FLAGS, **options).text


@pytest.fixture(scope="module")
def cluster(create_harness, sandbox):
    """Return a cluster whose cloud password is PASSWORD, set in the environment and in the stack config."""
    harness = create_harness(users=2)
    cloud_name = harness.project.clouds[1]
    harness.admin.identity.update_user(connect_to_cloud(sandbox, cloud_name).current_user_id, password=PASSWORD)
    harness.set_env(harness.get_openrc_variables(cloud_name) | {"OS_PASSWORD": PASSWORD})
    harness.set_provider_config(tenantId=harness.project.id)
    harness.run_pulumi("config", "set-all", "--secret", f"token={TOKEN}", "--secret", f"openstack:password={PASSWORD}")
    harness.write_file(STACK_FILE)
    harness.first_up_output = run_verbose_up(harness)
    harness.first_outputs = harness.get_outputs()
    # The other lines are the same in every key.
    harness.key_lines = harness.first_outputs["ssh_private_key"].splitlines()[3:5]
    return harness


def test_secret_is_sent_only_in_user_data(cluster):
    assert get_user_data(cluster, "workers-0") == RENDERED_USER_DATA[0]
    assert_no_leaks(cluster, cluster.first_up_output, str(cluster.list_servers()))


def test_private_key_is_only_in_ssh_private_key_output(cluster):
    output_names = [name for name, value in cluster.first_outputs.items() if find_leaks(str(value), *cluster.key_lines)]
    assert output_names == ["ssh_private_key"]


def test_refresh_leaks_no_secret(cluster):
    text = cluster.run_pulumi("refresh", "--yes", "--skip-preview", "--diff", "--show-sames", "--debug").text
    assert_no_leaks(cluster, text, cluster.run_pulumi("preview", "--expect-no-changes", "--json", "--show-sames").text)


def test_changed_secret_makes_nodes_stale_and_failed_boot_leaks_no_secret(cluster, sandbox):
    before = cluster.get_server_snapshots()
    cluster.run_pulumi("config", "set", "--secret", "token", NEXT_TOKEN)
    sandbox.set(cluster.project, fail_boot=["*"])
    cluster.edit_file({"pools": {"workers": {"count": 2}}})
    text = run_verbose_up(cluster, expect_success=False)
    sandbox.set(cluster.project, fail_boot=[])
    assert "Stale, unchanged until a roll: workers-0 (user_data)" in text
    assert before.items() < cluster.get_server_snapshots().items()
    assert [get_user_data(cluster, name) for name in ("workers-0", "workers-1")] == RENDERED_USER_DATA
    assert_no_leaks(cluster, text)


def test_offline_commands_and_status_leak_no_secret(cluster):
    commands = [["validate"], ["show", "trial", "--format", "json"], ["diff", cluster.path, cluster.path]]
    commands += [["status", "trial"], ["export", "ansible", "trial"]]
    texts = [cluster.run_oscluster(*command, expect_success=None).text for command in commands]
    assert all("workers" in text for text in texts[1:2] + texts[3:])
    assert_no_leaks(cluster, *texts)


@pytest.mark.soak
def test_other_commands_leak_no_secret(cluster):
    commands = [["preview", "trial", "--format", output_format] for output_format in ("text", "markdown", "json")]
    commands += [["export", output_format, "trial"] for output_format in ("kubespray", "ssh-config", "hosts")]
    commands += [["roll", "trial", "--dry-run"], ["repair", "trial"], ["show", "trial"], ["schema"]]
    commands += [["completion", "bash"], ["sandbox", "env"]]
    texts = [cluster.run_oscluster(*command, expect_success=None).text for command in commands]
    assert all("workers-" in text for text in texts[:7])
    assert_no_leaks(cluster, *texts)


@pytest.mark.soak
def test_authentication_failure_does_not_leak_password(cluster):
    assert_no_leaks(cluster, cluster.assert_rejected(env={"OS_USERNAME": "nobody"}))


def test_user_data_stays_secret_after_removal_from_stack_file(cluster):
    before = cluster.get_server_snapshots()["workers-0"]
    cluster.edit_file({"pools": {"workers": {"count": 1, "user_data": DROP, "metadata": {"rack": "a"}}}})
    text = run_verbose_up(cluster)
    assert cluster.get_server_snapshots()["workers-0"] == before
    assert cluster.get_servers_by_name()["workers-0"]["metadata"]["rack"] == "a"
    assert_no_leaks(cluster, text, cluster.run_pulumi("preview", "--expect-no-changes", *VERBOSE_FLAGS).text)


@pytest.mark.soak
def test_pulumi_verbose_log_leaks_no_secret(cluster):
    cluster.edit_file({"pools": {"workers": {"count": 2, "user_data": USER_DATA}}})
    text = cluster.up("-v=9", "--logtostderr")
    assert "Planner decided to create" in text
    assert_no_leaks(cluster, text)


def test_secret_digest_differs_between_stacks(cluster, create_harness):
    other = create_harness()
    other.run_pulumi("config", "set", "--secret", "token", TOKEN)
    other.write_file({"pools": {"workers": STACK_FILE["pools"]["workers"]}})
    other.up()
    assert get_user_data(other, "workers-0") == get_user_data(cluster, "workers-0")
    assert get_secrets_digest(other) != get_secrets_digest(cluster)
    other.assert_empty_preview()


def test_secret_metadata_and_labels_of_a_released_stack_are_encrypted_by_one_up(create_harness):
    harness = create_harness()
    workers = {"count": 1, "metadata": {"api_key": "canary-1", "rack": "a"}, "labels": {"db_pass": "canary-2"}}
    harness.write_file({"pools": {"workers": workers}})
    with use_release(harness):
        harness.up()
    assert "canary-1" in harness.checkpoint_path.read_text()
    expected_snapshots = harness.get_server_snapshots()

    with harness.assert_no_writes():
        harness.up()
    assert "canary-" not in harness.checkpoint_path.read_text()

    harness.edit_file({"pools": {"workers": {"metadata": {"api_key": "canary-3"}}}})
    output = (
        harness.up("--diff") + harness.refresh() + harness.run_pulumi("preview", "--expect-no-changes", "--diff").text
    )
    assert "canary-" not in output + harness.checkpoint_path.read_text()
    assert harness.get_servers_by_name()["workers-0"]["metadata"]["api_key"] == "canary-3"
    assert harness.get_server_snapshots() == expected_snapshots
    assert "db_pass: canary-2" in harness.run_oscluster("export", "ansible", "trial").stdout


@pytest.mark.soak
def test_repair_encrypts_the_secret_metadata_of_a_server_that_it_imports(create_harness):
    harness = create_harness()
    harness.write_file({"pools": {"workers": {"count": 1, "metadata": {"api_key": "canary-1"}}}})
    harness.up()
    (urn,) = (
        entry["urn"]
        for entry in harness.export_state()["deployment"]["resources"]
        if entry["type"].endswith(":Instance")
    )
    harness.run_pulumi("state", "delete", "--yes", urn)

    harness.run_oscluster("repair", "trial", "--yes")

    assert harness.get_servers_by_name()["workers-0"]["id"] in harness.checkpoint_path.read_text()
    assert "canary-" not in harness.checkpoint_path.read_text()
