"""Describe the settings of one node, except its firewall and volumes."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from ipaddress import IPv4Address, ip_network

from oscluster.commands.adopt.discovery.context import DiscoveryContext, Member
from oscluster.commands.adopt.discovery.live_cloud import get_image_id
from oscluster.commands.adopt.discovery.networks import DiscoveredNetworks
from oscluster.commands.adopt.discovery.trunks import describe_trunk
from oscluster.commands.adopt.stack_file import is_valid
from oscluster.convert.document import Document
from oscluster.formatting import format_value
from oscluster.plan.drift.comparison import ApiFields
from oscluster.plan.inventory import ResourceKind
from oscluster.redaction import is_secret
from oscluster.spec.models.pools import Settings
from oscluster.spec.models.stack_file import Ssh
from oscluster.spec.parsing.placeholders import find_placeholders
from oscluster.spec.validation.guest_settings import is_public_range

_DEFAULT_AFFINITY = Settings.model_fields["affinity"].default
# The inventory groups that the exports derive from a node's role and addresses.
_IMPLIED_GROUPS = {
    "",
    "bastion",
    "no_floating",
    "k8s_cluster",
    "kube_control_plane",
    "kube_master",
    "kube_node",
    "vault",
}
_PORT_FEATURES = {"qos_policy_id": "QoS policy", "extra_dhcp_opts": "DHCP options"}


def describe_node(
    context: DiscoveryContext, member: Member, networks: DiscoveredNetworks, server_group: ApiFields | None
) -> Document:
    live, server = context.live, member.server
    file_value = context.file.nodes[member.name].settings.floating_ip if context.file else None
    settings: Document = {
        "hostname": server["name"],
        "image": _get_image(context, member),
        "flavor": _get_flavor(context, member),
        "networks": [networks.names[port["network_id"]] for port in member.ports if port not in member.subports],
        "floating_ip": describe_floating_ip(context, member.ports[0], is_reserved=isinstance(file_value, IPv4Address)),
        "addresses": {
            networks.names[port["network_id"]]: address
            for port in member.ports
            # A fixed address on a subport would require one on its parent.
            if port not in member.subports and (address := find_static_address(context, port))
        },
        "ports": {
            networks.names[port["network_id"]]: options
            for port in member.ports
            if (options := _describe_port(context, member, port, networks.names))
        },
        "metadata": _describe_metadata(context, member),
    }
    if is_valid(Settings, {"ssh_user": server["metadata"].get("ssh_user")}):
        settings["ssh_user"] = server["metadata"].get("ssh_user")
    if len(live[ResourceKind.ZONE]) > 1 and server["OS-EXT-AZ:availability_zone"] in live[ResourceKind.ZONE]:
        settings["zones"] = [server["OS-EXT-AZ:availability_zone"]]
    policy = (server_group.get("policy") or server_group["policies"][0]) if server_group else "none"
    settings["affinity"] = policy if policy != _DEFAULT_AFFINITY else None
    settings["max_server_per_host"] = (
        (server_group.get("rules") or {}).get("max_server_per_host") if server_group else None
    )
    interfaces = [port for port in member.ports if port not in member.subports]
    subnets = [live[ResourceKind.SUBNET].get(ip["subnet_id"], {}) for port in interfaces for ip in port["fixed_ips"]]
    if has_config_drive(server) and all(subnet.get("enable_dhcp", True) for subnet in subnets):
        settings["config_drive"] = True
    if server.get("tags"):
        context.add_omission("the server's tags, which a replacement does not get", member.name)
    return settings


def has_config_drive(server: ApiFields) -> bool:
    return str(server.get("config_drive")).lower() == "true"


def _get_image(context: DiscoveryContext, member: Member) -> str:
    if not (image_id := get_image_id(context.live, member.server)):
        if context.file:
            return context.file.nodes[member.name].settings.image or ""
        context.add_warning(
            "the root volume records no image; set `image` before adding or replacing a node", member.name
        )
        return "unknown"
    if image_id not in context.live[ResourceKind.IMAGE]:
        message = f"Glance does not list the image {image_id}; check `image` before adding or replacing a node"
        context.add_warning(message, member.name)
    return context.live.get_reference(ResourceKind.IMAGE, image_id)


def _get_flavor(context: DiscoveryContext, member: Member) -> str:
    name = str(member.server["flavor"]["original_name"])
    if not context.live.find_ids(ResourceKind.FLAVOR, name):
        context.add_warning(
            f"the flavor {name} no longer exists; set `flavor` before adding or replacing a node", member.name
        )
    return name


def describe_floating_ip(context: DiscoveryContext, port: ApiFields, *, is_reserved: bool) -> bool | str | None:
    """Return the `floating_ip` of `port`: its address if it `is_reserved`, or if the source does not own it."""
    if port["id"] not in context.live.floating_ips_by_port:
        return None
    floating_ip, *others = context.live.floating_ips_by_port[port["id"]]
    for other in others:
        context.add_omission(f"the floating IP {other['floating_ip_address']} is the second of its port")
    return True if context.owns(floating_ip) and not is_reserved else str(floating_ip["floating_ip_address"])


def find_static_address(context: DiscoveryContext, port: ApiFields) -> str | None:
    """Return the IPv4 address of `port` if it was assigned explicitly, outside its subnet's allocation pools."""
    for ip in port["fixed_ips"]:
        if (subnet := context.live[ResourceKind.SUBNET].get(ip["subnet_id"])) and subnet["ip_version"] == 4:
            address = IPv4Address(ip["ip_address"])
            pools = [(IPv4Address(each["start"]), IPv4Address(each["end"])) for each in subnet["allocation_pools"]]
            return None if any(start <= address <= end for start, end in pools) else str(address)
    return None


def _describe_port(
    context: DiscoveryContext, member: Member, port: ApiFields, network_names: Mapping[str, str]
) -> Document:
    network = context.live[ResourceKind.NETWORK][port["network_id"]]
    features = [feature for field, feature in _PORT_FEATURES.items() if port.get(field)]
    if sum("." in ip["ip_address"] for ip in port["fixed_ips"]) > 1:
        features.append("further IPv4 addresses")
    if port is not member.ports[0] and port["id"] in context.live.floating_ips_by_port:
        features.append("floating IP")
    for feature in features:
        context.add_omission(f"the {feature} of the port on {network['name']}, which new nodes do not get", member.name)
    options: Document = {}
    if (trunk := describe_trunk(context, member, port, network_names)) is not None:
        options["trunk"] = trunk
    if port.get("binding:vnic_type", "normal") != "normal" and port not in member.subports:
        options["vnic_type"] = port["binding:vnic_type"]
    if port.get("port_security_enabled", True) != network.get("port_security_enabled", True):
        options["port_security"] = port["port_security_enabled"]
    return options


def _describe_metadata(context: DiscoveryContext, member: Member) -> dict[str, str]:
    metadata = {}
    for key, value in sorted(member.server["metadata"].items()):
        if is_secret(key, value) or not value.isprintable() or find_placeholders(value) or key.startswith("oscluster:"):
            message = (
                f"the metadata key {format_value(key)} may be a secret, or has a value that a stack file cannot hold"
            )
            context.add_omission(message, member.name)
        else:
            metadata[key] = value
    return metadata


def list_inventory_groups(member: Member, *, is_etcd_implied: bool) -> list[str]:
    """Return the groups in the metadata that Kubespray's inventory script reads, except those that the role implies."""
    names = member.server["metadata"].get("kubespray_groups", "").replace("-", "_").split(",")
    implied = _IMPLIED_GROUPS | ({"etcd"} if is_etcd_implied else set())
    names = [name for name in dict.fromkeys(map(str.strip, names)) if name not in implied and name.isidentifier()]
    return [name for name in names if is_valid(Settings, {"groups": name})]


def list_allowed_addresses(context: DiscoveryContext, members: Sequence[Member], virtual_ips: Set[str]) -> list[str]:
    """Return the private address pairs that all ports of a pool have. Other programs may manage the others."""
    ports = [(member, port) for member in members for port in member.secured_ports]
    pairs = {
        port["id"]: {
            ip_network(pair["ip_address"], strict=False)
            for pair in port["allowed_address_pairs"]
            if pair["mac_address"] == port["mac_address"] and pair["ip_address"].removesuffix("/32") not in virtual_ips
        }
        for _, port in ports
    }
    counts = Counter([*each for each in pairs.values()])
    common = {cidr for cidr, count in counts.items() if count == len(ports) and not is_public_range(cidr)}
    for member, port in ports:
        if pairs[port["id"]] - common:
            context.add_omission(
                "address pairs that are public, or that only some of the pool's ports have", member.name
            )
    return sorted(map(str, common))


def describe_key(context: DiscoveryContext) -> Mapping[str, str]:
    """Return the `ssh` setting for the key pair that most of the servers have."""
    [(name, _)] = Counter(member.server["key_name"] for member in context.members).most_common(1)
    for member in context.members:
        if member.server["key_name"] != name:
            context.add_warning("another key pair than the other nodes; a replacement gets theirs", member.name)
    if not name:
        return {}
    key_pair = context.live[ResourceKind.KEY_PAIR].get(name)
    # A key pair belongs to one user, and the public key works for all of them.
    if key_pair and is_valid(Ssh, ssh := {"public_key": " ".join(key_pair["public_key"].split()[:2])}):
        return ssh
    if not key_pair:
        context.add_warning(
            f"the key pair {format_value(name)} is another user's; set `ssh.public_key` before adding a node"
        )
    return {"existing_keypair": name}
