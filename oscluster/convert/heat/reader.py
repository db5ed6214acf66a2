"""Convert a Heat template and its environment files."""

from pathlib import Path

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.pools import check_node_count
from oscluster.convert.common.stack_config import SshConfig, StackConfig, drop_empty_values
from oscluster.convert.heat.environment import Environment
from oscluster.convert.heat.load_balancers import LoadBalancerReader
from oscluster.convert.heat.networks import NetworkReader
from oscluster.convert.heat.pools import add_pools
from oscluster.convert.heat.ports import PORT_TYPE
from oscluster.convert.heat.resource_index import ResourceIndex
from oscluster.convert.heat.servers import ServerReader, is_server
from oscluster.convert.heat.stack import Resource, Scope

KEY_PAIR_TYPE = "OS::Nova::KeyPair"


def read_heat(paths: list[Path], notes: NoteCollector) -> StackConfig:
    environment = Environment(paths, notes)
    template = environment.root_template
    root_scope = Scope(template=template, arguments=environment.parameters, environment=environment)
    expanded_resources = list(root_scope.walk_resources())
    resources = ResourceIndex(expanded_resources)
    networks = NetworkReader(resources)
    servers = list(filter(is_server, expanded_resources))
    node_count = check_node_count(sum(server.instance_count for server in servers), template.location)
    stack = StackConfig(pools={})
    servers_by_pool = add_pools(stack, servers, ServerReader(resources, networks))
    LoadBalancerReader(resources, networks, servers_by_pool).add_endpoints(stack)
    # The default group allows all traffic between its members too.
    group_users = [*servers, *resources.find_by_type(PORT_TYPE)]
    if node_count > 1 and any(resource.properties.get("security_groups") for resource in group_users):
        message = "all traffic between nodes is allowed, whatever their security groups allow"
        notes.add_assumption(message, template.get_location("resources"))
    stack |= networks.build_sections(stack["pools"].values())
    stack["ssh"] = _read_ssh(resources, servers)
    resources.report_unconverted_resources()
    environment.report_unused_inputs()
    if template.get("outputs"):
        message = "the template's outputs: the stack exports standard outputs, such as `nodes`"
        notes.add_omission(message, template.get_location("outputs"))
    return drop_empty_values(stack)


def _read_ssh(resources: ResourceIndex, servers: list[Resource]) -> SshConfig:
    """Return the first SSH key that the template creates or that one of `servers` references. Report the others."""
    configs: dict[Resource, SshConfig] = {}
    key_pairs = resources.find_by_type(KEY_PAIR_TYPE)
    for key_pair in key_pairs:
        properties = resources.consume_properties(key_pair)
        properties.mark_read("name", "save_private_key")
        if public_key := properties.get_string("public_key"):
            configs[key_pair] = {"public_key": public_key}
    for server in servers:
        server.properties.mark_read("key_name")
        # If the template creates a key pair, an unresolved `key_name` is assumed to reference it.
        if not key_pairs or isinstance(server.properties.get("key_name"), str):
            reference = resources.resolve_name(resources.get_reference(server.properties, "key_name"), KEY_PAIR_TYPE)
            if isinstance(reference, str):
                configs[server] = {"existing_keypair": reference}
    selected_config = next(iter(configs.values()), SshConfig())
    for resource, config in configs.items():
        if config != selected_config:
            message = "an additional SSH key: a cluster has one key pair"
            resource.properties.notes.add_omission(message, resource.location, "Add it to `ssh.more_keys`.")
    return selected_config
