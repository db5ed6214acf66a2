"""Environment variables that point Pulumi and OpenStack clients exclusively at the sandbox."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

import yaml

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.sandbox.daemon.layout import PASSWORD
from oscluster.tuning import CONCURRENCY


def build_variables(root: Path, cloud: str, inherited: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that select `cloud` in the sandbox at `root`, extending the `inherited` proxy bypass."""
    bypassed_hosts = inherited.get("no_proxy") or inherited.get("NO_PROXY", "")
    no_proxy = (
        "*"
        if bypassed_hosts == "*"
        else ",".join(dict.fromkeys(filter(None, [*bypassed_hosts.split(","), "127.0.0.1"])))
    )
    return {
        "OS_CLIENT_CONFIG_FILE": str(root / "clouds.yaml"),
        "OS_CLIENT_SECURE_FILE": str(root / "secure.yaml"),
        "OS_CLOUD": cloud,
        "PULUMI_BACKEND_URL": f"file://{quote(str(root / 'pulumi'))}",
        "PULUMI_CONFIG_PASSPHRASE": PASSWORD,
        **CONCURRENCY,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }


def is_cloud_variable(name: str) -> bool:
    """Return whether the variable `name` can select another cloud or state backend."""
    return name.startswith(("OS_", "PULUMI_")) and name != "PULUMI_HOME"


def format_exports(variables: Mapping[str, str], inherited: Iterable[str]) -> str:
    """Return shell commands that export `variables` and unset the other `inherited` cloud variables."""
    unset_names = sorted(
        name for name in inherited if is_cloud_variable(name) and name.isidentifier() and name not in variables
    )
    lines = [f"unset {name}" for name in unset_names]
    return "\n".join(lines + [f"export {name}={shlex.quote(value)}" for name, value in variables.items()])


def check_secure_yaml(clouds: Iterable[str]) -> None:
    """Reject a secure.yaml that defines one of `clouds`: Pulumi's provider always merges it over clouds.yaml."""
    for directory in (Path.cwd(), Path.home() / ".config/openstack", Path("/etc/openstack")):
        for path in (directory / "secure.yaml", directory / "secure.yml"):
            try:
                user_clouds = set(yaml.safe_load(path.read_bytes())["clouds"])
            except OSError, yaml.YAMLError, KeyError, TypeError:
                continue  # The provider ignores an unreadable file too.
            for cloud in user_clouds.intersection(clouds):
                message = f"Your cloud `{cloud}` would override the sandbox's cloud of that name."
                raise OsclusterError(
                    Diagnostic(message, "Rename it, here and in your clouds.yaml.", SourceLocation(str(path)))
                )
