"""Digests of a server's boot settings. They are stored in its metadata, so their format cannot change.

A setting at its default has no digest, so that a release that adds a setting makes no server stale.
"""

import hmac
import json
from collections.abc import Mapping
from hashlib import sha256

_DIGEST_LENGTH = 6
# IDs are compared only if both sides have them: they are unknown offline, and a deleted image has none.
_ID_KEYS = {"image": "image_id", "flavor": "flavor_id"}
_SECRETS_KEY = "secrets"


def compute_digest(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def compute_digests(**settings: object) -> dict[str, str]:
    return {key: compute_digest(value) for key, value in settings.items() if value}


def compute_secrets_digest(secrets: Mapping[str, str], key: str) -> dict[str, str]:
    """Return an HMAC of `secrets`. Without `key`, a reader of the state or the metadata cannot brute-force it."""
    if not secrets or not key:
        return {}
    return {
        _SECRETS_KEY: hmac.new(key.encode(), json.dumps(secrets, sort_keys=True).encode(), sha256).hexdigest()[
            :_DIGEST_LENGTH
        ]
    }


def format_digests(digests: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(digests.items()))


def parse_digests(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


def get_changed_keys(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def get_stale_settings(old: Mapping[str, str], new: Mapping[str, str]) -> set[str]:
    """Return the names of the settings whose digests differ between `old` and `new`."""
    if old == new:
        return set()
    keys = set(get_changed_keys(old, new))
    common_keys = old.keys() & new.keys()
    for setting, id_key in _ID_KEYS.items():
        if id_key in common_keys:
            keys = keys | {setting} if id_key in keys else keys - {setting}
    if _SECRETS_KEY in keys & common_keys:
        keys.add("user_data")
    return keys - {_SECRETS_KEY, *_ID_KEYS.values()}
