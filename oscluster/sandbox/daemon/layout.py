"""The sandbox's services, zones, networks and file paths."""

from dataclasses import dataclass

PASSWORD = "sandbox"
REGION = "RegionOne"
ZONES = ("az1", "az2", "az3")
HOSTS_PER_ZONE = 4
HOSTS = {zone: [f"{zone}-host{index + 1}" for index in range(HOSTS_PER_ZONE)] for zone in ZONES}
EXTERNAL_NETWORKS = {"public": "198.18.0.0/20", "public-2": "198.19.0.0/20"}
SEEDED_MARKER = "seeded"
INTERNAL_HEADER = "X-Sandbox-Internal"


@dataclass(frozen=True)
class Service:
    """The catalog entry and server options of an OpenStack service."""

    catalog_type: str
    path: str = ""
    thread_count: int = 1
    """Greater than 1 only if a request can block on another thread; other requests are bound by the GIL."""
    optional: bool = False


# Sorted by startup time, longest first.
SERVICES = {
    "neutron": Service("network"),
    "nova": Service("compute", "/v2.1", thread_count=8),
    "keystone": Service("identity", "/v3"),
    "cinder": Service("volumev3", "/v3/%(project_id)s", thread_count=8),
    "octavia": Service("load-balancer"),
    "glance": Service("image"),
    "placement": Service("placement"),
    "magnum": Service("container-infra", "/v1", optional=True),
    "designate": Service("dns", optional=True),
    "heat": Service("orchestration", "/v1/%(project_id)s", thread_count=16, optional=True),
}


def get_database_names(service: str) -> list[str]:
    """Return the names of the databases of `service`."""
    return ["nova_api", "nova_cell0", "nova"] if service == "nova" else [service]


def get_database_url(name: str) -> str:
    """Return the SQLAlchemy URL of the database `name`, relative to the sandbox directory."""
    return f"sqlite:///db/{name}.db?timeout=120"


def get_config_path(service: str) -> str:
    """Return the configuration file of `service`, relative to the sandbox directory."""
    return f"etc/{service}/{'glance-api' if service == 'glance' else service}.conf"


def get_base_url(port: int) -> str:
    """Return the URL of the service that listens on `port`."""
    return f"http://127.0.0.1:{port}"
