"""Create one service's empty databases: `python -m daemon.migrate SERVICE`."""

import gc
import importlib
import shutil
import subprocess
import sys
from pathlib import Path

from .layout import PASSWORD, REGION, get_config_path, get_database_url

MANAGE_COMMANDS = {
    "keystone": ["db_sync", f"bootstrap --bootstrap-password {PASSWORD} --bootstrap-region-id {REGION}"],
    "nova": ["api_db sync", "db sync --local_cell"],
    "cinder": ["db sync"],
    "placement": ["db sync"],
    "glance": ["db_sync"],
    "designate": ["database sync"],
    "heat": ["db_sync"],
}


def create_tables(service: str) -> None:
    """Create the tables from the models, for a `service` whose migrations do not run on SQLite."""
    import sqlalchemy

    if service == "neutron":
        metadata = importlib.import_module("neutron.db.migration.models.head").get_metadata()
    elif service == "octavia":
        metadata = importlib.import_module("octavia.db.models").base_models.BASE.metadata
    else:
        metadata = importlib.import_module("magnum.db.sqlalchemy.models").Base.metadata
    engine = sqlalchemy.create_engine(get_database_url(service))
    with engine.begin() as connection:
        connection.exec_driver_sql("pragma synchronous=off")
        metadata.create_all(connection)
    engine.dispose()


def main(service: str) -> None:
    """Create the database schema of `service`."""
    gc.disable()
    if service not in MANAGE_COMMANDS:
        create_tables(service)
    for command in MANAGE_COMMANDS.get(service, ()):
        executable = Path(sys.executable).with_name(f"{service}-manage")
        subprocess.run(
            [executable, "--config-file", Path(get_config_path(service)).absolute(), *command.split()], check=True
        )
    if service == "nova":
        shutil.copy("db/nova.db", "db/nova_cell0.db")


if __name__ == "__main__":
    main(sys.argv[1])
