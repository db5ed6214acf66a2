"""Service startup: runtime, directory layout, ports, configuration, databases and processes."""

import os
import shutil
import socket
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path

from oscluster.sandbox import configuration, databases, processes, seed
from oscluster.sandbox.admin import AdminClient, send_request
from oscluster.sandbox.daemon import access_log, settings
from oscluster.sandbox.files import JsonFile
from oscluster.sandbox.progress import READY, ProgressCallback

PORTS_FILE = "ports.json"


def start_services(root: Path, runtime: Path, services: list[str], report: ProgressCallback) -> None:
    """Start `services` in the sandbox directory `root`, and return when each responds to HTTP requests."""
    initialize_directory(root)
    with ExitStack() as sockets:
        ports_file = JsonFile[int](root / PORTS_FILE)
        previous_ports = ports_file.read()
        # Bind previously assigned ports first, so that the kernel cannot give one of them to a new service.
        listeners = {
            service: sockets.enter_context(processes.create_listener(previous_ports.get(service, 0)))
            for service in sorted(services, key=lambda service: service not in previous_ports)
        }
        with ports_file.edit() as ports:
            ports.update({service: listener.getsockname()[1] for service, listener in listeners.items()})
        for service in services:
            configuration.write_config(root, runtime, service, ports)

        def create_databases(service: str) -> None:
            report(service, "creating database")
            databases.create_databases(root, runtime, service)
            report(service, "waiting for the other databases")

        def start_service(service: str) -> None:
            report(service, "starting")
            _start_service(root, runtime, service, listeners[service])
            report(service, READY)

        _run_concurrently(create_databases, services, max_workers=os.cpu_count() or 1)
        databases.publish_catalog(root, ports)
        _run_concurrently(start_service, services, max_workers=len(services))
    if "neutron" in services:
        seed.create_default_rule_templates(AdminClient(ports))


def initialize_directory(root: Path) -> None:
    """Create the subdirectories and files that `root` lacks, and update its copy of the daemon package."""
    for directory in ("db", "images", "log", "pulumi", "run", "state", settings.COUNTERS_DIRECTORY):
        (root / directory).mkdir(exist_ok=True)
    (root / ".gitignore").write_text("*\n")
    (root / "secure.yaml").write_text("clouds: {}\n")
    (root / access_log.LOG_FILE).touch()
    with JsonFile[dict[str, object]](root / settings.SETTINGS_FILE).edit() as scopes:
        scopes.setdefault(settings.GLOBAL_SCOPE, {})
    configuration.write_fernet_keys(root)
    shutil.copytree(
        Path(__file__).with_name(processes.DAEMON_PACKAGE),
        root / processes.DAEMON_PACKAGE,
        ignore=shutil.ignore_patterns("__pycache__"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )


def _start_service(root: Path, runtime: Path, service: str, listener: socket.socket) -> None:
    port = listener.getsockname()[1]
    with listener:
        processes.spawn_process(root, runtime, service, "serve", listener.fileno())
    try:
        send_request(port, "GET", "/")
    except OSError, HTTPException:
        raise processes.build_startup_error(root, service) from None


def _run_concurrently(function: Callable[[str], None], services: Iterable[str], max_workers: int) -> None:
    with ThreadPoolExecutor(max_workers) as executor:
        list(executor.map(function, services))
