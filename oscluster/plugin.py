"""Install the launcher of `oscluster.provider` in Pulumi's plugin cache.

Python runs a copy of this module at startup (see setup.py), so it imports lazily, and nothing from oscluster.
"""

import os
import sys
lazy import shlex
lazy from pathlib import Path

lazy import psutil

PLUGIN_NAME = "oscluster"
# Stored in each stack's state. It is the version of the launcher, which runs whichever oscluster the project has.
PLUGIN_VERSION = "1.0.0"
PROVIDER_TYPE = f"pulumi:providers:{PLUGIN_NAME}"

# The engine passes the project's `virtualenv` option, so projects that share the cache each run their own package.
_LAUNCHER = """\
#!/bin/sh
python="$PULUMI_RUNTIME_VIRTUALENV/bin/python"
[ -n "$PULUMI_RUNTIME_VIRTUALENV" ] && [ -x "$python" ] || python={interpreter}
exec "$python" -P -m oscluster.provider "$@"
"""


def install_plugin() -> None:
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    launcher = home / f"plugins/resource-{PLUGIN_NAME}-v{PLUGIN_VERSION}/pulumi-resource-{PLUGIN_NAME}"
    script = _LAUNCHER.format(interpreter=shlex.quote(sys.executable))
    if launcher.exists() and launcher.read_text() == script:
        return
    launcher.parent.mkdir(parents=True, exist_ok=True)
    # Another Pulumi process may be starting the launcher, so replace it atomically.
    temporary = launcher.with_name(f".{os.getpid()}")
    temporary.write_text(script)
    temporary.chmod(0o755)
    temporary.replace(launcher)


def install_plugin_on_discovery() -> None:
    """Install the plugin if Pulumi started this interpreter to list the project's packages.

    `refresh` and `destroy` run no other Python code before they load the providers of the state, and the engine
    downloads plugins only from URLs. This makes them work on a machine that has never run the program.
    """
    # Pulumi's pip toolchain runs the first; its uv toolchain runs a script.
    if sys.orig_argv[1:4] == ["-m", "pip", "list"] or (sys.orig_argv[1:2] == ["-c"] and "VIRTUAL_ENV" in os.environ):
        parent = psutil.Process().parent()
        if parent and parent.name().startswith("pulumi-language"):
            install_plugin()
