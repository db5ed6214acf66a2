"""Magnum's API and conductor, with a no-op driver that reports each change as complete."""

import contextlib
import importlib
import threading
from typing import Any
from wsgiref.types import WSGIApplication

from ..patching import do_nothing, load_application, reconcile_after_writes, use_threading_backend
from ..settings import load_settings
from ..tuning import disable_message_polling

HANDLERS = ("indirection_api", "cluster_conductor", "conductor_listener", "ca_conductor", "nodegroup_conductor")
DELAYED_METHODS = ("cluster_create", "nodegroup_create", "cluster_resize")
# Keeps a status update from reporting a delayed create as complete before the conductor has finished it.
_STATUS_LOCK = threading.Lock()


def start_service() -> WSGIApplication:
    """Start Magnum and return its WSGI application."""
    use_threading_backend()
    _install_driver()
    application = load_application("magnum.wsgi.api")
    from magnum.common import rpc_service
    from oslo_config import cfg

    disable_message_polling()
    rpc_service.API._cast = _cast
    handlers = [importlib.import_module(f"magnum.conductor.handlers.{name}").Handler() for name in HANDLERS]
    conductor = rpc_service.Service.create(cfg.CONF.conductor.topic, "sandbox", handlers, binary="magnum-conductor")
    conductor.start()
    return reconcile_after_writes(application, _reconcile_status)


def _cast(api: Any, method: str, **arguments: Any) -> None:
    """Call the conductor synchronously, or after `magnum_delay_seconds`, which a client's first poll then precedes."""

    def call_conductor() -> None:
        with _STATUS_LOCK:
            api._call(method, **arguments)
        _reconcile_status()

    if method in DELAYED_METHODS and (delay_seconds := load_settings(api._context.project_id).magnum_delay_seconds):
        threading.Timer(delay_seconds, call_conductor).start()
    else:
        api._call(method, **arguments)


def _reconcile_status() -> None:
    """Run the conductor's periodic status update now, instead of up to ten seconds later."""
    from magnum import objects
    from magnum.common import context
    from magnum.service.periodic import ClusterUpdateJob
    from oslo_service.loopingcall import LoopingCallDone

    admin_context = context.make_admin_context(all_tenants=True)
    pending_statuses = [f"{action}_IN_PROGRESS" for action in ("CREATE", "UPDATE", "DELETE")]
    with _STATUS_LOCK:
        for cluster in objects.Cluster.list(admin_context, filters={"status": pending_statuses}):
            with contextlib.suppress(LoopingCallDone):
                ClusterUpdateJob(admin_context, cluster).update_status()


def _install_driver() -> None:
    from magnum.drivers.common.driver import Driver

    class NoopDriver(Driver):  # type: ignore[misc]
        provides = tuple({"server_type": "vm", "os": os, "coe": "kubernetes"} for os in ("ubuntu", "fedora-coreos"))
        resize_cluster = do_nothing

        def update_cluster(self, *_: Any, **__: Any) -> None:
            raise NotImplementedError  # as in magnum-cluster-api

        def upgrade_cluster(self, context: Any, cluster: Any, cluster_template: Any, *_: Any, **__: Any) -> None:
            cluster.cluster_template_id = cluster_template.uuid

        def delete_nodegroup(self, context: Any, cluster: Any, nodegroup: Any) -> None:
            nodegroup.destroy()

        def update_cluster_status(self, context: Any, cluster: Any, use_admin_ctx: bool = False) -> None:
            cluster.api_address = "https://192.0.2.10:6443"
            for group in cluster.nodegroups:
                group.node_addresses = [
                    f"198.19.{128 + group.id % 128}.{index + 1}" for index in range(group.node_count)
                ]
                group.status = (group.status or "CREATE_COMPLETE").replace("IN_PROGRESS", "COMPLETE")
                group.save()
            cluster.status = cluster.status.replace("IN_PROGRESS", "COMPLETE")
            cluster.save()

    for method in NoopDriver.__abstractmethods__:
        setattr(NoopDriver, method, do_nothing)
    NoopDriver.__abstractmethods__ = frozenset()
    Driver.get_driver = classmethod(lambda *_, **__: NoopDriver())
    Driver.get_default_driver = classmethod(lambda _: "sandbox")
