"""The `Sandbox` class, which the CLI and the tests use."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

from oscluster.errors import Diagnostic, OsclusterError
from oscluster.formatting import suggest_names
from oscluster.sandbox import processes, projects, seed, shell, startup
from oscluster.sandbox.admin import AdminClient
from oscluster.sandbox.daemon import access_log, settings
from oscluster.sandbox.daemon.guests import linux
from oscluster.sandbox.daemon.guests.layout import GuestLayout
from oscluster.sandbox.daemon.layout import SEEDED_MARKER, SERVICES, get_base_url
from oscluster.sandbox.files import JsonFile, lock_path
from oscluster.sandbox.guests import lifecycle, network, preflight
from oscluster.sandbox.progress import READY, ProgressCallback, ignore_progress
from oscluster.sandbox.projects import CloudEntry, Project, ProjectRecord, Quotas
from oscluster.sandbox.runtime import ensure_runtime

DEFAULT_PROJECT = "sandbox"
ADMIN_CLOUD = "sandbox-admin"
START_LOCK = "start"
GUESTS = "guests"


def get_default_root() -> Path:
    """Return `$OSCLUSTER_SANDBOX`, or else `.sandbox` in the nearest Pulumi project or the working directory."""
    if configured_root := os.environ.get("OSCLUSTER_SANDBOX"):
        return Path(configured_root)
    cwd = Path.cwd()
    return next((path for path in (cwd, *cwd.parents) if (path / "Pulumi.yaml").exists()), cwd) / ".sandbox"


class Sandbox:
    """The sandbox whose data is in the directory `root`."""

    def __init__(self, root: Path | str | None = None) -> None:
        self.root = Path(root or get_default_root()).expanduser().resolve()
        self.guest_layout = GuestLayout(self.root)
        self._ports_file = JsonFile[int](self.root / startup.PORTS_FILE)
        self._projects_file = JsonFile[ProjectRecord](self.root / "projects.json")
        self._clouds_file = JsonFile[dict[str, CloudEntry]](self.root / "clouds.yaml")

    @property
    def services(self) -> list[str]:
        """The names of the running services."""
        return [service for service in SERVICES if processes.is_running(self.root, service)]

    @property
    def running(self) -> bool:
        """Whether the sandbox is seeded and all its enabled services are running."""
        if self.has_guests and not network.is_running(self.guest_layout):
            return False
        return (self.root / SEEDED_MARKER).exists() and set(self._get_enabled_services(())) <= set(self.services)

    @property
    def has_guests(self) -> bool:
        """Whether servers boot. The services are then reachable only after `enter_namespace`."""
        return self._is_sandbox_directory() and self.guest_layout.is_enabled

    @property
    def auth_url(self) -> str:
        """The URL of Keystone's v3 API."""
        return get_base_url(self._require_ports()["keystone"]) + "/v3"

    def up(self, extra: Iterable[str] = (), report: ProgressCallback = ignore_progress) -> None:
        """Start the services that are not running. `extra` has optional services or `guests`, which stay enabled."""
        self._check_directory()
        options = set(extra)
        enabled_services = self._get_enabled_services(options - {GUESTS})
        if needs_guests := GUESTS in options or self.has_guests:
            self._check_guest_requirements()
        with lock_path(self.root / START_LOCK, lambda: report("services", "waiting for another `up` or `down`")):
            if needs_guests and not network.is_running(self.guest_layout):
                self._stop()  # A killed `up` or daemon can leave any part of the network.
                try:
                    lifecycle.start_infrastructure(self.guest_layout, report)
                    self._start_services(enabled_services, report)
                except BaseException:
                    self._stop()
                    raise
            else:
                self._start_services(enabled_services, report)
        report("services", READY)

    def down(self) -> None:
        """Stop every service and guest, and keep the data."""
        if self._is_sandbox_directory():
            with lock_path(self.root / START_LOCK):
                self._stop()
        else:  # The directory can be deleted while the sandbox is running.
            network.delete_network(self.guest_layout)

    def enter_namespace(self) -> AbstractContextManager[None]:
        """Return a context that moves the calling thread to the services' network namespace, if there are guests."""
        if not self.has_guests:
            return nullcontext()
        if diagnostics := preflight.diagnose_host():
            raise OsclusterError(*diagnostics)
        if not self.guest_layout.operator_namespace.exists():
            raise self._build_stopped_error()
        return linux.enter_namespace(self.guest_layout.operator_namespace)

    def env(self, cloud: str = DEFAULT_PROJECT) -> dict[str, str]:
        """Return the environment variables that select `cloud` and the sandbox's Pulumi backend."""
        self._require_ports()
        clouds = self._clouds_file.read().get("clouds", {})
        if cloud not in clouds:
            raise OsclusterError(Diagnostic(f"The sandbox has no cloud `{cloud}`.", suggest_names(cloud, clouds)))
        shell.check_secure_yaml(clouds)
        return shell.build_variables(self.root, cloud, os.environ)

    def environ(self, cloud: str = DEFAULT_PROJECT) -> dict[str, str]:
        """Return `os.environ` without the variables that select another cloud or backend, plus `env(cloud)`."""
        inherited = {name: value for name, value in os.environ.items() if not shell.is_cloud_variable(name)}
        return inherited | self.env(cloud)

    def add_project(self, name: str, users: int = 1, quotas: Quotas = "unlimited") -> Project:
        """Create the project `name` with `users` members, and add a cloud for each member to clouds.yaml."""
        client = self._create_admin_client()
        with lock_path(self.root / "run" / "projects" / name.replace("/", "")), self.enter_namespace():
            project = projects.create_project(client, name, users)
            projects.set_quotas(client, project.id, quotas)
        with self._projects_file.edit() as records:
            records[name] = {"id": project.id, "clouds": project.clouds, "quotas": quotas}
        self._write_clouds_file()
        return project

    def set(
        self,
        project: Project | str | None = None,
        *,
        reset: bool = False,
        boot_seconds: float | None = None,
        boot_spread_seconds: float | None = None,
        delete_seconds: float | None = None,
        fail_boot: str | Sequence[str] | None = None,
        fail_requests: Sequence[settings.RequestFault] | None = None,
        quotas: Quotas | None = None,
        diskless_flavors: bool | None = None,
        external_networks: settings.ExternalNetworks | None = None,
        only_ovn: bool | None = None,
        soft_delete: bool | None = None,
        magnum_delay_seconds: float | None = None,
    ) -> None:
        """Change the given settings of `project`, or the global ones. `reset` first clears that scope's settings."""
        self._require_ports()
        scope = self._resolve_project_id(project) or settings.GLOBAL_SCOPE
        faults = [asdict(fault) | {"id": uuid4().hex} for fault in fail_requests or ()]
        changes: dict[str, object] = {
            "boot_seconds": boot_seconds,
            "boot_spread_seconds": boot_spread_seconds,
            "delete_seconds": delete_seconds,
            "fail_boot": [fail_boot] if isinstance(fail_boot, str) else fail_boot,
            "fail_requests": None if fail_requests is None else faults,
            "diskless_flavors": diskless_flavors,
            "external_networks": external_networks,
            "only_ovn": only_ovn,
            "soft_delete": soft_delete,
            "magnum_delay_seconds": magnum_delay_seconds,
        }
        if reset or quotas is not None:
            self._set_quotas(scope, quotas)
        with JsonFile[dict[str, object]](self.root / settings.SETTINGS_FILE).edit() as scopes:
            if reset:
                for cleared_scope in list(scopes) if scope == settings.GLOBAL_SCOPE else [scope]:
                    scopes.pop(cleared_scope, None)
            scopes.setdefault(scope, {}).update({key: value for key, value in changes.items() if value is not None})

    def requests(self, project: Project | str | None = None, internal: bool = False) -> list[access_log.Request]:
        """Return the access log in order of response. `internal` includes service-to-service requests."""
        self._require_ports()
        entries = access_log.read_requests(self.root, self._resolve_project_id(project))
        return [entry for entry in entries if internal or not entry.internal]

    def _start_services(self, enabled_services: list[str], report: ProgressCallback) -> None:
        report("services", "starting")
        stopped_services = [service for service in enabled_services if service not in self.services]
        try:
            if stopped_services:
                runtime = ensure_runtime(report)  # The namespace reaches no package index.
                with self.enter_namespace():
                    startup.start_services(self.root, runtime, stopped_services, report)
                self._write_clouds_file()
            if not (self.root / SEEDED_MARKER).exists():
                self._seed_resources(report)
        except BaseException:
            for service in stopped_services:
                processes.stop_service(self.root, service)
            raise

    def _stop(self) -> None:
        for service in SERVICES:
            processes.stop_service(self.root, service)
        network.delete_network(self.guest_layout)

    def _check_guest_requirements(self) -> None:
        if diagnostics := preflight.diagnose_requirements():
            raise OsclusterError(*diagnostics)
        if self._ports_file.read() and not self.has_guests:
            message = f"The sandbox in {self.root} was created without guests, and its networks cannot be converted."
            raise OsclusterError(Diagnostic(message, "Set OSCLUSTER_SANDBOX to another directory."))

    def _build_stopped_error(self) -> OsclusterError:
        return OsclusterError(Diagnostic(f"The sandbox in {self.root} is not running.", "Run: oscluster sandbox up"))

    def _get_enabled_services(self, extra: Iterable[str]) -> list[str]:
        requested = {*extra, *self._ports_file.read()}
        if unknown := requested - SERVICES.keys():
            optional = [name for name, service in SERVICES.items() if service.optional]
            raise OsclusterError(
                *(
                    Diagnostic(f"The sandbox has no service `{name}`.", suggest_names(name, optional))
                    for name in unknown
                )
            )
        return [name for name, service in SERVICES.items() if name in requested or not service.optional]

    def _is_sandbox_directory(self) -> bool:
        """Return whether `root` has the lock file, which is the first file that `up` writes."""
        return (self.root / f".{START_LOCK}.lock").exists()

    def _check_directory(self) -> None:
        hint = "Set OSCLUSTER_SANDBOX to another directory."
        if "$" in str(self.root):
            raise OsclusterError(Diagnostic(f"OpenStack would read the `$` in {self.root} as a variable.", hint))
        # The sandbox would overwrite an existing clouds.yaml or .gitignore.
        is_in_use = self.root.exists() and (self.root.is_file() or any(self.root.iterdir()))
        if is_in_use and not self._is_sandbox_directory():
            raise OsclusterError(Diagnostic(f"{self.root} is not empty, and is not a sandbox.", hint))

    def _seed_resources(self, report: ProgressCallback) -> None:
        report("services", "creating zones, images, flavors and networks")
        client = self._create_admin_client()
        with self.enter_namespace(), ThreadPoolExecutor() as executor:
            list(executor.map(lambda step: step(client), seed.STEPS))
        self.add_project(DEFAULT_PROJECT)
        (self.root / SEEDED_MARKER).touch()

    def _set_quotas(self, scope: str, quotas: Quotas | None) -> None:
        """Apply `quotas` to the projects in `scope`. None restores the quotas given to `add_project`."""
        with self._projects_file.edit() as records:
            for record in records.values():
                if scope in (settings.GLOBAL_SCOPE, record["id"]) and (quotas is not None or record.get("changed")):
                    desired_quotas = record["quotas"] if quotas is None else quotas
                    with self.enter_namespace():
                        projects.set_quotas(self._create_admin_client(), record["id"], desired_quotas)
                    record["changed"] = quotas is not None

    def _write_clouds_file(self) -> None:
        auth_url = self.auth_url
        with self._clouds_file.edit() as content:
            content["clouds"] = {ADMIN_CLOUD: projects.build_cloud_entry(auth_url, "admin", "admin")} | {
                user: projects.build_cloud_entry(auth_url, user, name)
                for name, record in self._projects_file.read().items()
                for user in record["clouds"]
            }

    def _require_ports(self) -> dict[str, int]:
        if not (ports := self._ports_file.read()):
            raise OsclusterError(Diagnostic(f"There is no sandbox in {self.root}.", "Run: oscluster sandbox up"))
        return ports

    def _create_admin_client(self) -> AdminClient:
        ports = self._require_ports()
        if not {*ports} <= {*self.services}:
            raise self._build_stopped_error()
        return AdminClient(ports)

    def _resolve_project_id(self, project: Project | str | None) -> str | None:
        if not isinstance(project, str):
            return project.id if project else None
        ids_by_name = {name: record["id"] for name, record in self._projects_file.read().items()}
        if project not in (*ids_by_name, *ids_by_name.values()):
            raise OsclusterError(
                Diagnostic(f"The sandbox has no project `{project}`.", suggest_names(project, ids_by_name))
            )
        return ids_by_name.get(project, project)
