"""Encodings, YAML syntax variants and syntax errors in stack files."""

import codecs
from textwrap import indent

import pytest

from tests.support.stacks import BASE, get_diagnostics, load_text, make_public_key

CANONICAL = """\
protect: true
defaults:
  image: ubuntu
  flavor: small
  user_data: |
    café
    two
pools:
  workers:
    count: 2
    zones: [az1]
"""
MARKER = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"
PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{MARKER}\n{MARKER}=\n-----END OPENSSH PRIVATE KEY-----\n"


EQUIVALENT_FILES = {
    "CRLF": CANONICAL.replace("\n", "\r\n"),
    "a byte-order mark": codecs.BOM_UTF8 + CANONICAL.encode(),
    "UTF-16 from PowerShell": CANONICAL.replace("\n", "\r\n").encode("utf-16"),
    "document markers": f"%YAML 1.1\n---\n{CANONICAL}...\n",
    "an empty last document": CANONICAL + "---\n",
    "no final newline": CANONICAL.rstrip(),
    "quoted numbers and booleans": CANONICAL.replace("2", '"2"').replace("true", "'true'"),
    "yes for true": CANONICAL.replace("true", "Yes"),
    "one value for a list": CANONICAL.replace("[az1]", "az1"),
    "an empty list item": CANONICAL.replace("[az1]", "\n    - az1\n    -"),
    "an empty item of extends": CANONICAL + "extends:\n  -\n",
    "empty sections": CANONICAL + "    labels:\nnodes:\nendpoints:\nnetworks:\nssh:\ntags:\nextends:\n",
    "a merge key": CANONICAL.replace("count: 2", "<<: [{count: 2}, {count: 9, zones: az9}]"),
    "an anchor": CANONICAL.replace("small", "&size small") + "    flavor: *size\n",
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_equivalent_file_parses_to_same_model(variant):
    assert load_text(EQUIVALENT_FILES[variant]).file == load_text(CANONICAL).file


def test_scalars_are_preserved_verbatim():
    text = """
    defaults: {image: 2024-01-05, flavor: 4, zones: no, labels: {version: 1.10, mode: 0644, id: 1e3, empty: }}
    pools: {workers: {count: 1}}
    endpoints: {web: {pool: workers, ports: [80:30080, 22:22]}}
    nodes: {workers-0: {replace: 00123456}}
    """
    spec = load_text(text)
    node = spec.nodes["workers-0"].settings
    assert (node.image, node.flavor, node.zones, node.replace) == ("2024-01-05", "4", ("no",), "00123456")
    assert node.labels == {"version": "1.10", "mode": "0644", "id": "1e3", "empty": ""}
    assert spec.endpoints["web"].ports == ((80, 30080), (22, 22))


def test_referenced_files_with_bom_and_crlf_are_normalized():
    files = {"boot.sh": "\ufeff#!/bin/sh\r\ntrue\r\n", "id.pub": f"\ufeff{make_public_key('a')} me@pc\r\n"}
    spec = load_text(BASE.replace("small", "small, user_data_file: boot.sh") + "ssh: {public_key_file: id.pub}", files)
    assert spec.pools["workers"].user_data == "#!/bin/sh\ntrue\n"
    assert spec.file.ssh.public_key == f"{make_public_key('a')} me@pc"


@pytest.mark.parametrize(
    ("text", "expected_line", "expected_message"),
    [
        (CANONICAL.replace("    count", "\tcount"), 10, "indented with a tab"),
        (CANONICAL.replace("flavor: ", "flavor:\u00a0"), 4, "no-break space"),
        ("name:\u00a0lab\n" + CANONICAL, 1, "no-break space"),
        (f"```yaml\n{CANONICAL}```\n", 1, "a Markdown fence"),
        (CANONICAL.encode("cp1252"), 6, "not text in a supported encoding"),
        (CANONICAL + "    count: 3\n", 12, "'count' is repeated: it is also on line 10"),
        (CANONICAL + "    hostname: %node%\n", 12, "cannot start with '%' unless it is quoted"),
        (CANONICAL + "---\nname: b\n", 13, "a second YAML document"),
        (CANONICAL.replace("ubuntu", "{{ image }}"), 3, "a key must be plain text"),
        (CANONICAL.replace("ubuntu", "!Ref image"), 3, "the tag '!Ref'"),
        (CANONICAL.replace("ubuntu", "*image"), 3, "*image has no anchor"),
        (CANONICAL.replace("[az1]", "[az1"), 12, "on line 11"),
        (CANONICAL.replace("count: 2", "<<: two"), 10, "requires a map"),
        ("- workers\n", 1, "not a YAML map"),
    ],
)
def test_syntax_error_reports_line_and_cause(text, expected_line, expected_message):
    (diagnostic,) = get_diagnostics(text)
    assert expected_message in diagnostic.message
    assert diagnostic.location.line == expected_line


@pytest.mark.parametrize(
    "ssh",
    [
        "  public_key: |\n" + indent(PRIVATE_KEY, "    "),
        "  public_key: " + PRIVATE_KEY,
        "  public_key_file: id_ed25519",
        "  public_key_file: |\n" + indent(PRIVATE_KEY, "    "),
        "  existing_keypair: |\n" + indent(PRIVATE_KEY, "    "),
        "  more_keys:\n    ci: |\n" + indent(PRIVATE_KEY, "      "),
        f"  public_key: 'PuTTY-User-Key-File-3: ssh-ed25519 {MARKER}'",
        indent(PRIVATE_KEY, "  "),
    ],
)
def test_private_key_is_reported_without_its_content(ssh):
    (diagnostic,) = get_diagnostics(BASE + "ssh:\n" + ssh, {"id_ed25519": PRIVATE_KEY})
    assert "private key" in diagnostic.message
    assert MARKER not in str(diagnostic)


def test_private_key_in_extends_is_omitted_from_errors():
    diagnostics = get_diagnostics("extends: id_ed25519\n" + BASE, {"id_ed25519": PRIVATE_KEY})
    assert MARKER not in repr(diagnostics)
