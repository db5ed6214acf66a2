"""A stack's state and cloud without its stack file, so that a pending or invalid edit has no effect."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib import import_module

from oscluster.errors import OsclusterError
from oscluster.project.stack_files import find_project_root, locate_stack
from oscluster.stack.pulumi_cli import PulumiCli
lazy from oscluster.cloud.connection import connect_to_stack_cloud
lazy from oscluster.plan.inventory import CloudInventory
lazy from oscluster.plan.planner import check_cloud_identity
lazy from oscluster.stack.region import correct_region
lazy from oscluster.state.reader import read_record
lazy from oscluster.state.record import StackRecord


class ConnectedStack:
    def __init__(self, name_or_path: str) -> None:
        root = find_project_root()
        self.cli = PulumiCli(locate_stack(name_or_path, root)[0], root)
        with ThreadPoolExecutor() as executor:
            state = executor.submit(self.cli.export_state)
            config = executor.submit(self.cli.read_config, show_secrets=True)
            for module in ("oscluster.cloud.connection", "oscluster.plan.planner"):
                import_module(module)  # while the subprocesses run
            settings = {
                key.removeprefix("openstack:"): value
                for key, value in config.result().items()
                if key.startswith("openstack:")
            }
            self.cloud, self.cloud_name = connect_to_stack_cloud(settings), settings.get("cloud", "")
            self.state = state.result()

    @cached_property
    def record(self) -> StackRecord:
        """The record. Raise if `cloud` is another project or region, where every resource would appear deleted."""
        record = correct_region(read_record(self.state), self.state, self.cloud)
        if diagnostics := check_cloud_identity(record, CloudInventory(self.cloud.project_id, self.cloud.region)):
            raise OsclusterError(*diagnostics)
        return record
