"""The default SSH user of each distribution's cloud image."""

import re

from oscluster.plan import Plan
from oscluster.plan.api_objects import Image
from oscluster.plan.inventory import ResourceKind

# The first matching pattern applies, so `fedora-coreos` must match before `fedora`.
_USERS_BY_PATTERN = {
    "coreos|flatcar|fcos|rhcos": "core",
    "ubuntu|focal|jammy|noble": "ubuntu",
    "debian|bullseye|bookworm|trixie": "debian",
    "rocky(linux)?": "rocky",
    "alma(linux)?": "almalinux",
    r"centos\W*[678](?!\d)": "centos",
    "centos(stream)?|rhel": "cloud-user",
    "fedora": "fedora",
    "opensuse": "opensuse",
    "sles": "sles",
    "arch(linux)?": "arch",
    "alpine": "alpine",
    "freebsd": "freebsd",
    "cirros": "cirros",
}


def infer_ssh_user(image_name: str | None) -> str | None:
    """Return the default SSH user of the distribution in `image_name`, or None if it names no known one."""
    for pattern, user in _USERS_BY_PATTERN.items():
        if re.search(f"(?<![a-z])({pattern})(?![a-z])", (image_name or "").lower()):
            return user
    return None


def get_original_user(image: Image) -> str | None:
    """Return the user that `image` declares, if it is a valid user name: the image's owner can set any text."""
    user = image.get("image_original_user", "")
    return user if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]{0,31}", user) and user != "none" else None


def get_ssh_user(plan: Plan, node_name: str, server_id: str | None = None) -> str | None:
    """Return the login of the server `server_id` of `node_name`. Default: its recorded server, if it has one."""
    planned, recorded = plan.nodes.get(node_name), plan.previous_record.nodes.get(node_name)
    if user := planned.ssh_user if planned else _get_configured_user(plan, recorded.pool if recorded else ""):
        return user
    server = recorded.server if recorded and recorded.server and server_id in (None, recorded.server.id) else None
    image_id = server.image if server else planned.server.image_id if planned else ""
    image = next((each for each in plan.inventory.listings.get(ResourceKind.IMAGE, ()) if each.id == image_id), None)
    if image and (user := get_original_user(image.attributes) or infer_ssh_user(image.name)):
        return user
    # The inventory has only the images that the file names.
    resources = plan.previous_record.resources
    image_name = next((each.outputs.get("imageName") for each in resources if server and each.id == server.id), None)
    return infer_ssh_user(image_name) or infer_ssh_user(planned.image_name if planned else None)


def _get_configured_user(plan: Plan, pool_name: str) -> str | None:
    pool = plan.spec.file.pools.get(pool_name)
    return (pool and pool.ssh_user) or plan.spec.file.ssh.user
