"""Two users share a stack whose state is in a real PostgreSQL, or in a real S3-compatible server."""

import copy
import json
import os
import pwd
import secrets
import shutil
import socket
import stat
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import yaml

from tests.e2e.harness import wait_until

pytestmark = pytest.mark.soak


def find_executable(name):
    return Path(shutil.which(name) or pytest.fail(f"These tests need `{name}`: run `make soak`.", pytrace=False))


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_server(command, is_ready, **options):
    with subprocess.Popen(command, **options) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_ready())
            assert server.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            server.terminate()


def copy_conda_environment(prefix, directory):
    """Copy `prefix` to `directory`. PostgreSQL's binaries embed `prefix`, so the new path is padded to its length."""
    for part in ("bin", "lib", "share"):
        shutil.copytree(prefix / part, directory / part, symlinks=True, ignore=shutil.ignore_patterns("minio"))
    old_prefix, new_prefix = bytes(prefix), bytes(directory)
    assert len(new_prefix) <= len(old_prefix), "set TMPDIR to a shorter path"
    for path in (directory / "bin/initdb", directory / "bin/postgres"):
        path.write_bytes(path.read_bytes().replace(old_prefix, new_prefix.rjust(len(old_prefix), b"/")))
    return directory


@contextmanager
def run_postgres(directory):
    """Run PostgreSQL in `directory`, and yield the environment variables of each of two users."""
    prefix, port, options = find_executable("postgres").resolve().parents[1], find_free_port(), {"cwd": directory}
    if os.geteuid() == 0:
        # PostgreSQL does not run as root, and root's cache may be inaccessible to other users.
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        os.chown(directory, nobody.pw_uid, nobody.pw_gid)
        if not all(parent.stat().st_mode & stat.S_IXOTH for parent in prefix.parents):
            prefix = copy_conda_environment(prefix, directory)
    passwords = {user: secrets.token_hex() for user in ("admin", "first", "second")}
    (directory / "password").write_text(passwords["admin"])
    initdb_command = [
        prefix / "bin/initdb",
        "--no-sync",
        "--no-locale",
        "-A",
        "scram-sha-256",
        "-U",
        "admin",
        "--pwfile=password",
    ]
    subprocess.run([*initdb_command, "data"], check=True, **options)
    urls = {
        user: f"postgres://{user}:{password}@127.0.0.1:{port}/postgres?sslmode=disable"
        for user, password in passwords.items()
    }
    # Pulumi runs `CREATE INDEX IF NOT EXISTS` at each start, so every user must act as the table's owner.
    setup_sql = "CREATE ROLE pulumi; GRANT CREATE ON SCHEMA public TO pulumi;" + "".join(
        f"CREATE USER {user} PASSWORD '{passwords[user]}' IN ROLE pulumi; ALTER USER {user} SET role pulumi;"
        for user in ("first", "second")
    )

    def try_setup():
        return subprocess.run([prefix / "bin/psql", urls["admin"], "-c", setup_sql], **options).returncode == 0

    command = [prefix / "bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
    with run_server(command, try_setup, **options):
        yield [{"PULUMI_BACKEND_URL": urls[user]} for user in ("first", "second")]


@contextmanager
def run_minio(directory):
    """Run MinIO in `directory`, and yield the environment variables of two users who share one access key."""
    address, key = f"127.0.0.1:{find_free_port()}", secrets.token_hex(16)
    (directory / "data/state").mkdir(parents=True)

    def is_ready():
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://{address}/minio/health/cluster").status == 200

    settings = {"MINIO_ROOT_USER": "pulumi", "MINIO_ROOT_PASSWORD": key, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [find_executable("minio"), "server", "--quiet", "--address", address, "data"]
    with run_server(command, is_ready, cwd=directory, env=settings | {"HOME": str(directory)}):
        environment = {
            "PULUMI_BACKEND_URL": f"s3://state?endpoint=http://{address}&use_path_style=true&region=us-east-1",
            "AWS_ACCESS_KEY_ID": "pulumi",
            "AWS_SECRET_ACCESS_KEY": key,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        yield [environment, environment]


@pytest.fixture(params=[run_postgres, run_minio], ids=["postgres", "minio"])
def users(request, create_harness, monkeypatch):
    """Yield two harnesses for one stack, each with its own checkout, cloud credentials and backend credentials."""
    with tempfile.TemporaryDirectory() as directory, request.param(Path(directory)) as (first_env, second_env):
        for key in os.environ.keys() - first_env.keys():
            if key.startswith("AWS_"):
                monkeypatch.delenv(key)
        for key, value in first_env.items():
            monkeypatch.setenv(key, value)
        first = create_harness(users=2, backend=first_env["PULUMI_BACKEND_URL"])
        first.write_file({"pools": {"workers": {"count": 1}}})
        second = copy.copy(first)
        second.directory = Path(shutil.copytree(first.directory, f"{first.directory}-second", symlinks=True))
        second.path, second.env = second.directory / "stacks" / first.path.name, first.env | second_env
        clouds = yaml.safe_load(Path(first.env["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]
        clouds_path = second.directory / "credentials.yaml"
        clouds_path.write_text(yaml.safe_dump({"clouds": {first.project.cloud: clouds[first.project.clouds[1]]}}))
        second.env["OS_CLIENT_CONFIG_FILE"] = str(clouds_path)
        yield first, second


def test_second_user_is_locked_out_then_repairs_and_rolls(users, sandbox):
    first, second = users
    sandbox.set(first.project, boot_seconds=90)
    with first.run_up_then_kill() as process:
        (booting_server,) = wait_until(first.list_servers, 600)
        with first.assert_no_writes():
            assert "currently locked" in second.up(expect_success=False)
            assert (
                f"(pid {process.pid},"
                in second.run_oscluster("repair", second.stack, "--yes", expect_success=False).text
            )
    sandbox.set(first.project, boot_seconds=0)

    assert "oscluster repair" in second.run_oscluster("status", second.stack).text
    assert booting_server["id"] in second.run_oscluster("repair", second.stack, "--yes").text
    second.up()
    before = first.get_server_snapshots()
    assert before["workers-0"]["id"] == booting_server["id"]

    for user in users:
        user.edit_file({"defaults": {"image": "debian-13"}})
    second.run_oscluster("roll", second.stack)

    replaced_server = first.get_server_snapshots()["workers-0"]
    assert replaced_server["image"] != before["workers-0"]["image"]
    assert replaced_server["addresses"] == before["workers-0"]["addresses"]
    report = json.loads(first.run_oscluster("status", first.stack, "--format", "json").stdout)[first.stack]
    assert (report["nodes"]["workers-0"]["server_id"], report["stale"], report["dead"]) == (
        replaced_server["id"],
        {},
        {},
    )
    first.assert_empty_preview()
