from base64 import b64encode

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    PublicFormat,
    SSHCertificateBuilder,
    SSHCertificateType,
)

from oscluster.errors import OsclusterError
from tests.support.stacks import make_spec


def encode_key(key_type, *fields):
    blob = b"".join(len(field).to_bytes(4) + field for field in (key_type.encode(), *fields))
    return f"{key_type} {b64encode(blob).decode()}"


def format_public_key(private_key):
    return private_key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def create_certificate():
    key = ed25519.Ed25519PrivateKey.generate()
    builder = SSHCertificateBuilder().public_key(key.public_key()).type(SSHCertificateType.USER)
    return builder.valid_for_all_principals().valid_after(0).valid_before(1).sign(key).public_bytes().decode()


PARSED_KEYS = {
    "rsa": format_public_key(rsa.generate_private_key(65537, 1024)),
    "ecdsa": format_public_key(ec.generate_private_key(ec.SECP384R1())),
    "ed25519": format_public_key(ed25519.Ed25519PrivateKey.generate()),
    "certificate": create_certificate(),
    "fido": encode_key("sk-ssh-ed25519@openssh.com", b"a" * 32, b"ssh:"),
    "fido with a web application": encode_key("sk-ssh-ed25519@openssh.com", b"a" * 32, b"example.org"),
}
KEYS = PARSED_KEYS | {
    "dsa": encode_key("ssh-dss", b"p" * 128, b"q" * 20, b"g" * 128, b"y" * 128),
    "ed448": encode_key("ssh-ed448", b"a" * 57),
}


def load_public_key(text):
    return make_spec({"ssh": {"public_key": text}}).file.ssh.public_key


@pytest.mark.parametrize("key_name", KEYS)
def test_public_key_is_accepted_verbatim(key_name):
    text = KEYS[key_name].replace(" ", " \t") + " zoë@laptop (work)"
    assert load_public_key(text) == text


@pytest.mark.parametrize("key_name", PARSED_KEYS)
def test_truncated_public_key_is_rejected(key_name):
    with pytest.raises(OsclusterError, match="not a valid OpenSSH public key"):
        load_public_key(PARSED_KEYS[key_name][:-8])


@pytest.mark.parametrize("key_type", ["ssh-rsa", "ssh-dss", "ssh-ed2551", "ssh-é"])
def test_public_key_with_mismatched_type_is_rejected(key_type):
    with pytest.raises(OsclusterError, match="not a valid OpenSSH public key"):
        load_public_key(KEYS["ed25519"].replace("ssh-ed25519", key_type))
