"""The requirement specifier that reinstalls the running oscluster."""

import json
from importlib.metadata import distribution
from urllib.parse import urlsplit, urlunsplit

_NAME = "oscluster[sandbox]"


def get_installed_requirement() -> str:
    """Return the requirement for the installed distribution."""
    installed = distribution("oscluster")
    return format_requirement(installed.version, installed.read_text("direct_url.json"))


def format_requirement(version: str, direct_url: str | None) -> str:
    """Return the requirement for `version`, or for the origin in `direct_url` (PEP 610) if there is one."""
    if not direct_url:
        return f"{_NAME}=={version}"
    origin = json.loads(direct_url)
    url = _strip_credentials(origin["url"])
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f"{_NAME} @ {url}"


def _strip_credentials(url: str) -> str:
    """Remove the password, query and user from `url`. An SSH user, such as `git`, is not a secret and stays."""
    parts = urlsplit(url)
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    return urlunsplit((parts.scheme, user + parts.netloc.rpartition("@")[2], parts.path, "", ""))
