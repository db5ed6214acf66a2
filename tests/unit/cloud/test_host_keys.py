from oscluster.cloud.host_keys import parse_host_keys
from tests.support.stacks import make_public_key

OLD_KEY, NEW_KEY = make_public_key("a"), make_public_key("b")


def format_block(*lines):
    return "\r\n".join(["-----BEGIN SSH HOST KEY KEYS-----", *lines, "-----END SSH HOST KEY KEYS-----", ""])


def test_keys_are_read_from_last_complete_block_only():
    log = format_block(OLD_KEY) + f"ci-info: {OLD_KEY}\n"
    log += format_block("[ 12.3] kernel: message", f"ec2: {NEW_KEY} root@node", "ssh-rsa AAAA[ 12.4] truncated")
    assert parse_host_keys(log + f"{OLD_KEY}\n") == [NEW_KEY]


def test_incomplete_block_has_no_keys():
    assert parse_host_keys(format_block(NEW_KEY).partition("-----END")[0]) == []
    assert parse_host_keys(format_block(NEW_KEY).partition("KEYS-----")[2]) == []
