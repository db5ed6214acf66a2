"""The user's SSH public key, and the CIDRs that are allowed to connect."""

from ipaddress import ip_network
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.formatting import format_value

_DEFAULT_KEY_FILES = ("id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub")
_MAX_KEY_LENGTH = 16_384


def read_public_key(path: Path | None) -> str | None:
    """Return the key in `path`, or by default in the first of `_DEFAULT_KEY_FILES` that exists in ~/.ssh.

    The key's comment is removed, because it often contains the name of the user's machine.
    """
    default_paths = (Path.home() / ".ssh" / name for name in _DEFAULT_KEY_FILES)
    if not (path := path or next(filter(Path.is_file, default_paths), None)):
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        key = " ".join(file.read(_MAX_KEY_LENGTH).split()[:2])
    try:
        load_ssh_public_key(key.encode())
    except ValueError, UnsupportedAlgorithm:
        hint = "Pass a .pub file to --public-key: one line, like `ssh-ed25519 AAAA...`."
        raise OsclusterError(
            Diagnostic("the file is not an OpenSSH public key", hint, SourceLocation(str(path)))
        ) from None
    return key


def parse_source_cidr(raw_value: str) -> str:
    """Return `raw_value`, an argument of --allow-from, as a normalized CIDR."""
    try:
        # `ip_network` would accept arbitrary text after `%` as an IPv6 scope ID.
        return str(ip_network(raw_value.replace("%", "?")))
    except ValueError:
        message = f"{format_value(raw_value)} is not an address or a CIDR"
        hint = "Use a value like 203.0.113.7 or 203.0.113.0/24, with no host bits set."
        raise OsclusterError(Diagnostic(message, hint, SourceLocation(key="--allow-from"))) from None
