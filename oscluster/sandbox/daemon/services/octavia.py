"""Octavia's API with providers that only create and delete the VIP port in Neutron."""

import ipaddress
import logging
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ..guests.layout import GuestLayout
from ..guests.octavia import install_ovn_provider
from ..middleware import PROJECT_ID_KEY
from ..patching import do_nothing, load_application, reconcile_after_writes, wrap_method
from ..settings import load_settings


def start_service() -> WSGIApplication:
    """Start Octavia and return its WSGI application."""
    _install_providers()
    application = load_application("octavia.wsgi.api")
    from oslo_db.sqlalchemy import engines

    @wrap_method(engines, "create_engine")
    def create_engine(original: Any, *args: Any, **options: Any) -> Any:
        """Drop the pool timeout, and the foreign keys, whose lookup tables only migrations would populate."""
        return original(*args, **options | {"pool_timeout": None, "sqlite_fk": False})

    if GuestLayout(Path.cwd()).is_enabled:
        return install_ovn_provider(application)

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Enable the project's providers. The global override is safe because Octavia has one request thread."""
        _enable_providers(["ovn"] if load_settings(environ[PROJECT_ID_KEY]).only_ovn else ["amphora", "ovn"])
        return application(environ, start_response)

    return reconcile_after_writes(handle_request, _reconcile_status)


def _enable_providers(names: list[str]) -> None:
    from oslo_config import cfg

    if list(cfg.CONF.api_settings.enabled_provider_drivers) != names:
        cfg.CONF.set_override("enabled_provider_drivers", dict.fromkeys(names, "no-op"), "api_settings")
        cfg.CONF.set_override("default_provider_driver", names[0], "api_settings")


def _install_providers() -> None:
    from octavia.api.drivers import driver_factory
    from octavia.common.clients import NeutronAuth
    from octavia_lib.api.drivers import exceptions, provider_base
    from openstack.exceptions import HttpException

    def reject_if(condition: object, feature: str) -> None:
        if condition:
            message = f"OVN provider does not support {feature}"
            raise exceptions.UnsupportedOptionError(user_fault_string=message, operator_fault_string=message)

    class AmphoraDriver(provider_base.ProviderDriver):  # type: ignore[misc]
        pass

    for method in vars(provider_base.ProviderDriver):
        if method.endswith(("_create", "_update", "_delete")) or method.startswith("validate_"):
            setattr(AmphoraDriver, method, do_nothing)

    class OvnDriver(AmphoraDriver):
        def create_vip_port(self, balancer_id: str, project_id: str, vip: Any, _additional_vips: Any) -> Any:
            """Create a port even if `vip` has a `vip_port_id`, as ovn-octavia-provider does up to 10.0."""
            fixed_ip = {"subnet_id": vip["vip_subnet_id"], "ip_address": vip.get("vip_address")}
            try:
                port = NeutronAuth.get_neutron_client().create_port(
                    name=f"ovn-lb-vip-{balancer_id}",
                    project_id=project_id,
                    network_id=vip["vip_network_id"],
                    fixed_ips=[{key: value for key, value in fixed_ip.items() if value}],
                )
            except HttpException as error:
                raise exceptions.DriverError(user_fault_string=error.details) from error
            return vip | {"vip_port_id": port.id, "vip_address": port.fixed_ips[0]["ip_address"]}, []

        def loadbalancer_delete(self, balancer: Any, _cascade: bool = False) -> None:
            NeutronAuth.get_neutron_client().delete_port(balancer.vip_port_id)

        def loadbalancer_create(self, balancer: Any) -> None:
            reject_if(balancer.flavor, "flavors")
            reject_if(balancer.availability_zone, "availability zones")

        def listener_create(self, listener: Any) -> None:
            self.listener_update(None, listener)
            reject_if(listener.protocol not in ("TCP", "UDP", "SCTP"), f"{listener.protocol} protocol")

        def listener_update(self, _previous: Any, listener: Any) -> None:
            reject_if(listener.allowed_cidrs, "allowed_cidrs option")

        def pool_create(self, pool: Any) -> None:
            self.pool_update(None, pool)
            reject_if(pool.protocol not in ("TCP", "UDP", "SCTP"), f"{pool.protocol} protocol")

        def pool_update(self, _previous: Any, pool: Any) -> None:
            reject_if(pool.lb_algorithm and pool.lb_algorithm != "SOURCE_IP_PORT", f"{pool.lb_algorithm} algorithm")

        def health_monitor_create(self, monitor: Any) -> None:
            reject_if(monitor.type not in ("TCP", "UDP-CONNECT"), f"{monitor.type} health monitor type")

        def member_create(self, member: Any) -> None:
            self.member_batch_update(member.pool_id, [member])

        def member_batch_update(self, pool_id: str, members: list[Any]) -> None:
            for member in members:
                reject_if(member.monitor_address or member.monitor_port, "monitor options")
                has_mixed_versions = ipaddress.ip_address(member.address).version != _get_vip_version(pool_id)
                reject_if(has_mixed_versions, "mixing IPv4/IPv6 configuration within the same Load Balancer")

    providers = {"amphora": AmphoraDriver, "ovn": OvnDriver}
    driver_factory.stevedore_driver = SimpleNamespace(
        DriverManager=lambda name, **_: SimpleNamespace(driver=providers[name]())
    )


def _get_vip_version(pool_id: str) -> int:
    from octavia.db import api, models

    with api.session().begin() as session:
        return ipaddress.ip_address(session.get(models.Pool, pool_id).load_balancer.vip.ip_address).version


def _reconcile_status() -> None:
    """Report each pending change as complete, as a provider's agent would."""
    from octavia.api.drivers.driver_agent.driver_updater import DriverUpdater
    from octavia.db import api, models

    tables = {
        "members": models.Member,
        "healthmonitors": models.HealthMonitor,
        "pools": models.Pool,
        "listeners": models.Listener,
        "loadbalancers": models.LoadBalancer,
    }
    with api.session().begin() as session:
        statuses = {
            kind: [
                {
                    "id": row.id,
                    "provisioning_status": "DELETED" if row.provisioning_status == "PENDING_DELETE" else "ACTIVE",
                    "operating_status": "ONLINE",
                }
                for row in session.query(table.id, table.provisioning_status).filter(
                    table.provisioning_status.like("PENDING%")
                )
            ]
            for kind, table in tables.items()
        }
    if any(statuses.values()):
        response = DriverUpdater().update_loadbalancer_status(statuses)
        if response["status_code"] != 200:
            logging.error("Load balancer status update failed: %s", response)
