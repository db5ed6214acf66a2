"""The stack file of a new project: a small cluster configured for a cloud, with a comment on each selected value."""

import re
from collections.abc import Sequence

import yaml

from oscluster.commands.init.selection import (
    Selection,
    get_required_disk_gb,
    select_external_network,
    select_flavor,
    select_image,
    select_shared_network,
)
from oscluster.export.logins import infer_ssh_user
from oscluster.formatting import escape_control_characters
from oscluster.plan import CloudInventory
from oscluster.plan.resources.endpoints import select_provider


def format_scalar(text: str) -> str:
    """Return a YAML scalar that parses to the string `text`, quoted if necessary."""
    is_plain = re.fullmatch(r"[A-Za-z]([\w ./+=-]*[\w/+=])?", text, re.ASCII) and yaml.safe_load(text) == text
    return text if is_plain else yaml.safe_dump(text, default_style='"', width=2**30).strip()


def _format_list(values: Sequence[str]) -> str:
    return f"[{', '.join(map(format_scalar, values))}]"


def _add_comment(line: str, comment: str) -> str:
    return f"{line}  # {escape_control_characters(comment)}"


def _format_selection(key: str, selection: Selection) -> str:
    return _add_comment(f"{key}: {format_scalar(selection.reference)}", selection.reason)


class StackFileGenerator:
    def __init__(
        self, inventory: CloudInventory, *, public_key: str | None = None, allow_from: Sequence[str] = ()
    ) -> None:
        self.inventory, self.public_key, self.allow_from = inventory, public_key, allow_from
        self.external_network = select_external_network(inventory)
        self.shared_network = None if self.external_network else select_shared_network(inventory)
        self.image = select_image(inventory)
        # kubeadm's minimum, with extra RAM.
        node_flavor = select_flavor(inventory, self.image.resource, min_cores=2, min_ram_mb=4096)
        self.pool_flavors = {"masters": node_flavor, "workers": node_flavor}
        if self.external_network:
            self.pool_flavors["bastion"] = select_flavor(inventory, self.image.resource, min_cores=1, min_ram_mb=1024)

    def get_warnings(self) -> list[str]:
        """Return what the user should review before the first `pulumi up`."""
        selections = filter(None, [self.external_network, self.shared_network, self.image, *self.pool_flavors.values()])
        guesses = (selection for selection in selections if selection.is_guess)
        warnings = list(
            dict.fromkeys(
                f"{format_scalar(guess.reference)} is {escape_control_characters(guess.reason)}" for guess in guesses
            )
        )
        if not self.allow_from:
            warnings.append("SSH is blocked until you add your address to `ssh.allow_from`")
        if not (self.external_network or self.shared_network):
            warnings.append("the cloud has no external or shared network, so the nodes are unreachable from outside")
        return warnings

    def render_yaml(self) -> str:
        sections = [
            self._render_networks(),
            self._render_ssh(),
            self._render_flavors(),
            self._render_defaults(),
            self._render_pools(),
            self._render_endpoints(),
        ]
        return "\n\n".join(map("\n".join, sections)) + "\n"

    def _render_networks(self) -> list[str]:
        if self.external_network:
            lines = [_format_selection("external_network", self.external_network)]
        else:
            lines = [_add_comment("external_network: none", "the cloud has none, so there is no router or floating IP")]
        if shared_network := self.shared_network:
            line = f"  main: {{existing: {format_scalar(shared_network.reference)}}}"
            return [*lines, "networks:", _add_comment(line, shared_network.reason)]
        return [*lines, "networks:", "  main: {cidr: 10.10.0.0/24}"]

    def _render_ssh(self) -> list[str]:
        lines = ["ssh:"]
        if self.public_key:
            lines.append(f"  public_key: {format_scalar(self.public_key)}")
        else:
            lines.append(
                "  # Without `public_key`, a key is generated and stored in the secret output `ssh_private_key`."
            )
        image = self.image.resource
        if not infer_ssh_user(image.name) and (user := infer_ssh_user(image.attributes.get("os_distro"))):
            lines.append(_add_comment(f"  user: {user}", "from the image's os_distro"))
        if self.allow_from:
            comment = "source CIDRs allowed to use SSH"
        else:
            comment = "SSH is blocked: add your address, like 203.0.113.7/32"
        return [*lines, _add_comment(f"  allow_from: {_format_list(self.allow_from)}", comment)]

    def _render_flavors(self) -> list[str]:
        sizes = {flavor.reference: flavor.resource.attributes for flavor in self.pool_flavors.values()}
        return [
            _add_comment("flavors:", "sizes for counting cores and RAM offline, as in `oscluster diff`"),
            *(
                f"  {format_scalar(name)}: {{cores: {size['vcpus']}, ram_mb: {size['ram']}, disk_gb: {size['disk']}}}"
                for name, size in sizes.items()
            ),
        ]

    def _render_defaults(self) -> list[str]:
        lines = ["defaults:", _format_selection("  image", self.image)]
        zones = sorted(zone.name for zone in self.inventory.listings.get("zone", ()))
        if len(zones) > 1:
            comment = "all available zones; each pool is distributed across them"
            lines.append(_add_comment(f"  zones: {_format_list(zones)}", comment))
        return lines

    def _render_pools(self) -> list[str]:
        lines = ["pools:"]
        required_disk_gb = get_required_disk_gb(self.image.resource)
        for pool, flavor in self.pool_flavors.items():
            lines += [
                f"  {pool}:",
                f"    count: {2 if pool == 'workers' else 1}",
                _format_selection("    flavor", flavor),
            ]
            if (disk_gb := flavor.resource.attributes["disk"]) < required_disk_gb:
                comment = f"the flavor has only {disk_gb} GB of disk" if disk_gb else "the flavor has no disk"
                lines.append(_add_comment(f"    root_volume: {{size_gb: {required_disk_gb}}}", comment))
            if pool == "bastion":
                lines.append(_add_comment("    floating_ip: true", "the only SSH entry point"))
        return lines

    def _render_endpoints(self) -> list[str]:
        lines = ["endpoints:", "  api:", "    pool: masters", "    ports: 6443", "    scheme: https"]
        if providers := sorted(provider.name for provider in self.inventory.listings.get("load balancer provider", ())):
            comment = f"preferred among {', '.join(providers)}" if providers[1:] else "the only load balancer provider"
            lines.append(_add_comment(f"    provider: {format_scalar(select_provider(providers))}", comment))
        elif "load-balancer" not in (self.inventory.services or ()):
            comment = "the cloud has no load balancer service: run keepalived or kube-vip"
            lines.append(_add_comment("    via: virtual_ip", comment))
        if self.allow_from:
            if self.external_network:
                lines.append("    floating_ip: true")
            lines.append(f"    allow_from: {_format_list(self.allow_from)}")
        return lines
