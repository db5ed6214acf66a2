"""Compute the state that an interrupted update would have saved. This module writes nothing."""

from collections.abc import Sequence
from copy import deepcopy

from oscluster import naming
from oscluster.cloud.client import ForbiddenError
from oscluster.cloud.orphans import OrphanFinder, is_deleting
from oscluster.errors import Diagnostic
from oscluster.operations.importer.state_importer import StateImporter
from oscluster.plan.resource_types import RESOURCE_TYPES
from oscluster.spec import Spec
from oscluster.state.dependencies import sort_by_dependencies
from oscluster.state.exported_state import ExportedState, PendingOperation, StateEntry
from oscluster.state.magnum_reader import is_unread
from oscluster.state.resources import StateResource

# Stored in `initErrors` until a refresh clears it, so that an interrupted repair can resume.
_UNREAD_ERROR = "`oscluster repair` has not read this from the cloud yet"
_MAGNUM_COMMANDS = {"Cluster": "openstack coe cluster", "ClusterTemplate": "openstack coe cluster template"}


def describe_resource(resource: StateResource) -> str:
    return f"the {RESOURCE_TYPES[resource.kind].noun} {resource.name}"


def _is_registered_type(resource: StateResource) -> bool:
    """Return False for the other types that a user's program may declare, even if their class name is registered."""
    return resource.entry["type"].startswith("openstack:") and resource.kind in RESOURCE_TYPES


class StateRepair:
    def __init__(self, state: ExportedState, finder: OrphanFinder, spec: Spec) -> None:
        self.state, self.finder = deepcopy(state), finder
        self.entries = self.state["deployment"].setdefault("resources", [])
        self.change_descriptions: list[str] = []
        """A description of each change to the state."""
        self.unresolved_diagnostics: list[Diagnostic] = []
        """The resources that the user must resolve manually."""
        self.deleting_servers: list[StateResource] = []
        operations = self.state["deployment"].pop("pending_operations", None) or []
        self._reconcile_updates_and_deletes(operations)
        creates = [StateResource(each["resource"]) for each in operations if each["type"] == "creating"]
        for resource in creates:
            self._reconcile_create(resource, creates)
        if finder.stack_id:
            self._import_all_orphans(spec)
        self.entries[:] = sort_by_dependencies(self.entries)

    @property
    def unread_resources(self) -> list[StateResource]:
        return [StateResource(entry) for entry in self.entries if _UNREAD_ERROR in entry.get("initErrors", ())]

    def _reconcile_updates_and_deletes(self, operations: Sequence[PendingOperation]) -> None:
        operation_types = {
            each["resource"].get("id"): each["type"] for each in operations if each["type"] != "creating"
        }
        for entry in self.entries:
            if not _is_registered_type(resource := StateResource(entry)):
                continue
            description = describe_resource(resource)
            if resource.kind == "Instance":
                if operation_types.get(resource.id) == "deleting" or entry.get("pendingReplacement"):
                    self._reconcile_server_delete(entry)
            elif resource.kind == "VolumeAttach" and entry.get("pendingReplacement"):
                self._reconcile_attachment_delete(entry)
            elif resource.id in operation_types:
                entry["initErrors"] = [_UNREAD_ERROR]
                self.change_descriptions.append(
                    f"Refresh {description}, which the run was {operation_types[resource.id]}"
                )
            elif (
                resource.kind in ("Cluster", "NodeGroup")
                and is_unread(resource)
                and _UNREAD_ERROR not in entry["initErrors"]
            ):
                entry["initErrors"] = [_UNREAD_ERROR]
                self.change_descriptions.append(f"Read {description} ({resource.id}), whose create was not confirmed")

    def _reconcile_server_delete(self, entry: StateEntry) -> None:
        """Keep `entry` even if the server is deleted, because it stores the node's zone and replacement trigger."""
        server, was_recorded_as_deleted = StateResource(entry), entry.pop("pendingReplacement", False)
        attributes = self.finder.list_resources("Instance").get(server.id)
        if attributes and not is_deleting(attributes):
            self.change_descriptions.append(f"Keep {describe_resource(server)}, which the run had not yet deleted")
            return
        entry["pendingReplacement"] = True
        if attributes:
            self.deleting_servers.append(server)
        if not was_recorded_as_deleted:
            self.change_descriptions.append(f"Record the deletion of {describe_resource(server)} ({server.id})")

    def _reconcile_attachment_delete(self, entry: StateEntry) -> None:
        """Restore `entry` if it still exists: the engine records its deletion before it deletes the server."""
        attachment = StateResource(entry)
        server = self.finder.list_resources("Instance").get(attachment.inputs["instanceId"])
        if (
            server
            and not is_deleting(server)
            and attachment.id in self.finder.list_resources("VolumeAttach", attachment.inputs)
        ):
            del entry["pendingReplacement"]
            self.change_descriptions.append(f"Keep {describe_resource(attachment)}, which the run had not yet deleted")

    def _reconcile_create(self, resource: StateResource, creates: Sequence[StateResource]) -> None:
        token = resource.entry["type"]
        if not resource.entry.get("custom") or token.startswith(("pulumi:", "oscluster:")):
            return  # it exists only in the state
        is_registered = _is_registered_type(resource)
        matches = self.finder.find_created_from(resource.kind, resource.inputs) if is_registered else []
        if owned_ids := [id_ for id_ in matches if self._is_owned(resource, id_, creates)]:
            # A duplicate is later reported as an orphan without an import target.
            self._import_entry(resource.entry.copy(), owned_ids[0])
        elif matches:
            self.change_descriptions.append(
                f"Drop the pending create of {describe_resource(resource)}, whose result is unknown"
            )
            self.unresolved_diagnostics += [_describe_unproven_match(resource, id_) for id_ in matches]
        elif is_registered and naming.CLUSTER in resource.entry["urn"]:
            self.change_descriptions.append(
                f"Drop the pending create of {describe_resource(resource)}, which was never created"
            )
        else:
            self.change_descriptions.append(
                f"Drop the pending create of the {token} {resource.name}, which may exist: oscluster did not declare it"
            )

    def _is_owned(self, resource: StateResource, id_: str, creates: Sequence[StateResource]) -> bool:
        """Return whether the pending create `resource` produced its match `id_`.

        Magnum's resources have no ownership tag, and another stack with the same `name` gives them the same names.
        """
        if resource.kind == "Cluster":
            return resource.inputs["clusterTemplateId"] in self.finder.known_ids
        if resource.kind == "ClusterTemplate":
            # This stack cannot have created a cluster from a template whose ID it never received.
            clusters = self.finder.list_resources("Cluster").values()
            is_in_use = any(cluster["cluster_template_id"] == id_ for cluster in clusters)
            return not is_in_use or any(
                create.inputs.get("clusterTemplateId") == id_
                and resource.entry["urn"] in (create.entry.get("dependencies") or ())
                for create in creates
            )
        return True

    def _import_all_orphans(self, spec: Spec) -> None:
        for kind, resource_type in RESOURCE_TYPES.items():
            try:
                if resource_type.import_module:
                    self._import_orphans(kind, StateImporter(self.state, self.finder, spec))
            except ForbiddenError:
                # Octavia often requires a dedicated role, and a user without it cannot have created anything there.
                if resource_type.listing.service != "load-balancer":
                    raise

    def _import_orphans(self, kind: str, importer: StateImporter) -> None:
        resource_type = RESOURCE_TYPES[kind]
        for id_, entry in importer.list_entries(kind):
            previous = [each for each in self.entries if entry and each["urn"] == entry["urn"]]
            # A restored older state may refer to a server that has since been replaced.
            if entry and not any(each["id"] in self.finder.list_resources(kind, each["inputs"]) for each in previous):
                self.entries[:] = [each for each in self.entries if each["urn"] != entry["urn"]]
                self._import_entry(entry, id_)
            elif resource_type.has_ownership_tag:
                noun = resource_type.noun
                command = f"openstack {noun.lower().replace('load ', 'load')} delete {id_}"
                message = f"the {noun} {id_} has this stack's ownership tag, but matches no missing resource"
                self.unresolved_diagnostics.append(Diagnostic(message, f"If it is unused, run: {command}"))

    def _import_entry(self, entry: StateEntry, id_: str) -> None:
        outputs = {key: value for key, value in entry["inputs"].items() if not key.startswith("__")}
        entry |= {"id": id_, "outputs": outputs | {"id": id_}, "initErrors": [_UNREAD_ERROR]}
        for previous in [each for each in self.entries if each["urn"] == entry["urn"]]:
            if previous.get("pendingReplacement"):
                self.entries.remove(previous)
            else:
                previous["delete"] = True  # as the engine marks the old resource of a create-before-delete replacement
        self.entries.append(entry)
        self.finder.known_ids.add(id_)
        self.change_descriptions.append(f"Import {describe_resource(StateResource(entry))} ({id_})")


def _describe_unproven_match(resource: StateResource, id_: str) -> Diagnostic:
    return Diagnostic(
        f"{describe_resource(resource)} ({id_}) was not imported: it may belong to another stack with the same `name`",
        f"If no other stack owns it, run `{_MAGNUM_COMMANDS[resource.kind]} delete {id_}`, then `pulumi up`.",
    )
