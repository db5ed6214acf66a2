"""Pulumi components for OpenStack. They declare resources and make no lookups, so they take IDs, not names."""

from .cluster import Cluster
from .dns_records import DnsRecordArgs, DnsRecords, DnsRecordsArgs
from .endpoint import Endpoint, EndpointArgs, LoadBalancerArgs
from .firewall import EgressRuleArgs, Firewall, FirewallArgs, IngressRuleArgs
from .floating_ip import FloatingIpArgs
from .health_check import HealthCheckArgs
from .key_pair import KeyPair, KeyPairArgs
from .magnum_cluster import MagnumCluster, MagnumClusterArgs
from .magnum_node_group import MagnumNodeGroupArgs
from .magnum_template import MagnumTemplate, MagnumTemplateArgs
from .network import Network, NetworkArgs, SegmentArgs
from .node import Node
from .node_args import NodeArgs, RootVolumeArgs
from .port import PortArgs
from .router import Router, RouterArgs
from .server_group import ServerGroup, ServerGroupArgs
from .subnet import Subnet, SubnetArgs
from .trunk import TrunkArgs
from .volume import VolumeArgs

__all__ = [
    "Cluster",
    "DnsRecordArgs",
    "DnsRecords",
    "DnsRecordsArgs",
    "EgressRuleArgs",
    "Endpoint",
    "EndpointArgs",
    "Firewall",
    "FirewallArgs",
    "FloatingIpArgs",
    "HealthCheckArgs",
    "IngressRuleArgs",
    "KeyPair",
    "KeyPairArgs",
    "LoadBalancerArgs",
    "MagnumCluster",
    "MagnumClusterArgs",
    "MagnumNodeGroupArgs",
    "MagnumTemplate",
    "MagnumTemplateArgs",
    "Network",
    "NetworkArgs",
    "Node",
    "NodeArgs",
    "PortArgs",
    "RootVolumeArgs",
    "Router",
    "RouterArgs",
    "SegmentArgs",
    "ServerGroup",
    "ServerGroupArgs",
    "Subnet",
    "SubnetArgs",
    "TrunkArgs",
    "VolumeArgs",
]
