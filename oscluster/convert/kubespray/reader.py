"""Convert the cluster.tfvars of Kubespray's Terraform module for OpenStack."""

from pathlib import Path

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.common.stack_config import StackConfig, drop_empty_values
from oscluster.convert.kubespray.networking import read_egress_rules, read_endpoints, read_networking, read_ssh
from oscluster.convert.kubespray.pools import add_pools
from oscluster.convert.kubespray.tfvars import read_tfvars
from oscluster.errors import SourceLocation


def read_kubespray(paths: list[Path], notes: NoteCollector) -> StackConfig:
    variables = SourceMap(notes, SourceLocation(str(paths[0])))
    for path in paths:
        variables.merge_entries(read_tfvars(path, notes))
    stack: StackConfig = {"name": variables.get_string("cluster_name"), **read_networking(variables), "pools": {}}
    add_pools(stack, variables)
    if (egress := read_egress_rules(variables)) is not None:
        for pool in stack["pools"].values():
            pool["egress"] = egress
    stack["ssh"] = read_ssh(variables, has_bastion="bastion" in stack["pools"])
    stack["endpoints"] = read_endpoints(variables, has_masters="masters" in stack["pools"])
    variables.report_unread_keys()
    return drop_empty_values(stack)
