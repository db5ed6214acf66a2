"""The top-level keys of a stack file. Each field's docstring is its description in the schema and the reference."""

from typing import Annotated

from pydantic import Field

from oscluster.spec.models.dns import DnsRecords
from oscluster.spec.models.magnum import Magnum
from oscluster.spec.models.networks import Endpoint, Network, Router
from oscluster.spec.models.pools import Defaults, NodeEntry, Pool
from oscluster.spec.models.values import (
    Count,
    Model,
    Name,
    NameOrId,
    OneOrMany,
    PositiveInt,
    PublicKey,
    SourceCidr,
    UserName,
    require_pattern,
)
from oscluster.spec.parsing.limits import MAX_ENTRIES_PER_SECTION, MAX_POOLS

_NAME_ERROR = "is not a valid name\nUse up to 50 letters, digits and `-_.`, starting with a letter or digit."
_TAG_ERROR = "is not a valid Nova tag\nWrite 1 to 60 characters, with no comma or slash."
_JUMP_HOST_ERROR = "is not a jump host\nWrite `host`, `user@host` or `user@host:port`."
_JUMP_HOST_PATTERN = r"(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?"


class Ssh(Model):
    public_key: PublicKey | None = None
    """The nodes' authorized key. Default: a generated key, whose private key is the secret output `ssh_private_key`."""
    public_key_file: str | None = None
    """A file that contains the public key."""
    existing_keypair: NameOrId | None = None
    """An existing Nova key pair. Each user of the stack needs a key pair with this name."""
    more_keys: dict[NameOrId, PublicKey] = Field(default_factory=dict)
    """Additional public keys by owner, which cloud-init installs."""
    user: UserName | None = None
    """The image's login name, for the exports. Default: its `image_original_user`, or inferred from its name."""
    allow_from: OneOrMany[SourceCidr] = ()
    """The source CIDRs allowed to use SSH: to the bastion if there is one, else to every node. Default: none."""
    jump: Annotated[str, require_pattern(rf"{_JUMP_HOST_PATTERN}(,{_JUMP_HOST_PATTERN})*", _JUMP_HOST_ERROR)] | None = (
        None
    )
    """An existing jump host, for the exports."""


class FlavorSize(Model):
    cores: PositiveInt
    """The number of vCPUs."""
    ram_mb: PositiveInt
    """The memory size."""
    disk_gb: Count = 0
    """The root disk size."""


class StackFile(Model):
    extends: OneOrMany[str] = ()
    """Files to inherit settings from. This file overrides them."""
    name: Annotated[str, require_pattern(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,49}", _NAME_ERROR)] | None = None
    """The prefix of resource names in the cloud. Default: the stack's name."""
    join: str | None = None
    """The stack file of a cluster to add these pools to. Its networks, firewall and key settings are shared."""
    protect: bool = False
    """`pulumi destroy` fails before it deletes anything, and `max_remove` defaults to 1."""
    external_network: NameOrId | None = None
    """The network of the router's gateway and of floating IPs; `none` for no router. Default: the cloud's only one."""
    router: Router = Router.model_construct()
    """The router between the routed networks and the external network."""
    tags: Annotated[
        OneOrMany[Annotated[str, require_pattern(r"[^,/\x00-\x1f]{1,60}", _TAG_ERROR)]], Field(max_length=50)
    ] = ()
    """Tags for every resource that supports them."""
    check_quota: bool = True
    """`false` makes insufficient quota a warning, for a cloud that misreports usage.

    It does not apply to a replacement, which still fails validation without enough quota.
    """
    flavors: dict[NameOrId, FlavorSize] = Field(default_factory=dict)
    """The flavors' sizes, so that `show` and `diff` can count cores and RAM without the cloud."""
    ssh: Ssh = Ssh.model_construct()
    """SSH keys and access."""
    networks: dict[Name, Network] = Field(default_factory=dict, max_length=MAX_ENTRIES_PER_SECTION)
    """Networks by name. Default: one, `main`, 10.10.0.0/24."""
    defaults: Defaults = Defaults.model_construct()
    """Default settings for every pool."""
    pools: dict[Name, Pool] = Field(default_factory=dict, max_length=MAX_POOLS)
    """Pools of identically configured nodes, by name."""
    endpoints: dict[Name, Endpoint] = Field(default_factory=dict, max_length=MAX_ENTRIES_PER_SECTION)
    """Stable addresses in front of pools, by name."""
    dns_records: DnsRecords | None = None
    """A and AAAA records in Designate: one name for each node, and for each endpoint that has a `dns_name`."""
    nodes: dict[str, NodeEntry] = Field(default_factory=dict)
    """Per-node overrides, by `<pool>-<index>`. An entry has no effect until the pool's `count` includes its index."""
    magnum: Magnum = Magnum.model_construct()
    """Kubernetes clusters that Magnum manages, instead of or in addition to pools."""
