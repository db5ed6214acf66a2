"""A Nova virt driver that runs each server as a container. Import it after Nova has loaded its configuration."""

import shutil
from pathlib import Path
from typing import Any

from nova import context as nova_context
from nova import objects
from nova.api.metadata.base import InstanceMetadata
from nova.compute import power_state, task_states, vm_states
from nova.virt import fake
from nova.virt.block_device import DriverVolumeBlockDevice
from nova.virt.configdrive import ConfigDriveBuilder

from ..patching import wrap_method
from .container import Container
from .devices import Port
from .layout import GuestLayout

LAYOUT = GuestLayout(Path.cwd())
USERS_BY_DISTRO = {"fedora-coreos": "core"}
SOFT_REBOOT_TIMEOUT_SECONDS = 120


class GuestDriver(fake.FakeDriver):  # type: ignore[misc]
    """FakeDriver keeps Nova's records, and this class applies each operation to the server's container.

    All hosts share one directory, so a migration or shelve keeps the root disk, and only a deletion removes it.
    """

    def init_host(self, host: str) -> None:
        """Boot the servers that were running when the sandbox stopped."""
        super().init_host(host)
        for server in objects.InstanceList.get_by_host(nova_context.get_admin_context(), host, ["info_cache"]):
            should_run = server.power_state == power_state.RUNNING and server.vm_state != vm_states.SOFT_DELETED
            if should_run and not _get_container(server).is_running:
                _start_guest(server, server.get_network_info())

    def spawn(self, context: Any, server: Any, image_meta: Any, *args: Any, network_info: Any, **kwargs: Any) -> None:
        """Boot a new, rebuilt or unshelved server with a new config drive."""
        super().spawn(context, server, image_meta, *args, network_info=network_info, **kwargs)
        container = _get_container(server)
        if server.task_state == task_states.REBUILD_SPAWNING or not container.root_disk.exists():
            container.create_root_disk(_get_default_user(image_meta.properties))
        # Every server gets a config drive, because the sandbox has no metadata service.
        shutil.rmtree(container.config_drive, ignore_errors=True)
        builder = ConfigDriveBuilder(InstanceMetadata(server, network_info=network_info))
        builder._write_md_files(str(container.config_drive))
        _start_guest(server, network_info)

    def destroy(self, context: Any, server: Any, *args: Any, **kwargs: Any) -> None:
        """Kill the guest."""
        super().destroy(context, server, *args, **kwargs)
        _get_container(server).stop()

    def power_off(self, server: Any, timeout: int = 0, retry_interval: int = 0) -> None:
        """Give the guest `timeout` seconds to shut down."""
        _get_container(server).stop(timeout)
        super().power_off(server, timeout, retry_interval)

    def power_on(self, context: Any, server: Any, network_info: Any, *args: Any, **kwargs: Any) -> None:
        """Boot the guest."""
        super().power_on(context, server, network_info, *args, **kwargs)
        _start_guest(server, network_info)

    def reboot(self, context: Any, server: Any, network_info: Any, reboot_type: str, *_: Any, **__: Any) -> None:
        """Shut the guest down if `reboot_type` is SOFT, or else kill it, and boot it."""
        _get_container(server).stop(SOFT_REBOOT_TIMEOUT_SECONDS if reboot_type == "SOFT" else 0)
        self.instances.setdefault(server.uuid, fake.FakeInstance(server.name, power_state.RUNNING, server.uuid))
        self.power_on(context, server, network_info)

    def pause(self, server: Any) -> None:
        """Freeze the guest."""
        _get_container(server).set_frozen(True)

    def unpause(self, server: Any) -> None:
        """Thaw the guest."""
        _get_container(server).set_frozen(False)

    def suspend(self, _context: Any, server: Any) -> None:
        """Freeze the guest."""
        self.pause(server)

    def resume(self, _context: Any, server: Any, *_: Any, **__: Any) -> None:
        """Thaw the guest."""
        self.unpause(server)

    def soft_delete(self, server: Any) -> None:
        """Kill the guest."""
        _get_container(server).stop()

    def restore(self, server: Any) -> None:
        """Boot a soft-deleted guest."""
        _start_guest(server, server.get_network_info())

    def migrate_disk_and_power_off(
        self,
        _context: Any,
        server: Any,
        _destination: str,
        _flavor: Any,
        _network_info: Any,
        _block_device_info: Any = None,
        timeout: int = 0,
        _retry_interval: int = 0,
    ) -> None:
        """Give the guest `timeout` seconds to shut down before a resize."""
        _get_container(server).stop(timeout)

    def finish_migration(
        self,
        context: Any,
        _migration: Any,
        server: Any,
        _disk_info: Any,
        network_info: Any,
        image_meta: Any,
        _is_resize: bool,
        allocations: Any,
        _block_device_info: Any = None,
        power_on: bool = True,
        **_: Any,
    ) -> None:
        """Boot the resized guest if `power_on`, with its root disk and config drive."""
        super().spawn(context, server, image_meta, None, None, allocations, network_info, power_on=power_on)
        if power_on:
            _start_guest(server, network_info)

    def confirm_migration(self, context: Any, migration: Any, server: Any, network_info: Any) -> None:
        """Delete the source host's record of the server. The guest continues to run."""
        if migration.source_compute != migration.dest_compute:
            super().destroy(context, server, network_info)

    def finish_revert_migration(self, context: Any, server: Any, network_info: Any, *args: Any, **kwargs: Any) -> None:
        """Boot the guest if it was running before the resize."""
        super().finish_revert_migration(context, server, network_info, *args, **kwargs)
        if self.instances[server.uuid].state == power_state.RUNNING:
            _start_guest(server, network_info)

    def attach_interface(self, _context: Any, server: Any, _image_meta: Any, vif: Any) -> None:
        """Add an unconfigured interface. As on a real cloud, the config drive does not change."""
        _get_container(server).attach_port(_convert_vif(vif))

    def detach_interface(self, _context: Any, server: Any, vif: Any) -> None:
        """Remove the interface of `vif`."""
        _get_container(server).detach_port(vif["id"])

    def attach_volume(self, _context: Any, connection_info: Any, server: Any, *_: Any, **__: Any) -> None:
        """Add the volume's device."""
        _get_container(server).attach_volume(connection_info["serial"])

    def get_console_output(self, _context: Any, server: Any) -> bytes:
        """Return what the guest has written to its console since it was started."""
        console_log = _get_container(server).console_log
        return console_log.read_bytes() if console_log.exists() else b""


def install_driver() -> None:
    """Register GuestDriver as `fake.GuestDriver`, and patch the operations that Nova does not pass to a driver."""
    fake.GuestDriver = GuestDriver

    @wrap_method(DriverVolumeBlockDevice, "_do_detach")
    def detach_volume(original: Any, device: Any, context: Any, server: Any, *args: Any, **kwargs: Any) -> None:
        """Nova calls the driver only if CONF.host is the server's host, but one process serves all hosts."""
        _get_container(server).detach_volume(device.volume_id)
        original(device, context, server, *args, **kwargs)

    @wrap_method(objects.Instance, "destroy")
    def delete_server(original: Any, server: Any, *args: Any, **kwargs: Any) -> None:
        """Delete the root disk with the database row, because a shelved server has no driver."""
        _get_container(server).delete()
        original(server, *args, **kwargs)


def _get_container(server: Any) -> Container:
    return Container(LAYOUT, server.uuid)


def _start_guest(server: Any, network_info: Any) -> None:
    # A mapping has no connection_info until its volume is attached.
    volume_ids = [mapping.volume_id for mapping in server.get_bdms() if mapping.connection_info and not mapping.is_root]
    _get_container(server).start([_convert_vif(vif) for vif in network_info], volume_ids)


def _convert_vif(vif: Any) -> Port:
    return {"id": vif["id"], "mac_address": vif["address"], "mtu": vif["network"]["meta"]["mtu"]}


def _get_default_user(image_properties: Any) -> str:
    distro = image_properties.get("os_distro", "debian")
    return str(image_properties.get("os_admin_user", None) or USERS_BY_DISTRO.get(distro, distro))
