"""Read the SSH host keys that cloud-init prints to a server's console at its first boot."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from oscluster.cloud.client import OpenStackClient
from oscluster.cloud.servers import send_server_action
from oscluster.errors import OsclusterError

_MAX_CONCURRENCY = 8
_BEGIN_MARKER, _END_MARKER = "-----BEGIN SSH HOST KEY KEYS-----", "-----END SSH HOST KEY KEYS-----"
# Kernel messages can interrupt the block, and some images prefix each line.
_KEY_PATTERN = re.compile(r"(?<!\S)(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d{3}) (AAAA[A-Za-z0-9+/]{60,}={0,2})(?!\S)")


def parse_host_keys(console_log: str) -> list[str]:
    """Return `TYPE BASE64` for each key of the last complete block: a rebuilt server has new keys."""
    _, marker, block = console_log.rpartition(_END_MARKER)[0].rpartition(_BEGIN_MARKER)
    return [" ".join(match) for match in _KEY_PATTERN.findall(block)] if marker else []


def fetch_host_keys(cloud: OpenStackClient, server_ids: Iterable[str]) -> dict[str, list[str]]:
    """Return the host keys by server ID. The list is empty if the console log has none, or cannot be read."""

    def fetch_server_keys(server_id: str) -> tuple[str, list[str]]:
        try:
            response = send_server_action(cloud, server_id, "os-getConsoleOutput", {})
        except OsclusterError:
            return server_id, []
        return server_id, parse_host_keys(response.json()["output"] or "")

    with ThreadPoolExecutor(_MAX_CONCURRENCY) as executor:
        return dict(executor.map(fetch_server_keys, server_ids))
