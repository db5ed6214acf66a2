"""Patches that let Neutron's OVN driver run in one process, with one chassis for all of Nova's hosts."""

from typing import Any

from ..patching import wrap_method


def patch_ovn_driver() -> None:
    """Apply the patches. Call this after Neutron has loaded its configuration."""
    from neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb.ovn_client import OVNClient
    from neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb.ovsdb_monitor import OvnIdlDistributedLock

    # A port must not request the chassis that has its host's name.
    OVNClient._configure_requested_chassis_options = lambda _client, options, _port: options

    def notify(idl: Any, event: Any, row: Any, updates: Any = None) -> None:
        """Skip the hash ring: its heartbeat writes to SQLite under the IDL lock, and deadlocks with a request."""
        idl.notify_handler.notify(event, row, updates, global_=True)
        idl.notify_handler.notify(event, row, updates)

    OvnIdlDistributedLock.notify = notify

    def hide_vip_owner(original: Any, client: Any, context: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        """Neutron 29 recognizes a VIP port only if it has no owner, and ovn-octavia-provider 11 sets one.

        OVN would answer ARP with that port's MAC address, so clients on the VIP's subnet could not connect.
        """
        visible_port = port | {"device_owner": ""} if port["device_owner"] == "ovn-lb:vip" else port
        return original(client, context, visible_port, *args, **kwargs)

    for method in ("create_port", "update_port"):
        wrap_method(OVNClient, method)(hide_vip_owner)
