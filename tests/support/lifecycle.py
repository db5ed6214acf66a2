"""Run the node state machine on a fake cloud."""

from pathlib import Path
from types import SimpleNamespace

from oscluster.operations.nodes.hook_runner import HookRunner
from oscluster.stack.pulumi_cli import PulumiCli


class FakeClient:
    """Serves the servers of a `FakeCloud`, and records the other requests."""

    project_id = "project-1"

    def __init__(self, cloud):
        self._cloud, self.requests = cloud, []

    def list(self, service, path, key, **query):
        return [server.attributes | {"name": server.name} for server in self._cloud.resources["server"]]

    def get(self, service, path):
        return {"server": next(server for server in self.list(service, "", "") if path.endswith(server["id"]))}

    def request(self, method, service, path, body=None):
        self.requests.append((method, path))
        return SimpleNamespace(json=lambda: {"output": ""})


class _StatelessCli(PulumiCli):
    def export_state(self, show_secrets=False):
        return {"deployment": {}}


def create_hook_runner(cluster, cloud):
    return HookRunner(cluster, FakeClient(cloud), _StatelessCli("lab", Path()))
