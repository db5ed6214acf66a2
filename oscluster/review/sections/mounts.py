"""Review the mounts that a roll removes or moves. A service would then find an empty directory on the root disk."""

from collections.abc import Iterator

from oscluster.formatting import format_node_ranges
from oscluster.plan import Plan
from oscluster.plan.resources.guest_setup import list_mounts
from oscluster.state.digests import compute_digest


def describe_lost_mounts(plan: Plan) -> Iterator[str]:
    if names := [
        name for name, settings in plan.stale_nodes.items() if "mount" in settings and _loses_mount(plan, name)
    ]:
        yield f"{format_node_ranges(names)}: after the next roll, a directory may no longer have its volume mounted"


def _loses_mount(plan: Plan, name: str) -> bool:
    """Return False if the server has no mounts, or has the file's but for those of new volumes or of one other."""
    server = plan.nodes[name].existing_server
    if not server or "mount" not in server.digests:
        return False
    mounts = {mount.volume: mount.directory for mount in list_mounts(plan.spec.nodes[name])}
    # The server stores only a digest of its mounts.
    candidates = [plan.previous_record.nodes[name].volumes.keys(), *(mounts.keys() - {volume} for volume in mounts)]
    return all(
        compute_digest({volume: mounts[volume] for volume in volumes & mounts.keys()}) != server.digests["mount"]
        for volumes in candidates
    )
