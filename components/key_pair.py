from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pulumi_openstack import compute

from oscluster import naming
from oscluster.redaction import contains_private_key

from .args import Args, Managed
from .component import Component


@dataclass(frozen=True, kw_only=True)
class ManagedKeyPair(Managed):
    """The planner's settings for a key pair. See `KeyPairPlan`."""

    pair_suffixes: Sequence[str]
    keeps_private_key: bool = False


@dataclass(frozen=True, kw_only=True)
class KeyPairArgs(Args):
    """The arguments of a `KeyPair`."""

    public_key: pulumi.Input[str] | None = None
    """An OpenSSH public key. Default: generate an Ed25519 key."""
    existing_name: pulumi.Input[str] | None = None
    """A Nova key pair to reference instead. Default: create one."""
    managed: ManagedKeyPair | None = None

    def _validate(self) -> None:
        if isinstance(self.public_key, str) and contains_private_key(self.public_key):
            raise ValueError("KeyPairArgs.public_key must be an OpenSSH public key; got a private key")
        self._check_exclusive("public_key", "existing_name")
        self._check_format(
            "public_key", lambda text: serialization.load_ssh_public_identity(text.encode()), "an OpenSSH public key"
        )


class KeyPair(Component):
    """An SSH key pair. A generated private key is stored encrypted in the state."""

    key_name: pulumi.Output[str]
    """The name in Nova, for `NodeArgs.key_name`."""
    private_key: pulumi.Output[str] | None
    """The generated private key, as a secret. None if no key is generated."""

    def __init__(self, name: str, args: KeyPairArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(naming.KEY_PAIR, name, args.managed, opts)
        managed = args.managed or ManagedKeyPair(pair_suffixes=() if args.existing_name else ("key",))
        public_key, self.private_key = args.public_key, None
        if managed.keeps_private_key or not (args.public_key or args.existing_name):
            # Nova could generate the key, but a key pair belongs to one user, and another user's refresh drops it.
            options = self.get_child_options(ignore_changes=["input"])
            stash = pulumi.Stash(name, input=pulumi.Output.secret(_generate_private_key()), opts=options)
            self.private_key = pulumi.Output.secret(stash.output)
            public_key = public_key or pulumi.Output.unsecret(self.private_key.apply(_derive_public_key))
        # Auto-naming prevents conflicts between users. Nova rejects a dot in the name.
        pairs = [
            compute.Keypair(
                naming.get_component_name(name.replace(".", "-"), suffix),
                public_key=public_key,
                # The planner gives each key its own suffix.
                opts=self.get_child_options(ignore_changes=["public_key"] if args.managed else None),
            )
            for suffix in managed.pair_suffixes
        ]
        self.key_name = pulumi.Output.from_input(args.existing_name or pairs[0].name)
        self.register_attributes("key_name")


def _generate_private_key() -> str:
    key_format = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    return Ed25519PrivateKey.generate().private_bytes(*key_format).decode()


def _derive_public_key(private_key: str) -> str:
    key = serialization.load_ssh_private_key(private_key.encode(), password=None).public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
