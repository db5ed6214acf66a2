"""Generation of the services' configuration files."""

import base64
import os
import shutil
from configparser import ConfigParser
from pathlib import Path

from oscluster.sandbox.daemon.guests.layout import DEFAULT_RESOLVER, GuestLayout
from oscluster.sandbox.daemon.layout import PASSWORD, REGION, ZONES, get_base_url, get_config_path, get_database_url

type Options = dict[str, object]
type Sections = dict[str, Options]

INFINITE_SECONDS = 10**8
LIBRARY_LOG_LEVELS = "oslo=WARN,stevedore=CRITICAL,keystonemiddleware=ERROR,neutronclient=ERROR,py.warnings=ERROR"


def write_config(root: Path, runtime: Path, service: str, ports: dict[str, int]) -> None:
    """Write the configuration of `service` under `root`, with the default files that `runtime` ships for it."""
    path = root / get_config_path(service)
    path.parent.mkdir(parents=True, exist_ok=True)
    if (packaged_directory := runtime / "etc" / service).exists():
        shutil.copytree(packaged_directory, path.parent, dirs_exist_ok=True)
    config = ConfigParser(interpolation=None)
    config.read_dict(_build_common_sections(root, service, ports))
    config.read_dict(_build_service_sections(root, ports).get(service, {}))
    if (guest_layout := GuestLayout(root)).is_enabled:
        config.read_dict(_build_guest_sections(guest_layout).get(service, {}))
    with path.open("w") as file:
        config.write(file)


def write_fernet_keys(root: Path) -> None:
    """Generate Keystone's staged key (0) and primary key (1), unless they exist."""
    (root / "keys").mkdir(mode=0o700, exist_ok=True)
    for key in (root / "keys/0", root / "keys/1"):
        if not key.exists():
            key.write_bytes(base64.urlsafe_b64encode(os.urandom(32)))


def _build_database_options(name: str) -> Options:
    return {"connection": get_database_url(name), "sqlite_synchronous": False}


def _build_auth_options(ports: dict[str, int]) -> Options:
    return {
        "auth_type": "password",
        "auth_url": get_base_url(ports["keystone"]) + "/v3",
        "username": "admin",
        "password": PASSWORD,
        "project_name": "admin",
        "user_domain_name": "Default",
        "project_domain_name": "Default",
        "region_name": REGION,
    }


def _build_common_sections(root: Path, service: str, ports: dict[str, int]) -> Sections:
    admin_auth = _build_auth_options(ports)
    return {
        "DEFAULT": {
            "transport_url": "fake://",
            "state_path": f"{root}/state",
            "my_ip": "127.0.0.1",
            "host": "sandbox",
            "use_stderr": True,
            "default_log_levels": f"{service}=WARN,{LIBRARY_LOG_LEVELS}",
            "rpc_response_timeout": 300,
            "service_down_time": INFINITE_SECONDS,  # Services must count as up after the host is suspended.
            "report_interval": 3600,
        },
        "api": {"response_validation": "ignore"},
        "database": _build_database_options(service),
        "oslo_concurrency": {"lock_path": f"{root}/state"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "keystone_authtoken": admin_auth
        | {
            "www_authenticate_uri": admin_auth["auth_url"],
            "interface": "public",
            "service_token_roles": "admin",
            "service_token_roles_required": True,
        },
    }


def _build_guest_sections(layout: GuestLayout) -> dict[str, Sections]:
    ovn_connections: Options = {
        "ovn_nb_connection": layout.get_database_address("ovnnb_db"),
        "ovn_sb_connection": layout.get_database_address("ovnsb_db"),
    }
    return {
        "nova": {"DEFAULT": {"compute_driver": "fake.GuestDriver"}},
        "octavia": {
            "api_settings": {"enabled_provider_drivers": "ovn:OVN", "default_provider_driver": "ovn"},
            "ovn": ovn_connections,
        },
        "neutron": {
            "DEFAULT": {"service_plugins": "ovn-router,trunk", "global_physnet_mtu": 1500},
            "ml2": {
                "type_drivers": "flat,vlan,geneve",
                "project_network_types": "geneve",
                "mechanism_drivers": "logger,ovn",  # The first binds each port, whatever its host.
            },
            "ml2_type_geneve": {"vni_ranges": "1:2000", "max_header_size": 38},
            "ovn": {
                **ovn_connections,
                "ovn_metadata_enabled": True,  # No agent runs, but DHCP on a subnet with no gateway needs its port.
                "dns_servers": DEFAULT_RESOLVER,  # The default is the host's resolvers.
            },
        },
    }


def _build_service_sections(root: Path, ports: dict[str, int]) -> dict[str, Sections]:
    admin_auth = _build_auth_options(ports)
    key_options: Options = {"key_repository": f"{root}/keys"}
    return {
        "keystone": {
            "identity": {"password_hash_rounds": 4, "max_password_length": 72},
            "token": {"expiration": 86400},
            "cache": {"enabled": True, "backend": "dogpile.cache.memory"},
            "catalog": {"caching": False},  # Services can be added while Keystone is running.
            "fernet_tokens": key_options,
            "fernet_receipts": key_options,
            "credential": key_options,
        },
        "placement": {"placement_database": _build_database_options("placement")},
        "glance": {
            "DEFAULT": {"enabled_backends": "file:file"},
            "glance_store": {"default_backend": "file"},
            "file": {"filesystem_store_datadir": f"{root}/images"},
            "paste_deploy": {"flavor": "keystone", "config_file": f"{root}/etc/glance/glance-api-paste.ini"},
        },
        "neutron": {
            "DEFAULT": {
                "core_plugin": "ml2",
                "service_plugins": "router,trunk",
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
                "dhcp_agent_notification": False,
                "rpc_workers": 0,
                "router_auto_schedule": False,
                "global_physnet_mtu": 9000,
                "api_paste_config": f"{root}/etc/neutron/api-paste.ini",
            },
            "ml2": {
                "type_drivers": "flat,vlan,vxlan",
                "project_network_types": "vxlan",
                "mechanism_drivers": "logger",
                "extension_drivers": "port_security",
            },
            "placement": admin_auth,
            "ml2_type_vlan": {"network_vlan_ranges": "physnet1,physnet2"},
            "ml2_type_vxlan": {"vni_ranges": "1:2000"},
        },
        "nova": {
            "DEFAULT": {
                "compute_driver": "fake.FakeDriver",
                "vif_plugging_timeout": 0,
                "vif_plugging_is_fatal": False,
                "cell_worker_thread_pool_size": 32,
                "default_thread_pool_size": 64,
                "max_concurrent_builds": 500,
                "max_concurrent_snapshots": 500,
                "allow_resize_to_same_host": True,
                "block_device_allocate_retries": 300,
                "block_device_allocate_retries_interval": 1,
                "instances_path": f"{root}/state",
            },
            "api_database": _build_database_options("nova_api"),
            "compute": {"consecutive_build_service_disable_threshold": 0},
            "filter_scheduler": {"build_failure_weight_multiplier": 0},  # Isolate projects' boot faults.
            "vnc": {"enabled": False},
            "service_user": admin_auth | {"send_service_user_token": True},
            **dict.fromkeys(("placement", "neutron", "cinder", "glance"), admin_auth),
        },
        "cinder": {
            "DEFAULT": {
                "enabled_backends": ",".join(ZONES),
                "default_availability_zone": ZONES[0],
                "storage_availability_zone": ZONES[0],
                "api_paste_config": f"{root}/etc/cinder/api-paste.ini",
                "resource_query_filters_file": f"{root}/etc/cinder/resource_filters.json",
                "glance_api_servers": get_base_url(ports["glance"]),
                "scheduler_driver_init_wait_time": 1,
                "scheduler_default_filters": "AvailabilityZoneFilter,CapabilitiesFilter",
                "image_conversion_dir": f"{root}/state",
            },
            "nova": admin_auth,
            **{
                zone: {
                    "volume_driver": "cinder.tests.fake_driver.FakeLoggingVolumeDriver",
                    "backend_availability_zone": zone,
                }
                for zone in ZONES
            },
        },
        "octavia": {
            "api_settings": {"enabled_provider_drivers": "amphora:no-op,ovn:no-op"},
            "service_auth": admin_auth,
            "neutron": admin_auth,
        },
        "magnum": {
            "api": {"api_paste_config": f"{root}/etc/magnum/api-paste.ini"},
            "certificates": {"cert_manager_type": "x509keypair"},
            "keystone_auth": admin_auth,
        },
        "designate": {"storage:sqlalchemy": _build_database_options("designate")},
        "heat": {
            "DEFAULT": {
                "auth_encryption_key": "k" * 32,
                "max_resources_per_stack": -1,
                "environment_dir": f"{root}/etc/heat/environment.d",
            },
            "paste_deploy": {"api_paste_config": f"{root}/etc/heat/api-paste.ini"},
            "trustee": admin_auth,
            "clients_keystone": {"auth_uri": admin_auth["auth_url"]},
        },
    }
