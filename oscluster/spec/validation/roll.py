"""Validate `max_unavailable` and `max_surge`."""

from oscluster.spec.models.pools import QUORUM_ROLES
from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector

_SURGE_HINT = "Set `roll: {max_surge: 0, max_unavailable: 1}` in this pool."


def check_roll_limits(spec: Spec, collector: DiagnosticCollector) -> None:
    for name, pool in spec.pools.items():
        path, role = ("pools", name, "roll"), spec.get_role(name)
        if not pool.roll.max_surge.value:
            if not pool.roll.max_unavailable.value and not collector.has_invalid_value(path, "max_surge"):
                message = f"`max_unavailable` is {pool.roll.max_unavailable} without `max_surge`, so {name} cannot roll"
                collector.add_error((*path, "max_unavailable"), message, "Set one of them to at least 1.")
        elif role in (*QUORUM_ROLES, "bastion"):
            collector.add_error((*path, "max_surge"), f"pool {name} has role {role}, so it cannot surge", _SURGE_HINT)
        elif any(
            volume.state == "present"
            for settings in (pool, *(node.settings for node in spec.distinct_nodes if node.pool == name))
            for volume in settings.volumes.values()
        ):
            collector.add_error((*path, "max_surge"), f"pool {name} has data volumes, so it cannot surge", _SURGE_HINT)
