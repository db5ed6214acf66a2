"""Run the validation rules that involve several keys. None requires a cloud."""

from oscluster.errors import Diagnostic
from oscluster.spec.parsing.tree import KeyPath
from oscluster.spec.stack import Spec
from oscluster.spec.validation.addresses import check_addresses
from oscluster.spec.validation.collector import DiagnosticCollector
from oscluster.spec.validation.dns import check_dns_records
from oscluster.spec.validation.endpoints import check_endpoints
from oscluster.spec.validation.expansion import check_expansion_limits
from oscluster.spec.validation.magnum import check_magnum
from oscluster.spec.validation.networks import check_networks
from oscluster.spec.validation.nodes import check_nodes
from oscluster.spec.validation.pools import check_pools
from oscluster.spec.validation.renames import check_renames
from oscluster.spec.validation.roll import check_roll_limits


def check_cross_field_rules(spec: Spec, invalid_paths: set[KeyPath], previous: list[Diagnostic]) -> list[Diagnostic]:
    """Return the `previous` diagnostics, followed by those of the cross-field rules."""
    check_expansion_limits(spec)
    collector = DiagnosticCollector(spec, invalid_paths, previous)
    stack_file = spec.file
    if not (
        stack_file.pools
        or stack_file.networks
        or stack_file.magnum.templates
        or stack_file.magnum.clusters
        or invalid_paths
    ):
        collector.add_error((), "the file declares no resources", "Add a pool, such as `pools: {workers: {count: 3}}`.")
    for check in (
        check_networks,
        check_pools,
        check_roll_limits,
        check_nodes,
        check_endpoints,
        check_addresses,
        check_magnum,
    ):
        check(spec, collector)
    check_renames(spec, collector)
    check_dns_records(spec, collector)
    return list(collector.diagnostics)
