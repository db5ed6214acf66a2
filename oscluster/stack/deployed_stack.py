"""Load the inputs of `make_plan` for one stack: its stack file, state and cloud inventory."""

import secrets
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from oscluster.plan import Plan, make_plan
from oscluster.project.stack_files import find_project_root, locate_stack, read_project_name
from oscluster.redaction import is_secret, is_secret_name
from oscluster.spec import Spec, load_spec
from oscluster.spec.parsing.placeholders import find_placeholders
from oscluster.stack.pulumi_cli import PulumiCli
from oscluster.stack.region import correct_region
from oscluster.state.exported_state import ExportedState
from oscluster.state.reader import read_record
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.cloud.connection import connect_to_stack_cloud
lazy from oscluster.cloud.inventory import fetch_inventory


@dataclass(frozen=True)
class DeployedStack:
    cli: PulumiCli
    spec: Spec
    config: Mapping[str, str]
    """The Pulumi config by full key, such as `openstack:cloud`."""
    project: str

    @classmethod
    def load(cls, name_or_path: str) -> DeployedStack:
        """Load the stack that `name_or_path` identifies, for a command."""
        root = find_project_root()
        stack, path = locate_stack(name_or_path, root)
        cli = PulumiCli(stack, root)
        return cls(cli, load_spec(path, Path(stack).name), cli.read_config(show_secrets=True), read_project_name(root))

    def get_config(self, namespace: str) -> dict[str, str]:
        prefix = f"{namespace}:"
        return {key.removeprefix(prefix): value for key, value in self.config.items() if key.startswith(prefix)}

    def connect(self) -> OpenStackClient:
        return connect_to_stack_cloud(self.get_config("openstack"))

    def fetch_state_and_client(self) -> tuple[ExportedState, OpenStackClient]:
        """Export the state and connect concurrently: importing openstacksdk takes about as long as the export."""
        templates = (node.settings.user_data or "" for node in self.spec.distinct_nodes)
        needs_secrets = any(
            name.startswith("secret:") for template in templates for name in find_placeholders(template)
        )
        needs_secrets |= self.spec.file.magnum.has_secrets or any(
            is_secret_name(key) or is_secret(key, value)
            for node in self.spec.distinct_nodes
            for key, value in node.settings.metadata.items()
        )
        with ThreadPoolExecutor(max_workers=1) as executor:
            state = executor.submit(self.cli.export_state, show_secrets=needs_secrets)
            cloud = self.connect()
            return state.result(), cloud

    def make_plan(self, state: ExportedState, cloud: OpenStackClient, roll: Mapping[str, str] | None = None) -> Plan:
        """Plan against `state` and `cloud`. `roll` has the IDs of the servers to replace, by node name."""
        record = correct_region(read_record(state), state, cloud)
        record = replace(
            record, id=record.id or secrets.token_hex(6), digest_key=record.digest_key or secrets.token_hex()
        )
        offline_plan = make_plan(self.spec, record, roll=roll)
        inventory = fetch_inventory(cloud, offline_plan.inventory_requests, offline_plan.quota_requests)
        return make_plan(self.spec, record, replace(inventory, secrets=self.get_config(self.project)), roll)
