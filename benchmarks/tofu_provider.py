"""OpenTofu's OpenStack provider, built from the same Go module version that the Pulumi plugin wraps."""

import json
import os
from pathlib import Path

from oscluster.sandbox.cache import ensure_cached
from tools.processes import capture_output, run_commands
from tools.pulumi_build import SOURCES

MODULE = "github.com/terraform-provider-openstack/terraform-provider-openstack/v3"
PROVIDER_ADDRESS = "registry.opentofu.org/terraform-provider-openstack/openstack"
PLUGIN_SOURCES = SOURCES / "plugin"


def ensure_mirror() -> Path:
    """Build the provider unless it is cached, and return a directory for an offline `tofu init -plugin-dir`."""
    tokens = (PLUGIN_SOURCES / "go.mod").read_text().split()
    version = tokens[tokens.index(MODULE) + 1]

    def build_provider(directory: Path) -> None:
        env = {**os.environ, "GOWORK": "off"}
        module_json = capture_output(["go", "-C", PLUGIN_SOURCES, "mod", "download", "-json", MODULE], env)
        source_directory = json.loads(module_json)["Dir"]
        platform = "_".join(capture_output(["go", "env", "GOOS", "GOARCH"]).split())
        target = (
            directory
            / PROVIDER_ADDRESS
            / version.removeprefix("v")
            / platform
            / f"terraform-provider-openstack_{version}"
        )
        flags = ["-mod=readonly", "-buildvcs=false", "-trimpath", "-ldflags=-s -w"]
        # Build in the provider's module to use its dependencies: the Pulumi plugin uses a fork of the Terraform SDK.
        run_commands(["nice", "go", "-C", source_directory, "build", *flags, "-o", target], env=env)

    return ensure_cached("tofu-provider", [MODULE, version], build_provider)
