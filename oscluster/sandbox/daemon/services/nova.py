"""Nova's API, conductor, scheduler and compute hosts, with Nova's fake virt driver."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from ..guests.layout import GuestLayout
from ..layout import HOSTS
from ..patching import do_nothing, load_application, wrap_method
from ..settings import load_settings
from ..tuning import disable_message_polling


def start_service() -> WSGIApplication:
    """Start Nova and return its WSGI application."""
    application = load_application("nova.wsgi.osapi_compute")
    from nova import context, service
    from nova.compute import rpcapi
    from nova.objects import host_mapping

    disable_message_polling()
    _apply_settings()
    _restore_hypervisor_state()
    _skip_unneeded_lookups()
    _disable_idle_wakeups()
    if GuestLayout(Path.cwd()).is_enabled:
        from ..guests.nova import install_driver

        install_driver()
    for topic in ("conductor", "scheduler"):
        service.Service.create(binary=f"nova-{topic}", topic=topic, periodic_enable=False).start()
    for host in (host for zone in HOSTS.values() for host in zone):
        service.Service.create(
            host=host,
            binary="nova-compute",
            topic=rpcapi.RPC_TOPIC,
            topic_alt=rpcapi.RPC_TOPIC_ALT,
            periodic_enable=False,
        ).start()
    host_mapping.discover_hosts(context.get_admin_context())
    return application


def _apply_settings() -> None:
    from nova import exception, objects
    from nova.compute.api import API
    from nova.virt.fake import FakeDriver

    boot_indexes: defaultdict[str, Iterator[int]] = defaultdict(count)

    @wrap_method(FakeDriver, "spawn")
    def spawn(original: Any, driver: Any, context: Any, server: Any, *args: Any, **kwargs: Any) -> None:
        settings = load_settings(server.project_id)
        time.sleep(settings.draw_boot_seconds(next(boot_indexes[server.project_id])))
        if settings.should_fail_boot(server.display_name):
            reason = "The sandbox was set to fail this boot."
            raise exception.BuildAbortException(instance_uuid=server.uuid, reason=reason)
        original(driver, context, server, *args, **kwargs)

    @wrap_method(FakeDriver, "destroy")
    def destroy(original: Any, driver: Any, context: Any, server: Any, *args: Any, **kwargs: Any) -> None:
        time.sleep(load_settings(server.project_id).delete_seconds)
        original(driver, context, server, *args, **kwargs)

    @wrap_method(API, "delete")
    def delete(original: Any, api: Any, context: Any, server: Any) -> None:
        """Behave as with `reclaim_instance_interval`, which Nova cannot set per project."""
        if load_settings(server.project_id).soft_delete and server.launched_at:
            api.soft_delete(context, server)
        else:
            original(api, context, server)

    original_from_db_object = objects.Flavor._from_db_object

    def load_flavor(context: Any, *args: Any, **kwargs: Any) -> Any:
        flavor = original_from_db_object(context, *args, **kwargs)
        if load_settings(context.project_id).diskless_flavors:
            flavor.root_gb = 0
            flavor.obj_reset_changes(["root_gb"])
        return flavor

    objects.Flavor._from_db_object = staticmethod(load_flavor)


def _restore_hypervisor_state() -> None:
    """Restore the fake driver's servers and node UUIDs, which it loses on restart."""
    from nova import context, objects
    from nova.compute.manager import ComputeManager
    from nova.virt import fake

    ComputeManager._ensure_existing_node_identity = do_nothing  # It assumes one node per process.
    fake.FakeDriver.get_nodenames_by_uuid = lambda driver, refresh=False: {
        str(uuid.uuid5(uuid.NAMESPACE_DNS, node)): node for node in driver.get_available_nodes()
    }

    @wrap_method(fake.FakeDriver, "get_available_resource")
    def get_available_resource(original: Any, driver: Any, node: str) -> Any:
        return original(driver, node) | {"uuid": next(iter(driver.get_nodenames_by_uuid()))}

    @wrap_method(fake.FakeDriver, "init_host")
    def init_host(original: Any, driver: Any, host: str) -> None:
        original(driver, host)
        for server in objects.InstanceList.get_by_host(context.get_admin_context(), host, ["info_cache"]):
            if server.power_state:
                driver.instances[server.uuid] = fake.FakeInstance(server.name, server.power_state, server.uuid)
                driver._interfaces.update({nic["id"]: nic for nic in server.get_network_info()})


def _skip_unneeded_lookups() -> None:
    from nova.network import security_group_api
    from nova.scheduler.client.report import SchedulerReportClient

    # Each boot and delete would read the allocation of every server on its host, which only PCI devices require.
    SchedulerReportClient.get_allocations_for_provider_tree = lambda *_, **__: {}

    @wrap_method(security_group_api, "get_instances_security_groups_bindings")
    def get_bindings(original: Any, context: Any, servers: Any, *args: Any, **kwargs: Any) -> Any:
        """Skip servers in BUILD: polling them would delay the Neutron calls that their boot depends on."""
        booted_servers = [server for server in servers if server.get("status") != "BUILD"]
        return original(context, booted_servers, *args, **kwargs) if booted_servers else {}


def _disable_idle_wakeups() -> None:
    """Stop Nova's hundreds of idle pool threads from waking each second, which stalls the GIL for up to a minute.

    They wake only to check for pool shutdown, and the sandbox kills the process instead.
    """
    from futurist import _thread

    _thread.ThreadWorker.MAX_IDLE_FOR = None
