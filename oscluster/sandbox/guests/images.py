"""The guests' root file system and the network's programs, built from Debian packages and cached."""

import json
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from oscluster.sandbox.cache import ensure_cached
from oscluster.sandbox.daemon.guests.layout import INTERFACE_NAMES
from oscluster.sandbox.installers import run_installer
from oscluster.sandbox.progress import ProgressCallback

DEBIAN_RELEASE = "trixie"
GUEST_PACKAGES = (
    *("cloud-init", "dbus", "netplan.io", "openssh-server", "sudo", "systemd-resolved", "systemd-sysv", "udev"),
    *("curl", "e2fsprogs", "iproute2", "iputils-ping", "keepalived", "procps", "xfsprogs"),
)
DPKG_OPTIONS = ("force-unsafe-io", *(f"path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")))
GUEST_FILES = {
    # The config drive is the only data source, so that no guest queries a metadata address.
    # ds-identify parses this file with grep, so the list must be on its own line.
    "etc/cloud/cloud.cfg.d/99_sandbox.cfg": (
        'datasource_list: [ConfigDrive]\ngrowpart: {mode: "off"}\nresize_rootfs: false\n'
    ),
    "etc/machine-id": "uninitialized\n",
    "etc/sysctl.d/50-ping.conf": "net.ipv4.ping_group_range = 0 2147483647\n",
    # netplan matches on PermanentMACAddress, which a veth lacks. Its match on the name remains.
    **{
        f"etc/systemd/network/10-netplan-{name}.network.d/veth.conf": "[Match]\nPermanentMACAddress=\n"
        for name in INTERFACE_NAMES
    },
    # A container runs no udev daemon, and `netplan apply` fails if it cannot reload one.
    "usr/bin/udevadm": "#!/bin/sh\n",
}
MASKED_UNITS = (
    *("apt-daily.timer", "apt-daily-upgrade.timer", "console-getty.service", "e2scrub_all.timer"),
    *("e2scrub_reap.service", "fstrim.timer", "systemd-firstboot.service", "xfs_scrub_all.timer"),
)

NETWORK_PACKAGES = ("base-files", "dnsmasq-base", "ethtool", "openvswitch-switch", "ovn-central", "ovn-host")
NETWORK_PROGRAMS = (
    *("usr/bin/ov[ns]*", "usr/lib/openvswitch-switch/ovs-vswitchd"),
    *("usr/sbin/dnsmasq", "usr/sbin/ethtool", "usr/sbin/ovsdb-server"),
)


def ensure_guest_image(report: ProgressCallback) -> Path:
    """Return the guests' root file system, building it if it is not cached."""

    def build_image(directory: Path) -> None:
        root = directory / "root"
        options = ["--variant=apt", *(f"--dpkgopt={option}" for option in DPKG_OPTIONS)]
        _bootstrap_debian(root, GUEST_PACKAGES, options, lambda line: report("guest-image", line))
        for name, content in GUEST_FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
        for path in (*root.glob("etc/ssh/ssh_host_*"), root / "etc/hostname", root / "etc/resolv.conf"):
            path.unlink(missing_ok=True)
        (root / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
        run_installer(["systemctl", f"--root={root}", "enable", "systemd-networkd.service"])
        run_installer(["systemctl", f"--root={root}", "mask", *MASKED_UNITS])

    inputs = [DEBIAN_RELEASE, *GUEST_PACKAGES, *DPKG_OPTIONS, *MASKED_UNITS, json.dumps(GUEST_FILES)]
    return ensure_cached("guest-image", inputs, build_image, report) / "root"


def ensure_network_programs(report: ProgressCallback) -> Path:
    """Return a directory with launchers for `NETWORK_PROGRAMS`, beside `root`, where their packages are extracted."""

    def extract_programs(directory: Path) -> None:
        root = directory / "root"
        _bootstrap_debian(root, NETWORK_PACKAGES, ["--variant=extract"], lambda line: report("guest-network", line))
        (directory / "bin").mkdir()
        # The host's own OVN may be years older than Neutron, so these run with their release's loader and libraries.
        (loader,) = root.glob("usr/lib/*-linux-gnu/ld-linux*.so.*")
        for program in (path for pattern in NETWORK_PROGRAMS for path in root.glob(pattern)):
            command = shlex.join(map(str, [loader, "--library-path", loader.parent, program]))
            (launcher := directory / "bin" / program.name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            launcher.chmod(0o755)

    inputs = [DEBIAN_RELEASE, *NETWORK_PACKAGES, *NETWORK_PROGRAMS]
    return ensure_cached("guest-network", inputs, extract_programs, report) / "bin"


def list_debian_mirrors() -> list[str]:
    """Return the Debian mirrors in the host's APT package lists. With none, mmdebstrap uses Debian's default."""
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    return sorted(set(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()))


def _bootstrap_debian(
    root: Path, packages: tuple[str, ...], options: list[str], on_line: Callable[[str], None]
) -> None:
    # In these namespaces an interrupted mmdebstrap leaves no mount or process.
    unshare = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
    arguments = [*options, f"--include={','.join(packages)}", DEBIAN_RELEASE, str(root), *list_debian_mirrors()]
    run_installer([*unshare, "mmdebstrap", *arguments], on_line)
