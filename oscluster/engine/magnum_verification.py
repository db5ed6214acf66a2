"""Read each Magnum cluster from the cloud after the steps of an update.

The provider exposes no status, reads a cluster's addresses before its node groups exist, and can miss a change.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypedDict

import pulumi

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.plan.magnum.health import find_failures, find_unapplied_changes
from oscluster.plan.magnum.plans import ClusterPlan, MagnumPlan
lazy from oscluster.cloud.client import OpenStackClient
lazy from oscluster.cloud.magnum import read_cluster

type ReportFaults = Callable[[list[Diagnostic]], None]
type UnresolvedOutput = Mapping[str, pulumi.Input[object]]
"""A `MagnumClusterOutput` whose values may be `pulumi.Output` objects."""


class _ClusterStatus(TypedDict):
    status: str
    api_address: str
    master_addresses: list[str]
    node_addresses: list[str]


def verify_magnum_outputs(
    outputs: Mapping[str, UnresolvedOutput], plan: MagnumPlan, cloud: OpenStackClient, report_faults: ReportFaults
) -> dict[str, UnresolvedOutput]:
    """Return `outputs` with each cluster's current status and addresses. Pass its failures to `report_faults`."""
    verified_outputs: dict[str, UnresolvedOutput] = {}
    for name, output in outputs.items():
        # The node groups' IDs resolve after their steps. Including the kubeconfig would make the result secret.
        ids = pulumi.Output.all(**{key: output[key] for key in ("id", "template_id", "node_groups")})
        status = ids.apply(partial(_fetch_status, plan.clusters[name], cloud, report_faults))
        verified_outputs[name] = {**output, **{key: status[key] for key in _ClusterStatus.__annotations__}}
    return verified_outputs


def _fetch_status(
    plan: ClusterPlan, cloud: OpenStackClient, report_faults: ReportFaults, ids: Mapping[str, str]
) -> _ClusterStatus:
    try:
        cluster = read_cluster(cloud, ids["id"])
    except OsclusterError as error:
        message = f"cannot read the status of the Magnum cluster {plan.name} ({error.diagnostics[0].message})"
        report_faults([Diagnostic(message, "Run `pulumi up` again.", plan.location)])
        return _ClusterStatus(status="UNKNOWN", api_address="", master_addresses=[], node_addresses=[])
    if not pulumi.runtime.is_dry_run():
        failures = list(find_failures(plan, cluster))
        report_faults(failures or list(find_unapplied_changes(plan, cluster, ids["template_id"])))
    attributes = cluster.attributes
    return _ClusterStatus(
        status=attributes["status"],
        api_address=attributes.get("api_address") or "",
        master_addresses=sorted(filter(None, attributes.get("master_addresses") or ())),
        node_addresses=sorted(filter(None, attributes.get("node_addresses") or ())),
    )
