"""Build the resource definitions of a Heat template."""


def make_resource(type_name, **properties):
    return {"type": type_name if type_name.startswith("AWS") else f"OS::{type_name}", "properties": properties}


def make_server(*networks, **properties):
    return make_resource("Nova::Server", image="i", flavor="f", networks=list(networks), **properties)


def make_group(count, member, **properties):
    return make_resource("Heat::ResourceGroup", count=count, resource_def=member, **properties)


def make_reference(name):
    return {"get_resource": name}


def make_network(name, cidr, *, is_routed=False, **properties):
    """Return the resources of the network `name`, by resource name."""
    resources = {
        name: make_resource("Neutron::Net", **properties),
        f"{name}_subnet": make_resource("Neutron::Subnet", network=make_reference(name), cidr=cidr),
    }
    if is_routed:
        subnet = make_reference(f"{name}_subnet")
        resources[f"{name}_interface"] = make_resource("Neutron::RouterInterface", router="edge", subnet=subnet)
    return resources


def make_tcp_rule(min_port, max_port=None, **properties):
    return {"protocol": "tcp", "port_range_min": min_port, "port_range_max": max_port or min_port, **properties}
