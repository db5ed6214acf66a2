"""Designate's API and central service. No name server runs: each change is reported as propagated."""

import functools
from typing import Any
from wsgiref.types import WSGIApplication

from ..patching import do_nothing, load_application, reconcile_after_writes, use_threading_backend
from ..tuning import disable_message_polling

NAME_SERVER = "ns1.sandbox.invalid."


def start_service() -> WSGIApplication:
    """Start Designate and return its WSGI application."""
    use_threading_backend()
    application = load_application("designate.wsgi.api")
    from designate.central.service import Service
    from designate.worker.rpcapi import WorkerAPI

    disable_message_polling()
    for method in ("create_zone", "update_zone", "delete_zone", "perform_zone_xfr"):
        setattr(WorkerAPI, method, do_nothing)
    central = Service()
    central.start()
    _add_name_server(central)
    return reconcile_after_writes(application, functools.partial(_reconcile_status, central))


def _create_admin_context() -> Any:
    from designate.context import DesignateContext

    return DesignateContext.get_admin_context(all_tenants=True, edit_managed_records=True)


def _add_name_server(central: Any) -> None:
    """Give the default pool an NS record, without which Designate creates no zone."""
    from designate import objects

    context = _create_admin_context()
    pool = central.storage.find_pool(context, {"name": "default"})
    if not pool.ns_records:
        pool.ns_records.append(objects.PoolNsRecord(priority=1, hostname=NAME_SERVER))
        central.storage.update_pool(context, pool)


def _reconcile_status(central: Any) -> None:
    """Increment the serial of each pending zone as the producer would, and report success as the worker would."""
    context = _create_admin_context()
    for zone in central.storage.find_zones(context, {"status": "PENDING"}):
        serial = central.increment_zone_serial(context, zone) if zone.action == "UPDATE" else zone.serial
        central.update_status(context, zone.id, "SUCCESS", serial, zone.action)
