"""Describe the address in each A record by its owner, so that a state and an offline plan can be compared."""

from oscluster.plan import Plan, StackRecord
from oscluster.plan.resources.dns import DnsTarget


def _describe_address(owner: object, *, is_floating: bool) -> str:
    return f"the {'floating IP' if is_floating else 'fixed address'} of {owner}"


def describe_planned_targets(plan: Plan) -> dict[str, str]:
    def is_floating(target: DnsTarget) -> bool:
        owner = plan.endpoints[target.name] if target.is_endpoint else plan.nodes[target.name]
        return target.prefers_floating_ip and owner.floating_ip is not None

    targets = ((key.name, target) for key, target in plan.dns.targets.items() if key.type == "A")
    return {name: _describe_address(target, is_floating=is_floating(target)) for name, target in targets}


def describe_stored_targets(record: StackRecord) -> dict[str, str]:
    """Omit a record whose address the stack does not have, which is drift."""
    owners = [(DnsTarget(name), list(node.ports.values()), node.floating_ip) for name, node in record.nodes.items()]
    owners += [
        (DnsTarget(name, is_endpoint=True), [each.port], each.floating_ip) for name, each in record.endpoints.items()
    ]
    descriptions: dict[str | None, str] = {}
    for owner, ports, floating_ip in owners:
        descriptions |= {port.address: _describe_address(owner, is_floating=False) for port in ports}
        if floating_ip:
            descriptions[floating_ip.address] = _describe_address(owner, is_floating=True)
    return {
        resource.inputs["name"]: descriptions[address]
        for resource in record.resources
        if resource.kind == "RecordSet"
        for address in resource.inputs.get("records") or ()
        if address in descriptions
    }
