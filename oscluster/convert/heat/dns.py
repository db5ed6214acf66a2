"""Convert the Designate record set of a load balancer."""

from oscluster.convert.common.stack_config import DnsRecordsConfig, EndpointConfig, StackConfig, drop_empty_values
from oscluster.convert.heat.resource_index import ResourceIndex
from oscluster.convert.heat.stack import Resource, get_attribute_owner


def add_dns_name(stack: StackConfig, endpoint: EndpointConfig, resources: ResourceIndex, target: Resource) -> None:
    """Convert the first A record set that has only the address of `target`, if its zone is that of `stack`."""
    for record_set in resources.find_by_type("OS::Designate::RecordSet"):
        properties, records = record_set.properties, record_set.properties.get("records")
        owners = list(map(get_attribute_owner, records)) if isinstance(records, list) else []
        if properties.get("type") != "A" or owners != [target]:
            continue
        zone = resources.get_reference(properties, "zone")
        zone = zone.properties.get_string("name") if isinstance(zone, Resource) else zone
        # An ID has no dot, and the stack file requires the zone's name.
        if not (zone and "." in zone and (name := properties.get_string("name"))):
            continue
        settings = DnsRecordsConfig(zone=zone, ttl=properties.get_integer("ttl"), node_addresses="none")
        if stack.setdefault("dns_records", drop_empty_values(settings)).get("zone") == zone:
            resources.consume_properties(record_set).mark_read("type", "records")
            message = f"the zone {zone} exists, and has no record {name}"
            properties.notes.add_assumption(message, properties.get_location("zone"))
            endpoint["dns_name"] = name
            return
