"""Run one service's API and backend on an inherited socket: `python -m daemon.serve SERVICE FD`."""

import functools
import gc
import importlib
import os
import resource
import socket
import sys
import uuid
from pathlib import Path
from typing import Any

import msgpack
from cheroot import wsgi
from cryptography.fernet import Fernet, InvalidToken

from . import tuning
from .guests.layout import GuestLayout
from .layout import SERVICES, get_config_path
from .middleware import wrap_application

MAX_OPEN_FILES = 8192
PROJECT_SCOPED_TOKENS = (2, 3, 9)  # Keystone's payload versions: password, trust, application credential


class InheritedSocketServer(wsgi.Server):  # type: ignore[misc]
    """A WSGI server that accepts connections on an already bound socket."""

    keep_alive_conn_limit = None  # Closing an idle connection races with the client's next request.
    inherited_socket: socket.socket

    def bind(self, *_: Any) -> None:
        """Use the inherited socket instead of binding a new one."""
        self.socket = self.inherited_socket

    def process_conn(self, connection: Any) -> None:
        """Defer a new connection until it is readable: Go's client opens idle ones, which would each block a thread."""
        if hasattr(connection, "was_deferred"):
            super().process_conn(connection)
        else:
            connection.was_deferred = True
            self.put_conn(connection)


@functools.lru_cache(maxsize=4096)
def get_token_project_id(token: str) -> str | None:
    """Return the project ID in the Fernet `token`, or None if it is invalid or not project-scoped."""
    try:
        payload = msgpack.unpackb(Fernet(Path("keys/1").read_bytes()).decrypt(token + "=" * (-len(token) % 4)))
    except InvalidToken, ValueError:
        return None
    return uuid.UUID(bytes=payload[3][1]).hex if payload[0] in PROJECT_SCOPED_TOKENS else None


def main(service: str, descriptor: str) -> None:
    """Serve `service` on the listening socket with the file `descriptor`."""
    if (guest_layout := GuestLayout(Path.cwd())).is_enabled:
        (guest_layout.services_cgroup / "cgroup.procs").write_text(str(os.getpid()))
        os.environ["PATH"] = f"{guest_layout.programs.resolve()}:{os.defpath}"  # The OVN drivers run ovsdb-client.
    config_path = Path(get_config_path(service)).absolute()
    os.environ[f"OS_{service.upper()}_CONFIG_DIR"] = str(config_path.parent)
    sys.argv = [service, "--config-file", str(config_path)]
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    desired_limit = MAX_OPEN_FILES if hard_limit < 0 else min(MAX_OPEN_FILES, hard_limit)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, desired_limit), hard_limit))

    gc.disable()  # Startup allocates many objects and produces little garbage.
    tuning.flag_internal_requests()
    tuning.pool_database_connections()
    tuning.cache_policy_rules()
    tuning.serialize_writers(service)  # Backend threads already write during startup.
    application = importlib.import_module(f".services.{service}", __package__).start_service()
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()

    listener = socket.socket(fileno=int(descriptor))
    server = InheritedSocketServer(
        listener.getsockname(),
        wrap_application(service, application, get_token_project_id),
        numthreads=SERVICES[service].thread_count,
        request_queue_size=1024,
        timeout=3600,
    )
    server.inherited_socket = listener
    server.start()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BaseException:
        sys.__excepthook__(*sys.exc_info())
        os._exit(1)  # Backend threads would keep the process and its socket open.
