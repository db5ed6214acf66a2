import pytest

from oscluster.errors import OsclusterError

SOURCES = {
    "heat": "resources:\n  db:\n    type: OS::Nova::Server\n    properties:\n      flavor: old\n      flavor: new\n",
    "tripleo": "parameter_defaults:\n  OvercloudComputeFlavor: old\n  OvercloudComputeFlavor: new\n",
    "osa": "magnum_cluster_templates:\n- flavor_id: old\n  flavor_id: new\n",
    "kubespray": '# nodes\nnumber_of_k8s_nodes = 1\nflavor_k8s_node = "old"\nflavor_k8s_node = "new"\n',
}


@pytest.mark.parametrize("source_format", SOURCES)
def test_duplicate_key_uses_last_value_and_is_reported(convert_sources, source_format):
    result = convert_sources(source_format, SOURCES[source_format])
    assert "flavor: new" in result.text
    assert "the last duplicate key applies" in result.notes


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
@pytest.mark.parametrize("source_format", SOURCES)
def test_output_is_independent_of_encoding_and_line_endings(convert_sources, source_format, encoding, newline):
    text = SOURCES[source_format]
    data = text.replace("\n", newline).encode(encoding)
    assert convert_sources(source_format, data).text == convert_sources(source_format, text).text


@pytest.mark.parametrize("source_format", SOURCES)
def test_unsupported_encoding_error_suggests_utf8(convert_sources, source_format):
    with pytest.raises(OsclusterError, match=r"(?s)1\.src.*Save it as UTF-8"):
        convert_sources(source_format, f"# é\n{SOURCES[source_format]}".encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a:\n\tb: 1", "indented with a tab"),
        ("a:\u00a01\nb: 2", "1.src:1: this line has a no-break space"),
        ("a: " + "[" * 99, "nested more than"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), "aliases"),
    ],
    ids=["tab", "no-break space", "nesting", "aliases"],
)
def test_invalid_yaml_error_states_cause(convert_sources, text, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        convert_sources("heat", text)
