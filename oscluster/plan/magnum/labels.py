"""Encryption of secret labels that the state has in clear.

While `labels` is in `ignore_changes`, the engine keeps the stored input, and so never encrypts it. Without that
option the provider compares the input with its stored output, and replaces a cluster or node group for any
difference. So one update declares exactly that output, provided that a refresh would not change it.
"""

from collections.abc import Mapping

from oscluster.plan.api_objects import MagnumObject
from oscluster.plan.context import PlanContext
from oscluster.plan.inventory import ResourceKind
from oscluster.plan.magnum.plans import DETAIL_PREFIX
from oscluster.spec.parsing.tree import KeyPath


def get_labels_to_encrypt(
    context: PlanContext, path: KeyPath, resource_id: str, live: MagnumObject | None
) -> Mapping[str, str] | None:
    """Return the labels to declare in this update, or None if `labels` stays ignored. `live` is the API object."""
    if (stored := context.record.magnum.unencrypted_labels.get(resource_id)) is None:
        return None
    context.list_resources(ResourceKind.MAGNUM_CLUSTER, DETAIL_PREFIX + resource_id)
    if live is None:
        return None
    if _predict_refreshed_labels(live, stored) == stored:
        return stored
    message = f"the state has secret labels of {path[-1]} in clear, and its labels have changed in Magnum"
    context.add_warning((*path, "labels"), message, "Run `pulumi refresh`; the next `pulumi up` encrypts them.")
    return None


def _predict_refreshed_labels(live: MagnumObject, stored: Mapping[str, str]) -> Mapping[str, str]:
    """Return what the provider would read: for a cluster or node group, it applies the differences from the parent."""
    if "labels_added" not in live:
        return dict(live["labels"])
    overridden = {key: live["labels"][key] for key in live["labels_overridden"]}
    return {**stored, **live["labels_added"], **live["labels_skipped"], **overridden}
