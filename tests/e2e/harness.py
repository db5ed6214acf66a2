"""A test harness that runs one stack on the real engine, in its own sandbox project, and queries OpenStack."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import openstack
import yaml

from tests.support.edits import merge_edits
from tools import CHECKOUT

BASE_STACK_FILE = {"defaults": {"image": "ubuntu-24.04", "flavor": "m1.small"}, "ssh": {"allow_from": "203.0.113.0/24"}}


def wait_until(condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(0.3)
    return result


def connect_to_cloud(sandbox, cloud_name):
    config_files = [sandbox.env()["OS_CLIENT_CONFIG_FILE"]]
    config = openstack.config.OpenStackConfig(config_files=config_files, secure_files=[os.devnull], load_envvars=False)
    return openstack.connection.Connection(config=config.get_one(cloud_name))


class StackHarness:
    def __init__(self, sandbox, directory, stack="trial", users=1, quotas="unlimited", project=None, backend=None):
        self.sandbox, self.directory, self.stack = sandbox, directory, stack
        self.project = project or sandbox.add_project(f"t-{uuid.uuid4().hex[:8]}", users=users, quotas=quotas)
        self.path = directory / "stacks" / f"{stack}.yaml"
        self.content = {}
        if not (directory / "Pulumi.yaml").exists():
            shutil.copytree(CHECKOUT / "stacks/templates", directory / "stacks/templates")
            (directory / "state").mkdir()
            (directory / ".venv").symlink_to(sys.prefix)
            for name in ("__main__.py", "Pulumi.yaml"):
                shutil.copy(CHECKOUT / name, directory)
        self.env = sandbox.environ(self.project.cloud) | {"PULUMI_BACKEND_URL": backend or f"file://{directory}/state"}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"
        self.set_provider_config(self.project.cloud)
        self.run("pulumi", "stack", "init", stack, "--non-interactive")

    def set_provider_config(self, cloud=None, **settings):
        """Replace the stack's `openstack:*` config with `cloud` and `settings`."""
        path = self.directory / f"Pulumi.{self.stack}.yaml"
        content = yaml.safe_load(path.read_text()) if path.exists() else {}
        other_config = {
            key: value for key, value in content.get("config", {}).items() if not key.startswith("openstack:")
        }
        settings |= {"cloud": cloud} if cloud else {}
        content["config"] = other_config | {f"openstack:{key}": value for key, value in settings.items()}
        path.write_text(yaml.safe_dump(content))

    def get_openrc_variables(self, cloud):
        """Return the `OS_*` variables that an openrc file would set for the clouds.yaml entry `cloud`."""
        auth = connect_to_cloud(self.sandbox, cloud).config.config["auth"]
        return {"OS_CLOUD": None} | {f"OS_{key.upper()}": value for key, value in auth.items()}

    def write_file(self, content):
        """Write the stack file from `content`: a dict to merge into BASE_STACK_FILE, or the path of a complete file."""
        self.content = (
            yaml.safe_load(content.read_text()) if isinstance(content, Path) else merge_edits(BASE_STACK_FILE, content)
        )
        self.edit_file({})

    def edit_file(self, changes):
        self.content = merge_edits(self.content, changes)
        self.path.write_text(yaml.safe_dump(json.loads(json.dumps(self.content)), sort_keys=False))

    @contextmanager
    def edit_temporarily(self, changes):
        previous = self.content
        self.edit_file(changes)
        try:
            yield
        finally:
            self.content = previous
            self.edit_file({})

    def run(self, *command, expect_success=True, env=None, stdin=""):
        """Run `command` and return its result, whose `text` attribute is stdout followed by stderr.

        If `expect_success` is None, any exit status is accepted. A None value in `env` unsets the variable.
        """
        result = subprocess.run(
            command,
            cwd=self.directory,
            env=self._merge_env(env),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=900,
        )
        result.text = result.stdout + result.stderr
        assert expect_success is None or (result.returncode == 0) == expect_success, (
            f"{command} exited with {result.returncode}:\n{result.text}"
        )
        assert "Traceback" not in result.text, result.text
        return result

    def _merge_env(self, changes):
        return {key: value for key, value in (self.env | (changes or {})).items() if value is not None}

    def set_env(self, changes):
        """Apply `changes` to the environment of all subsequent commands."""
        self.env = self._merge_env(changes)

    @contextmanager
    def run_then_kill(self, *command):
        """Run `command` during the block, then send SIGKILL to its process tree to simulate a host failure."""
        with (self.directory / "killed.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=self.directory, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield process
        finally:
            for pid in _list_process_tree(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()

    def run_up_then_kill(self):
        return self.run_then_kill("pulumi", "up", "--yes", "--skip-preview", "--non-interactive", "--stack", self.stack)

    def run_pulumi(self, *arguments, **options):
        return self.run("pulumi", *arguments, "--stack", self.stack, "--non-interactive", **options)

    def run_oscluster(self, *arguments, **options):
        return self.run("oscluster", *arguments, **options)

    def up(self, *arguments, **options):
        return self.run_pulumi("up", "--yes", "--skip-preview", "--suppress-outputs", *arguments, **options).text

    def refresh(self, **options):
        return self.run_pulumi("refresh", "--yes", "--skip-preview", "--suppress-outputs", **options).text

    def destroy(self, **options):
        return self.run_pulumi("destroy", "--yes", "--skip-preview", "--suppress-outputs", **options).text

    def assert_rejected(self, changes=None, **options):
        """Assert that `up` rejects `changes` without a write request, revert them, and return the output."""
        with self.edit_temporarily(changes or {}), self.assert_no_writes():
            text = self.up(expect_success=False, **options)
        assert "oscluster rejected" in text, text
        return text

    def list_writes(self, since=0):
        requests = [request for request in self.sandbox.requests(self.project) if request.time >= since]
        return [
            (request.method, request.path)
            for request in requests
            if request.method not in ("GET", "HEAD") and request.service != "keystone"
        ]

    @contextmanager
    def assert_no_writes(self):
        """Assert that no write request arrives during the block.

        Requests are filtered by arrival time, because an earlier write may complete and be logged during the block.
        """
        start = time.time()
        yield
        assert self.list_writes(since=start) == []

    def assert_empty_preview(self, refresh=False, **options):
        """Assert that the preview has no changes and no drift and, if `refresh` is true, none after a refresh."""
        text = self.run_pulumi("preview", "--expect-no-changes", "--diff", **options).text
        assert "oscluster drift" not in text, text
        if refresh:
            self.refresh(**options)
            self.assert_empty_preview(**options)

    def assert_only_replaced(self, before, name):
        """Assert that only the server ID of node `name` differs from `before`, a `get_server_snapshots` result."""
        after = self.get_server_snapshots()
        assert after[name]["id"] != before[name]["id"]
        assert after == before | {name: before[name] | {"id": after[name]["id"]}}
        assert self.get_servers_by_name()[name]["status"] == "ACTIVE"

    def get_outputs(self):
        return json.loads(self.run_pulumi("stack", "output", "--json", "--show-secrets").stdout)

    def export_state(self):
        return json.loads(self.run_pulumi("stack", "export").stdout)

    @property
    def checkpoint_path(self):
        """The path of the stack's checkpoint in the file backend."""
        return self.directory / f"state/.pulumi/stacks/oscluster/{self.stack}.json"

    @cached_property
    def cloud(self):
        return connect_to_cloud(self.sandbox, self.project.cloud)

    @cached_property
    def admin(self):
        return connect_to_cloud(self.sandbox, "sandbox-admin")

    def list_neutron_resources(self, collection):
        """Return the project's resources in `collection`, such as `ports` or `security-group-rules`."""
        response = self.cloud.network.get(f"/{collection}", params={"project_id": self.project.id})
        return response.json()[collection.replace("-", "_")]

    def upload_image(self, name):
        fields = {"name": name, "disk_format": "raw", "container_format": "bare"}
        image_id = self.cloud.image.post("/images", json=fields).json()["id"]
        headers = {"Content-Type": "application/octet-stream"}
        self.cloud.image.put(f"/images/{image_id}/file", data=bytes(4096), headers=headers).raise_for_status()
        return image_id

    def list_servers(self):
        """Return the project's servers. Nova briefly lists a deleted server, with the status DELETED."""
        servers = self.cloud.compute.get("/servers/detail", microversion="2.47").json()["servers"]
        return [server for server in servers if server["status"] != "DELETED"]

    def get_servers_by_name(self):
        """Return the servers by name without the stack prefix, and assert that the names are unique."""
        servers = self.list_servers()
        servers_by_name = {server["name"].removeprefix(f"{self.stack}-"): server for server in servers}
        assert len(servers_by_name) == len(servers), "two servers have the same name"
        return servers_by_name

    def list_volumes(self):
        return self.cloud.block_storage.get("/volumes/detail").json()["volumes"]

    def get_server_snapshots(self):
        """Return each server's ID, image, flavor, addresses and volumes, by node name."""
        return {
            name: {
                "id": server["id"],
                "image": server["image"] and server["image"]["id"],
                "flavor": server["flavor"]["original_name"],
                "addresses": self.get_addresses(server["id"]),
                "volumes": sorted(volume["id"] for volume in server["os-extended-volumes:volumes_attached"]),
            }
            for name, server in self.get_servers_by_name().items()
        }

    def get_addresses(self, server_id):
        """Return the addresses of `server_id` from Neutron, because Nova's cache may be outdated."""
        ports = self.cloud.network.get("/ports", params={"device_id": server_id}).json()["ports"]
        floating_ips = [
            ip for ip in self.list_neutron_resources("floatingips") if ip["port_id"] in {port["id"] for port in ports}
        ]
        fixed_addresses = [ip["ip_address"] for port in ports for ip in port["fixed_ips"]]
        return sorted(fixed_addresses + [ip["floating_ip_address"] for ip in floating_ips])

    def list_all_resources(self):
        """Return the kind and name of every resource in the project, by ID."""
        by_kind = {
            name: self.list_neutron_resources(name)
            for name in ("networks", "subnets", "routers", "ports", "floatingips")
        }
        by_kind["security-groups"] = [
            group for group in self.list_neutron_resources("security-groups") if group["name"] != "default"
        ]
        by_kind["servers"], by_kind["volumes"] = self.list_servers(), self.list_volumes()
        by_kind["server-groups"] = self.cloud.compute.get("/os-server-groups").json()["server_groups"]
        keypairs = self.cloud.compute.get("/os-keypairs").json()["keypairs"]
        by_kind["keypairs"] = [{"id": keypair["keypair"]["name"]} for keypair in keypairs]
        by_kind["loadbalancers"] = self.cloud.load_balancer.get("/lbaas/loadbalancers").json()["loadbalancers"]
        return {item["id"]: f"{kind} {item.get('name', '')}" for kind, items in by_kind.items() for item in items}


def _list_process_tree(pid):
    """Return `pid` and its descendants. Pulumi starts plugins in separate process groups, so killpg misses them."""
    children = []
    for children_file in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, children_file.read_text().split())
    return [pid, *(descendant for child in children for descendant in _list_process_tree(child))]
