import random
import string

import pytest

from oscluster.redaction import (
    contains_secret,
    is_plain_value,
    is_secret,
    is_secret_name,
    may_be_secret,
    redact_key,
    redact_mapping,
)


@pytest.mark.parametrize(
    "name",
    [
        "api_key",
        "private_key",
        "db_pass",
        "cloud_credential",
        "access_key",
        "license_key",
        "my_token",
        "AdminPassword",
        "dbPass",
        "root_pw",
        "passphrase",
        "apiKey",
        "tls.key",
        "encryption-key",
        "registry_auth",
        "http_proxy",
        "labels.https_proxy",
        "discovery_url",
    ],
)
def test_secret_name_is_detected(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "kube_tag",
        "public_key",
        "key_name",
        "keypair",
        "ssh_key",
        "bypass",
        "no_proxy",
        "auth_url",
        "keystone_auth_enabled",
    ],
)
def test_ordinary_name_is_not_secret(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    "text",
    [
        "https://token@registry.example",
        "postgres://user:p@ss@db/name",
        "redis://:word@cache",
        "user:word@host",
        "https://host/hook?a=1&access_token=abc",
        "-----BEGIN OPENSSH PRIVATE KEY-----",
        "PuTTY-User-Key-File-3: ssh-rsa",
        "TOKEN=abc drain.sh",
        "args: password=abc",
        '{"password": "abc"}',
        "join --token abc",
        "abcdef.0123456789abcdef",
        "Bearer abcdefgh",
    ],
)
def test_secret_text_is_detected(text):
    assert contains_secret(text)
    assert is_secret("note", text)
    assert not is_plain_value(text)


@pytest.mark.parametrize(
    "text",
    [
        "v1.31.0-rancher1",
        "https://registry.example:5000/k8s/",
        "CentOS-Stream-GenericCloud-9-20240101.x86_64",
        "3f2504e0-4f89-41d3-9a0c-0305e82c3301",
        "join --token %secret:join_token%",
        "TOKEN=$JOIN_TOKEN drain.sh",
        "--feature-gates=RotateKubeletServerCertificate=true",
    ],
)
def test_ordinary_text_is_not_secret(text):
    assert not may_be_secret(text)


def test_generated_passwords_are_detected():
    generator = random.Random(1)
    alphabets = [string.ascii_letters + string.digits, "0123456789abcdef"]
    passwords = ["".join(generator.choices(alphabet, k=32)) for alphabet in alphabets for _ in range(200)]
    assert [password for password in passwords if not may_be_secret(password)] == []


@pytest.mark.parametrize("text", ["three", "20GB", "10.0.0.300/24", "fd00:10::/129", "m1.large", "80-http", "TCP", ""])
def test_numbers_addresses_and_names_are_plain(text):
    assert is_plain_value(text)


@pytest.mark.parametrize("text", ["hunter2", "S3cr3t", "a=b", "user: word", "x" * 300, "my-secret"])
def test_other_text_is_not_plain(text):
    assert not is_plain_value(text)


@pytest.mark.parametrize(
    ("key", "has_value", "expected"),
    [
        ("capabilities:node", True, "capabilities:node"),
        ("api_key", False, "api_key"),
        ("t:word", False, "t:(hidden)"),
        ("t=word", False, "t=(hidden)"),
        ("password=word", True, "password=(hidden)"),
        ("aB3dE5gH7jK9mN1p", True, "(hidden)"),
    ],
)
def test_key_is_redacted_where_it_may_include_a_value(key, has_value, expected):
    assert redact_key(key, has_value) == expected


def test_mapping_keeps_ordinary_values():
    assert redact_mapping({"tier": "web", "db_pass": "word"}) == {"tier": "web", "db_pass": "(hidden)"}
