"""Secret detection, shared by the state, reviews, `show`, `convert` and error messages.

Every quantifier is bounded or anchored at a word boundary, since the input may be megabytes of untrusted text.
"""

import json
import re
from collections.abc import Mapping
from itertools import pairwise

REDACTED = "(hidden)"
# In Pulumi's state, a secret is an object with this key and value.
SECRET_SIGNATURE_KEY = "4dabf18193072939515e22adb298388d"
SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"

_KEY_PURPOSES = (
    "access|account|activation|admin|aes|api|app|application|auth|client|crypt|encryption|fernet|gossip|hmac"
    "|licen[cs]e|master|priv|private|registration|session|shared|signing|ssl|storage|subscription|tls|unseal"
)
_SECRET_NAME = re.compile(
    rf"passw|passphrase|passcode|secret|token|credential|({_KEY_PURPOSES})[_. -]?key"
    r"|(?<![a-z])(pass|pwd?|psk|creds?|auth|authorization|bearer|cookie|dsn|salt|webhook|kubeconfig)[0-9]*$"
    r"|(?<![a-z])(https?_proxy|discovery_url|webhook_url|connection_string)$",
    re.IGNORECASE,
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY|PuTTY-User-Key|AGE-SECRET-KEY-")
_CREDENTIAL = re.compile(
    r"://[^/@\s]{1,4000}@|://[^/\s:]{0,500}:[^/\s]{0,4000}@"  # a URL with a login
    r"|^[^/@\s:]+:[^/@\s]+@(?!sha256:)"  # user:password@host
    r"|\b(?:Bearer|Authorization: Basic) [\w+/.~-]{8}"
    r"|\b(?:gh[opsur]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.|eyJ)[\w-]{10}|\bA[KS]IA[A-Z0-9]{16}"
    r"|\b(?=[a-z]{0,5}[0-9]|[a-z]{6}\.[a-z]{0,15}[0-9])[a-z0-9]{6}\.[a-z0-9]{16}\b"  # a kubeadm bootstrap token
    r"|\$(?:[156y]|2[aby])\$[\w./$=]{8}"  # a crypt(3) hash
)
# The name in `NAME=value`, `NAME: value` or `--NAME value`, unless the value is a placeholder or a variable.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.%-])(?=(?:([\w.-]{1,100}+)["']?[ \t]{0,9}[=:][ \t]{0,9}|(--[\w-]{1,100}+)[ \t]{1,9})"""
    r"""["']?(?!%\w+:|\$[({A-Z])[^\s"'])"""
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{12,}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MIN_RANDOM_CLASS_CHANGES = 4
_CONSONANT_RUN = re.compile(r"(?!(.)\1\1)[b-df-hj-np-tv-xz]{8}", re.IGNORECASE)
_HEX_KEY = re.compile(r"[0-9a-fA-F]{20}")
_WORD = re.compile(r"[^\W_]+")
# One word of a name, a number or an address: `ubuntu`, `Fedora`, `m1`, `k8s`, `20GB`, `TCP`, `fd00`.
_PLAIN_WORD = re.compile(
    r"[a-z]?[A-Z]?[a-z]{1,16}|[A-Z]{1,4}|[A-Za-z]{0,4}[0-9]{1,3}[a-z]?|[0-9]{1,12}[A-Za-z]{0,3}|[0-9a-fA-F]{1,4}|[^\x00-\x7f]"
)
_MAX_SCANNED_LENGTH = 10_000
_MAX_PLAIN_LENGTH = 80
_MAX_PLAIN_SPACES = 3
_KEY_PREFIX = re.compile(r"[^\s:=]*")


def is_secret_name(name: str) -> bool:
    """Return whether a key, label or parameter called `name` is likely to hold a secret."""
    return bool(_SECRET_NAME.search(name) or _SECRET_NAME.search(_CAMEL_CASE_BOUNDARY.sub("_", name)))


def contains_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))


def contains_secret(text: str) -> bool:
    """Return whether `text` has a private key, a login, a token of a known format, or `PASSWORD=value`."""
    if contains_private_key(text) or _CREDENTIAL.search(text):
        return True
    return any(is_secret_name(match[1] or match[2]) for match in _ASSIGNMENT.finditer(text))


def contains_random_token(text: str) -> bool:
    """Return whether `text` has a word that looks generated. Public keys and checksums also match; UUIDs do not."""
    words = _LONG_WORD.findall(_UUID.sub(" ", text))
    return any(_HEX_KEY.search(word) or _is_random_word(word) for word in words)


def _is_random_word(word: str) -> bool:
    """Count changes between digits, upper case and lower case, other than the one inside a capitalized word."""
    classes = ["digit" if char.isdigit() else "upper" if char.isupper() else "lower" for char in word]
    change_count = sum(left != right and (left, right) != ("upper", "lower") for left, right in pairwise(classes))
    return change_count >= _MIN_RANDOM_CLASS_CHANGES or bool(_CONSONANT_RUN.search(word))


def may_be_secret(text: str) -> bool:
    """Return whether `text` looks like a secret, whatever its key, or is too long to scan quickly."""
    return len(text) > _MAX_SCANNED_LENGTH or contains_secret(text) or contains_random_token(text)


def is_secret(name: str, value: object) -> bool:
    """Return whether `value`, under the key `name`, must be encrypted in the state and omitted from output."""
    return isinstance(value, str) and (is_secret_name(name) or may_be_secret(value))


def is_plain_value(text: str) -> bool:
    """Return whether `text` is evidently a number, an address or a name.

    This allowlist is for rejected input, whose key does not indicate what the value contains.
    """
    return (
        len(text) <= _MAX_PLAIN_LENGTH
        and text.count(" ") <= _MAX_PLAIN_SPACES
        and not re.search(r"=|: |\S\n+\s*\S", text)
        and not (is_secret_name(text) or may_be_secret(text))
        and all(_PLAIN_WORD.fullmatch(word) for word in _WORD.findall(text))
    )


def redact_key(key: str, has_value: bool = True) -> str:
    """Return `key` for display. Without a value it may be a mistyped `name:value` or `name=value` pair."""
    prefix = _KEY_PREFIX.findall(key)[0]
    if may_be_secret(prefix) or contains_private_key(key) or ("@" in prefix and not has_value):
        return REDACTED
    if key[len(prefix) + 1 :] and (not has_value or may_be_secret(key)):
        return REDACTED if "@" in key else key[: len(prefix) + 1] + REDACTED
    return key


def redact_mapping(entries: Mapping[str, str]) -> dict[str, str]:
    """Return `entries` for display, with `REDACTED` in place of each secret."""
    return {
        redact_key(key, has_value=bool(value)): REDACTED if is_secret(key, value) else value
        for key, value in entries.items()
    }


def wrap_secret(value: object) -> dict[str, str]:
    """Return `value` in the form that `pulumi stack import` encrypts."""
    return {SECRET_SIGNATURE_KEY: SECRET_SIGNATURE, "plaintext": json.dumps(value)}
