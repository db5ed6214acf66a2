import pytest
import yaml
from jsonschema import Draft7Validator

from oscluster.spec import load_spec
from oscluster.spec.models.schema import build_json_schema
from tests.support.stacks import ROOT

COERCED_VALUES_YAML = """
extends: []
protect: "yes"
tags: 2027
router:
networks:
  main: {cidr: 10.0.0.0/24, dns: 9.9.9.9, allocation_pools: 10.0.0.10-10.0.0.99, mtu: "1400"}
defaults: &shared {image: 24.04, flavor: 4, zones: no, affinity: null, labels: {version: 1.10, gpu: true, bare: }}
pools:
  workers:
    <<: *shared
    count: "3"
    floating_ip: yes
    ingress: {ports: [80, 30000-32767], protocol: 6, allow_from: 10.1.0.0/16}
nodes:
  workers-1: {replace: 12345678}
  workers-2:
"""


@pytest.fixture(scope="module")
def list_errors():
    validator = Draft7Validator(build_json_schema())
    return lambda text: [error.message for error in validator.iter_errors(yaml.safe_load(text))]


def test_schema_command_prints_valid_schema_with_descriptions(oscluster):
    schema = oscluster("schema").json()
    Draft7Validator.check_schema(schema)
    assert schema["definitions"]["Pool"]["properties"]["count"]["description"].startswith("The number of nodes")


@pytest.mark.parametrize("path", sorted(ROOT.glob("stacks/**/*.yaml")), ids=lambda path: path.stem)
def test_shipped_stack_file_matches_schema(list_errors, path):
    assert list_errors(path.read_text()) == []


def test_schema_accepts_values_that_loader_coerces(list_errors, tmp_path):
    (tmp_path / "a.yaml").write_text(COERCED_VALUES_YAML)
    assert len(load_spec(tmp_path / "a.yaml").nodes) == 3
    assert list_errors(COERCED_VALUES_YAML) == []


@pytest.mark.parametrize(
    "pool", ["{flavour: a}", "{count: many}", "{count: -1}", "{role: boss}", "{image: [a]}", "{config_drive: maybe}"]
)
def test_schema_rejects_invalid_pool(list_errors, pool):
    assert list_errors(f"pools: {{workers: {pool}}}")
