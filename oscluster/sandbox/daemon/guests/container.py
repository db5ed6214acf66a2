"""One server's systemd-nspawn container, with its network interfaces and volumes."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from . import devices, linux
from .devices import Port
from .layout import INTERFACE_NAMES, SHARED_MOUNT_POINT, GuestLayout
from .linux import run_command

START_TIMEOUT_SECONDS = 120
POWER_OFF_SIGNAL_OFFSET = 4  # systemd powers off on SIGRTMIN+4.
TMPFILES_MOUNT_POINT = "/usr/local/lib/tmpfiles.d"

# The arguments are the cgroup and nspawn's options. The mounts are private, so they end with the guest.
# Debian's systemd requires cgroup v2 alone. nspawn exits with status 133 when the guest reboots.
BOOT_SCRIPT = """
echo $$ > "$1/cgroup.procs"; shift
umount --recursive /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /run/systemd
mount -t tmpfs tmpfs /run/systemd
mount -t overlay -o lowerdir=../../image,upperdir=disk/upper,workdir=disk/work overlay root
until systemd-nspawn "$@"; do [ $? = 133 ]; done
"""


class Hardware(TypedDict):
    """The devices that a guest boots with."""

    ports: dict[str, Port]
    """By interface name."""
    volume_ids: list[str]


class Container:
    """The guest of the server `server_id`. Its state is in files and in the kernel, so any process can control it."""

    def __init__(self, layout: GuestLayout, server_id: str) -> None:
        self.layout = layout
        self.directory = layout.servers_directory / server_id
        self.namespace = layout.get_namespace(server_id)
        self.cgroup = layout.cgroup / server_id
        self.config_drive = self.directory / "config-drive"
        self.console_log = self.directory / "console.log"
        self.root_disk = self.directory / "disk"
        self._hardware_file = self.directory / "hardware.json"
        self._tmpfiles_directory = self.directory / "tmpfiles"

    @property
    def is_running(self) -> bool:
        """Whether the guest has a process."""
        return linux.is_populated(self.cgroup)

    def find_init_pid(self) -> int | None:
        """Return the host's PID of the guest's systemd, or None if it is not running."""
        with suppress(OSError):
            for pid in (self.cgroup / "payload/init.scope/cgroup.procs").read_text().split():
                with suppress(OSError):  # The cgroup also has systemd's short-lived children.
                    if re.search(r"^NSpid:.*\t1$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE):
                        return int(pid)
        return None

    def build_command(self, *command: str) -> list[str]:
        """Return the command line that runs `command` as root in the guest, without using its network."""
        environment = ["env", "--ignore-environment", f"PATH=/usr/local/sbin:/usr/local/bin:{linux.SYSTEM_PATH}"]
        return ["nsenter", "--all", f"--target={self.find_init_pid()}", *environment, "HOME=/root", *command]

    def read_boot_errors(self) -> list[str] | None:
        """Return the errors that cloud-init reported for this boot, or None if it has not finished."""
        with suppress(OSError, ValueError):
            # The file that /run/cloud-init/result.json links to persists, but the link is from this boot.
            root = Path(f"/proc/{self.find_init_pid()}/root")
            if (root / "run/cloud-init/result.json").is_symlink():
                return list(json.loads((root / "var/lib/cloud/data/result.json").read_text())["v1"]["errors"])
        return None

    def create_root_disk(self, default_user: str) -> None:
        """Replace the root disk with an empty overlay of the image, whose default login is `default_user`."""
        shutil.rmtree(self.root_disk, ignore_errors=True)
        (config_directory := self.root_disk / "upper/etc/cloud/cloud.cfg.d").mkdir(parents=True)
        (config_directory / "99_user.cfg").write_text(
            json.dumps({"system_info": {"default_user": {"name": default_user}}})
        )
        for directory in (self.root_disk / "work", self.directory / "root"):
            directory.mkdir(exist_ok=True)

    def read_hardware(self) -> Hardware:
        """Return the guest's devices."""
        if not self._hardware_file.exists():
            return {"ports": {}, "volume_ids": []}
        hardware: Hardware = json.loads(self._hardware_file.read_text())
        return hardware

    def start(self, ports: list[Port], volume_ids: list[str]) -> None:
        """Boot the guest with `ports` and `volume_ids`, after killing it if it is running."""
        self.stop()
        previous_names = {port["id"]: name for name, port in self.read_hardware()["ports"].items()}
        self._write_hardware({"ports": {}, "volume_ids": []})
        run_command("ip", "netns", "add", self.namespace.name)
        for port in sorted(ports, key=lambda port: port["id"] not in previous_names):
            self.attach_port(port, previous_names.get(port["id"]))
        shutil.rmtree(self._tmpfiles_directory, ignore_errors=True)
        self._tmpfiles_directory.mkdir()
        for volume_id in volume_ids:
            self.attach_volume(volume_id)
        self._boot()

    def stop(self, timeout_seconds: float = 0) -> None:
        """Give the guest `timeout_seconds` to power off, kill it, and release its devices. Its disk persists."""
        if timeout_seconds and (init_pid := self.find_init_pid()):
            os.kill(init_pid, signal.SIGRTMIN + POWER_OFF_SIGNAL_OFFSET)
            linux.wait_until(lambda: not self.is_running, timeout_seconds)
        linux.delete_cgroup(self.cgroup)
        if self.namespace.exists():
            hardware = self.read_hardware()
            for port in hardware["ports"].values():
                devices.unplug_port(self.layout, port["id"])
            for volume_id in hardware["volume_ids"]:
                linux.detach_loop_devices(self.layout.volumes_directory / volume_id)
            run_command("ip", "netns", "delete", self.namespace.name)

    def delete(self) -> None:
        """Kill the guest and delete its root disk."""
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def set_frozen(self, is_frozen: bool) -> None:
        """Freeze or thaw the guest's processes. Its kernel still responds to packets."""
        (self.cgroup / "cgroup.freeze").write_text(str(int(is_frozen)))

    def attach_port(self, port: Port, name: str | None = None) -> None:
        """Connect `port` as the interface `name`, by default the first unused one. A stopped guest is unchanged."""
        if not self.namespace.exists():
            return
        hardware = self.read_hardware()
        name = name or next(name for name in INTERFACE_NAMES if name not in hardware["ports"])
        hardware["ports"][name] = port
        self._write_hardware(hardware)
        devices.plug_port(self.layout, port, self.namespace, name)

    def detach_port(self, port_id: str) -> None:
        """Remove the interface of `port_id`."""
        devices.unplug_port(self.layout, port_id)
        hardware = self.read_hardware()
        hardware["ports"] = {name: port for name, port in hardware["ports"].items() if port["id"] != port_id}
        self._write_hardware(hardware)

    def attach_volume(self, volume_id: str) -> None:
        """Attach `volume_id` as a loop device. A stopped guest is unchanged."""
        if not self.namespace.exists():
            return
        hardware = self.read_hardware()
        hardware["volume_ids"].append(volume_id)
        self._write_hardware(hardware)
        # A container has no udev, so systemd-tmpfiles creates the node and the link, now and at each boot.
        (self._tmpfiles_directory / f"{volume_id}.conf").write_text(devices.attach_loop_device(self.layout, volume_id))
        if self.find_init_pid():
            run_command(*self.build_command("systemd-tmpfiles", "--create", f"{TMPFILES_MOUNT_POINT}/{volume_id}.conf"))

    def detach_volume(self, volume_id: str) -> None:
        """Remove the device of `volume_id`. If it is mounted, the kernel releases it when it is unmounted."""
        hardware = self.read_hardware()
        if volume_id not in hardware["volume_ids"]:
            return
        (self._tmpfiles_directory / f"{volume_id}.conf").unlink(missing_ok=True)
        if self.find_init_pid():
            script = 'rm --force "$(readlink --canonicalize "$0")" "$0"'
            run_command(*self.build_command("sh", "-c", script, devices.get_device_link(volume_id)))
        linux.detach_loop_devices(self.layout.volumes_directory / volume_id)
        hardware["volume_ids"].remove(volume_id)
        self._write_hardware(hardware)

    def _boot(self) -> None:
        self.cgroup.mkdir()
        options = [
            *("--boot", "--quiet", "--register=no", "--keep-unit", "--console=read-only", "--link-journal=no"),
            *("--resolv-conf=off", "--timezone=off", "--capability=CAP_NET_ADMIN", "--directory=root"),
            f"--machine={self.directory.name}",
            f"--network-namespace-path={self.namespace}",
            _format_bind_option(self.config_drive, "/var/lib/cloud/seed/config_drive"),
            _format_bind_option(self._tmpfiles_directory, TMPFILES_MOUNT_POINT),
            _format_bind_option(self.layout.shared_directory, SHARED_MOUNT_POINT),
        ]
        variables = {"UNIFIED_HIERARCHY": "1", "LOCK": "0", "API_VFS_WRITABLE": "network"}
        # nspawn mounts /sys before it joins the namespace, so it must start there.
        # As with libvirt, each start truncates the console log.
        with linux.enter_namespace(self.namespace), self.console_log.open("w") as console:
            process = subprocess.Popen(
                ["unshare", "--mount", "sh", "-ec", BOOT_SCRIPT, "boot", str(self.cgroup), *options],
                cwd=self.directory,
                env={"PATH": linux.SYSTEM_PATH} | {f"SYSTEMD_NSPAWN_{key}": value for key, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,  # The guest outlives Nova.
            )
        threading.Thread(target=process.wait, daemon=True).start()
        linux.wait_until(lambda: self.find_init_pid() or process.returncode is not None, START_TIMEOUT_SECONDS)
        if not self.find_init_pid():
            raise OSError(f"systemd-nspawn did not start the guest: {self.console_log.read_text()[-2000:]}")

    def _write_hardware(self, hardware: Hardware) -> None:
        temporary_file = self._hardware_file.with_suffix(".new")
        temporary_file.write_text(json.dumps(hardware))
        temporary_file.replace(self._hardware_file)


def _format_bind_option(source: Path, mount_point: str) -> str:
    escaped_source = str(source).replace("\\", "\\\\").replace(":", "\\:")
    return f"--bind-ro={escaped_source}:{mount_point}"
