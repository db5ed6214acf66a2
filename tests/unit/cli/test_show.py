from tests.support.edits import DROP
from tests.support.stack_files import edit_workers, write_stack_file


def test_json_has_each_node_and_the_quota_but_no_secret(oscluster, tmp_path):
    write_stack_file(
        tmp_path / "stacks/prod.yaml", edit_workers(zones=["a", "b"], user_data="MARKER", vars={"a": "MARKER"})
    )
    result = oscluster("show", "prod", "--format", "json")
    cluster = result.json()
    expected = {"pool": "workers", "role": "worker", "flavor": "small", "image": "ubuntu", "zone": "b"}
    assert expected.items() <= cluster["nodes"]["workers-1"].items()
    assert {"servers": 7, "cores": 7, "floating IPs": 3}.items() <= cluster["quota"].items()
    assert "MARKER" not in result.out


def test_text_and_diagram_have_a_line_for_each_pool_not_each_node(oscluster, tmp_path):
    path = write_stack_file(tmp_path / "prod.yaml", edit_workers(count=1000))
    text, diagram = oscluster("show", path).out, oscluster("show", path, "--format", "mermaid").out
    assert "workers-0..999" in text and "tcp 22 on every node, from 203.0.113.0/24" in text
    assert diagram.startswith("flowchart") and "1000 x small" in diagram
    assert len(text + diagram) < 1500


def test_cores_are_omitted_unless_every_flavor_has_a_size(oscluster, tmp_path):
    path = write_stack_file(tmp_path / "prod.yaml", edit_workers(flavor="big"), {"flavors": {"big": DROP}})
    assert "cores" not in oscluster("show", path, "--format", "json").json()["quota"]
    assert "has no size for big" in oscluster("show", path).out


def test_invalid_file_prints_only_diagnostics(oscluster, tmp_path):
    result = oscluster(
        "show", write_stack_file(tmp_path / "prod.yaml", edit_workers(count=-1)), "--format", "json", code=1
    )
    assert (result.out, "pools.workers.count" in result.err) == ("", True)
