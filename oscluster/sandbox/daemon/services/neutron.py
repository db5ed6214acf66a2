"""Neutron with ML2 and routers, and no agents."""

import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from wsgiref.types import WSGIApplication

from ..guests.layout import GuestLayout
from ..guests.neutron import patch_ovn_driver
from ..layout import EXTERNAL_NETWORKS, SEEDED_MARKER, ZONES
from ..patching import load_application, use_threading_backend
from ..settings import load_settings

VISIBLE_NETWORK_COUNTS = {"none": 0, "one": 1, "several": len(EXTERNAL_NETWORKS)}


def start_service() -> WSGIApplication:
    """Start Neutron and return its WSGI application."""
    use_threading_backend()
    start_time = str(int(time.time())).encode()
    _stub_module("uwsgi", opt={"start-time": start_time, "processes": b"1"}, worker_id=lambda: 1, numproc=1)
    _install_mechanism_driver()
    application = load_application("neutron.wsgi.api")
    if GuestLayout(Path.cwd()).is_enabled:
        patch_ovn_driver()
    _register_zones()

    from neutron.db import models_v2
    from neutron_lib.db import model_query

    model_query.register_hook(models_v2.Network, "sandbox", query_hook=_hide_external_networks, filter_hook=None)
    return application


def _stub_module(module: str, **attributes: Any) -> None:
    sys.modules[module] = SimpleNamespace(**attributes)  # type: ignore[assignment]


def _install_mechanism_driver() -> None:
    from neutron_lib.plugins.ml2 import api

    class FakeMechanismDriver(api.MechanismDriver):  # type: ignore[misc]
        def initialize(self) -> None:
            if not GuestLayout(Path.cwd()).is_enabled:  # The OVN driver has its own.
                self.trunk_driver = _create_trunk_driver()

        def bind_port(self, context: Any) -> None:
            context.set_binding(context.segments_to_bind[0]["id"], "ovs", {"port_filter": True}, status="ACTIVE")

    # Drivers are found by entry point, so this one replaces the driver named `logger`.
    _stub_module("neutron.tests.unit.plugins.ml2.drivers.mechanism_logger", LoggerMechanismDriver=FakeMechanismDriver)


def _create_trunk_driver() -> object:
    """Return a driver that, like that of Open vSwitch, rejects adding or deleting the trunk of a bound port."""
    from neutron.services.trunk.drivers import base

    class FakeTrunkDriver(base.DriverBase):  # type: ignore[misc]
        is_loaded = True

    return FakeTrunkDriver("sandbox", ("ovs",), ("vlan",), can_trunk_bound_port=False)


def _register_zones() -> None:
    """Report `ZONES` as available. Neutron normally derives its zones from its agents."""
    from neutron.db import agents_db

    zones = {(zone, resource): "available" for zone in ZONES for resource in ("network", "router")}
    agents_db.AgentAvailabilityZoneMixin._list_availability_zones = lambda *_, **__: zones
    agents_db.get_availability_zones_by_agent_type = lambda *_, **__: ZONES


def _hide_external_networks(context: Any, model: Any, query: Any) -> Any:
    if not context.project_id or not Path(SEEDED_MARKER).exists():
        return query
    hidden_names = list(EXTERNAL_NETWORKS)[
        VISIBLE_NETWORK_COUNTS[load_settings(context.project_id).external_networks] :
    ]
    return query.filter(~(model.name.in_(hidden_names) & model.external.has()))
