"""The host's requirements for guests."""

import os
import re
import shutil
import sys
from pathlib import Path

from oscluster.errors import Diagnostic
from oscluster.sandbox.daemon.guests import linux

PACKAGES_BY_PROGRAM = {
    "ip": "iproute2",
    "losetup": "mount",
    "mmdebstrap": "mmdebstrap",
    "nsenter": "util-linux",
    "systemd-nspawn": "systemd-container",
}
DEVICES = ("/dev/loop-control", "/dev/net/tun")


def list_missing_packages() -> list[str]:
    """Return the Debian packages whose programs are missing."""
    return [
        package for program, package in PACKAGES_BY_PROGRAM.items() if not shutil.which(program, path=linux.SYSTEM_PATH)
    ]


def diagnose_host() -> list[Diagnostic]:
    """Return the unmet requirements that installing a package does not satisfy."""
    if sys.platform != "linux":
        return [Diagnostic(f"Guests require Linux, and this is {sys.platform}.", "Use a Linux virtual machine.")]
    diagnostics = []
    if os.geteuid() != 0:
        diagnostics.append(Diagnostic("Guests require root.", "Run this command as root."))
    hint = "In a container, run it privileged."
    diagnostics += [Diagnostic(f"Guests require {device}.", hint) for device in DEVICES if not Path(device).exists()]
    try:
        is_cgroup_writable = not os.statvfs(linux.find_cgroup_root()).f_flag & os.ST_RDONLY
    except FileNotFoundError:
        is_cgroup_writable = False
    if not is_cgroup_writable:
        diagnostics.append(Diagnostic("Guests require a writable cgroup2 file system.", hint))
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < (5, 14):  # That version added cgroup.kill.
        diagnostics.append(Diagnostic(f"Guests require Linux 5.14 or later, and this is {release}."))
    return diagnostics


def diagnose_requirements() -> list[Diagnostic]:
    """Return every unmet requirement."""
    diagnostics = diagnose_host()
    if sys.platform == "linux" and (packages := list_missing_packages()):
        message = f"Guests require these system packages: {', '.join(packages)}."
        diagnostics.append(Diagnostic(message, f"On Debian, run: apt-get install {' '.join(packages)}"))
    return diagnostics
