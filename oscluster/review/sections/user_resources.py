"""Review the engine's steps for the resources that the user's program declares, which are not in the plan."""

from collections.abc import Iterable
from ipaddress import ip_network
from typing import NamedTuple

from oscluster.review.review import Finding, format_list
from oscluster.review.sections.exposure import NEW_INGRESS_RISK, PUBLIC_INGRESS_RISK
from oscluster.review.sections.nodes import DATA_VOLUME_RISK
from oscluster.state.exported_state import PropertyMap

_DATA_LOSS_RISKS = {
    "openstack:blockstorage/volume:Volume": DATA_VOLUME_RISK,
    "openstack:containerinfra/cluster:Cluster": "a Magnum cluster is deleted",
    "openstack:database/instance:Instance": "STORED DATA DELETED",
    "openstack:objectstorage/container:Container": "STORED DATA DELETED",
    "openstack:sharedfilesystem/share:Share": "STORED DATA DELETED",
}
# Creating one of these can make an address or a port reachable.
_INGRESS_KINDS = {
    *("FloatingIp", "FloatingIpAssociate", "PortForwardingV2", "PortSecGroupAssociate"),
    *("Listener", "Member", "Members", "InterfaceAttach"),
}
_HARMLESS_KEYS = {"description", "tags", "name", "metadata", "size"}


class UserStep(NamedTuple):
    operation: str
    """create, update, replace or delete."""
    token: str
    name: str
    keys: tuple[str, ...]
    """The inputs that differ."""
    inputs: PropertyMap
    is_retained: bool
    """Whether `retain_on_delete` keeps the old resource in the cloud."""

    @property
    def kind(self) -> str:
        return self.token.rpartition(":")[2]


def review_user_steps(steps: Iterable[UserStep]) -> list[Finding]:
    findings = []
    for step in steps:
        text = f"{step.operation} {step.kind} {step.name}" + (f" ({format_list(step.keys)})" if step.keys else "")
        if step.operation == "update":
            risk = "" if step.keys and _HARMLESS_KEYS.issuperset(step.keys) else "your resources changed"
            findings.append(Finding("!" if risk else "~", text, risk))
            continue
        if step.operation != "create":
            findings.append(_review_deletion(step, text))
        if step.operation != "delete" and (ingress := _review_ingress(step)):
            findings.append(ingress)
        elif step.operation == "create":
            findings.append(Finding("+", text))
    return sorted(findings, key=lambda finding: (not finding.loses_data, not finding.risk))


def _review_deletion(step: UserStep, text: str) -> Finding:
    if step.is_retained:
        return Finding("~", f"{text}, which stays in the cloud (`retain_on_delete`)")
    if risk := _DATA_LOSS_RISKS.get(step.token):
        return Finding("-", f"{text}, with its data", risk, loses_data=True)
    return Finding("-", text, "your resources deleted")


def _review_ingress(step: UserStep) -> Finding | None:
    inputs, subject = step.inputs, f"{step.kind} {step.name}"
    if not step.token.startswith("openstack:"):
        return None
    if step.kind == "SecGroupRule" and inputs.get("direction") != "egress":
        source, is_public = _describe_rule_source(inputs)
        ports = dict.fromkeys(
            f"{port:g}"
            for key in ("portRangeMin", "portRangeMax")
            if isinstance(port := inputs.get(key), int | float) and port
        )
        service = f"{inputs.get('protocol') or 'everything'} {'-'.join(ports)}".strip()
        return Finding(
            "!", f"opens: {service}, from {source} ({subject})", PUBLIC_INGRESS_RISK if is_public else NEW_INGRESS_RISK
        )
    if step.kind in _INGRESS_KINDS or inputs.get("portSecurityEnabled") is False:
        return Finding("!", f"can open access: {subject}", NEW_INGRESS_RISK)
    return None


def _describe_rule_source(inputs: PropertyMap) -> tuple[str, bool]:
    """Return the source of the security group rule `inputs`, and whether it is every address."""
    if inputs.get("remoteGroupId") or inputs.get("remoteAddressGroupId"):
        return "the members of a group", False
    try:
        network = ip_network(
            inputs.get("remoteIpPrefix") or ("::/0" if inputs.get("ethertype") == "IPv6" else "0.0.0.0/0"), strict=False
        )
    except ValueError:
        return "a source that is secret or not yet known", False
    return (str(network), False) if network.prefixlen else (f"everyone ({network})", True)
