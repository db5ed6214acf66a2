"""The services' SQLite databases. Migrated empty databases are cached in the runtime as templates."""

import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from oscluster.sandbox import processes
from oscluster.sandbox.daemon.layout import REGION, SERVICES, get_base_url, get_database_names, get_database_url
from oscluster.sandbox.files import lock_path

CELLS = {"nova_cell0": uuid.UUID(int=0), "nova": uuid.uuid5(uuid.NAMESPACE_DNS, "cell1")}


def create_databases(root: Path, runtime: Path, service: str) -> None:
    """Create the databases of `service` under `root`, unless they exist."""
    marker = root / "db" / f"{service}.created"
    if marker.exists():
        return
    template_directory = runtime / "databases" / service
    with lock_path(template_directory):
        for name in get_database_names(service):
            for partial_file in (root / "db").glob(f"{name}.db*"):
                partial_file.unlink()
        if template_directory.exists():
            _copy_databases(service, template_directory, root / "db")
        elif processes.spawn_process(root, runtime, service, "migrate").wait():
            raise processes.build_startup_error(root, service)
        else:
            _copy_databases(service, root / "db", template_directory.with_suffix(".new")).rename(template_directory)
    for name in get_database_names(service):
        with closing(sqlite3.connect(root / "db" / f"{name}.db")) as database:
            database.execute("pragma journal_mode=wal")
    if service == "nova":
        _map_cells(root)
    if service == "keystone":
        _grant_service_role_to_admin(root)
    marker.touch()


def publish_catalog(root: Path, ports: dict[str, int]) -> None:
    """Write the endpoints for `ports` to Keystone's database; its API is unusable while its own endpoint is stale."""
    with closing(sqlite3.connect(root / "db/keystone.db", timeout=60)) as database, database:
        for name, port in ports.items():
            service, service_id = SERVICES[name], uuid.uuid5(uuid.NAMESPACE_DNS, name)
            url = get_base_url(port) + service.path
            database.execute(
                "replace into service (id, type, enabled, extra) values (?, ?, 1, json_object('name', ?))",
                (service_id.hex, service.catalog_type, name),
            )
            database.executemany(
                "replace into endpoint (id, interface, service_id, url, region_id, enabled, extra)"
                " values (?, ?, ?, ?, ?, 1, '{}')",
                [
                    (uuid.uuid5(service_id, interface).hex, interface, service_id.hex, url, REGION)
                    for interface in ("public", "internal")
                ],
            )


def _map_cells(root: Path) -> None:
    with closing(sqlite3.connect(root / "db/nova_api.db")) as database, database:
        database.executemany(
            "insert into cell_mappings (uuid, name, transport_url, database_connection, disabled)"
            " values (?, ?, 'fake://', ?, 0)",
            [(str(cell), name, get_database_url(name)) for name, cell in CELLS.items()],
        )


def _grant_service_role_to_admin(root: Path) -> None:
    with closing(sqlite3.connect(root / "db/keystone.db")) as database, database:
        database.execute(
            "insert into assignment (type, actor_id, target_id, role_id, inherited)"
            " select type, actor_id, target_id, role.id, 0 from assignment, role where role.name = 'service'"
        )


def _copy_databases(service: str, source: Path, target: Path) -> Path:
    target.mkdir(exist_ok=True)
    for file in (f"{name}.db" for name in get_database_names(service)):
        with closing(sqlite3.connect(source / file)) as original, closing(sqlite3.connect(target / file)) as copy:
            original.backup(copy)
    return target
