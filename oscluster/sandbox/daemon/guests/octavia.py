"""The real OVN provider as Octavia's only one, with its agent in the API's process."""

import threading
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ..patching import do_nothing


def install_ovn_provider(application: WSGIApplication) -> WSGIApplication:
    """Start the provider and its agent, and return `application`, serialized with their status updates."""
    from octavia.api.drivers import driver_factory
    from octavia.api.drivers.driver_agent import driver_get
    from octavia.api.drivers.driver_agent.driver_updater import DriverUpdater
    from octavia_lib.api.drivers.driver_lib import DriverLibrary
    from ovn_octavia_provider.agent import OvnProviderAgent
    from ovn_octavia_provider.driver import OvnProviderDriver

    # A status update must wait for the commit of the request that caused it. Octavia relies on row locks for that.
    database_lock = threading.RLock()

    def call_driver_agent(library: Any, socket_path: str, message: Any) -> Any:
        with database_lock:
            if socket_path == library.status_socket:
                return DriverUpdater().update_loadbalancer_status(message)
            return driver_get.process_get(message)

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with database_lock:
            return application(environ, start_response)

    DriverLibrary._check_for_socket_ready = do_nothing
    DriverLibrary._send = call_driver_agent
    # Octavia creates a driver for each request, and each would open a connection to OVN.
    manager = SimpleNamespace(driver=OvnProviderDriver())
    driver_factory.stevedore_driver = SimpleNamespace(DriverManager=lambda **_: manager)
    threading.Thread(target=OvnProviderAgent, args=[threading.Event()], daemon=True).start()
    return handle_request
