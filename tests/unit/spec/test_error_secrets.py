"""Property test: a canary at any position of a stack file reaches no error message, and no review."""

import json
import string
from copy import deepcopy
from random import Random

import pytest
import yaml

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.review.compare import review_edit
from oscluster.review.render.cluster_json import serialize_cluster
from tests.support.edits import merge_edits
from tests.support.stacks import BASE, ROOT, get_diagnostics, load_text, make_spec

ADDED_KEYS = """
pools:
  workers:
    roll: {drain: drain.sh, join: join.sh, ready: ready.sh, timeout: 60}
    hostname: "w%index%"
  bastion: {user_data_file: boot.sh}
extends: base.yaml
ssh: {jump: jump.example}
magnum:
  templates:
    k8s: {image: coreos, flavor: small, server_type: vm, http_proxy: "http://proxy", labels: {kube_tag: v1}}
  clusters:
    apps: {template: k8s, labels: {team: a}, node_groups: {gpu: {count: 1, labels: {gpu: a}}}}
"""
FILES = {"base.yaml": "{}", "boot.sh": "#!/bin/sh"}
TREE = merge_edits(
    *(yaml.load(text, yaml.CBaseLoader) for text in ((ROOT / "tests/support/everything.yaml").read_text(), ADDED_KEYS))
)
MARKER = "MARKER"
# Text in place of a value. `{weak}` is a password that only its context reveals; `{token}` is a generated one.
VALUE_FORMS = [
    *('"{token}"', '"TOKEN={weak} run.sh"', '"https://{weak}@host/path"', '"{weak}\\n{padding}"', '["{token}"]'),
    *("*{weak}", "!{weak} text", "{{t:{weak}}}", "{{t={weak}}}", "{{{token}: text}}", "{{a: b,{weak}!}}"),
    *("%{weak}", '"\\q{weak}"', "&{weak} *{weak}", "{{{token}: a, {token}: b}}"),
]


def list_paths(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from list_paths(value, (*path, key))


def replace_value(path, yaml_text):
    container = tree = deepcopy(TREE)
    for key in path[:-1]:
        container = container[key]
    container[path[-1]] = MARKER
    return json.dumps(tree, indent=1).replace(f'"{MARKER}"', yaml_text)


def collect_errors(text):
    try:
        return make_plan(load_text(text, FILES)).diagnostics
    except OsclusterError as error:
        return error.diagnostics


def find_leaks(forms_per_path):
    """Return each message that has the canary, and the number of rejected files."""
    generator, leaks, rejected_count = Random(1), [], 0
    for path in list_paths(TREE):
        for form in generator.sample(VALUE_FORMS, forms_per_path):
            token = "".join(generator.choices(string.ascii_letters + string.digits, k=32))
            weak = f"hunter{generator.randrange(100)}"
            errors = collect_errors(replace_value(path, form.format(token=token, weak=weak, padding="x" * 300)))
            assert all(error.hint and error.location.file and error.location.line for error in errors)
            leaks += [(form, str(error)) for error in errors if weak in str(error) or token[:8] in str(error)]
            rejected_count += bool(errors)
    return leaks, rejected_count


def test_errors_omit_canary_at_every_position(forms_per_path=3):
    assert collect_errors(json.dumps(TREE)) == ()
    leaks, rejected_count = find_leaks(forms_per_path)
    assert leaks == []
    assert rejected_count > 100 * forms_per_path


@pytest.mark.parametrize(
    ("settings", "expected_key"),
    [
        (f"metadata: {{note: swordfish{'x' * 255}}}", "pools.extra.metadata.note"),
        ('labels: {note: "swordfish\\t"}', "pools.extra.labels.note"),
        ('roll: "TOKEN=swordfish"', "pools.extra.roll"),
        ('vars: {t:swordfish}, user_data: "%var:t%"', "pools.extra.user_data"),
        ("vars: {t: *swordfish}", "pools.extra.vars.t"),
        ("vars: {t: !swordfish }", "pools.extra.vars.t"),
        ("password: *swordfish", "pools.extra.password"),
        ('user_data_file: "#cloud-config\\nname: swordfish"', "pools.extra.user_data_file"),
    ],
)
def test_free_text_error_has_line_and_key_but_omits_value(settings, expected_key):
    (error,) = get_diagnostics(BASE + f"  extra: {{count: 1, role: other, {settings}}}")
    assert (error.location.line, error.location.key) == (5, expected_key)
    assert "swordfish" not in str(error)


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ("batch_size: three", "'three'"),
        ("root_volume: {size_gb: 20GB}", "'20GB'"),
        ("allowed_addresses: 10.0.0.300/24", "'10.0.0.300/24'"),
        ("affinity: anti-afinity", "'anti-afinity'"),
        ("flavour: small", "'flavour'"),
        ("image: *common", "*common"),
    ],
)
def test_error_includes_non_secret_value(settings, expected_text):
    (error,) = get_diagnostics(BASE + f"  extra: {{count: 1, role: other, {settings}}}")
    assert expected_text in error.message


def test_review_and_show_omit_secrets_in_free_text():
    def create_spec(secret):
        labels = {"api_key": secret, "url": f"https://{secret}@host", f"t:{secret}": "", "tier": "web"}
        roll = {"drain": f"drain {secret}"}
        workers = {"labels": labels, "metadata": {"note": secret}, "vars": {"a": secret}, "roll": roll}
        template = {"image": "coreos", "flavor": "small", "labels": labels}
        return make_spec({"pools": {"workers": workers}, "magnum": {"templates": {"k8s": template}}})

    old_spec, new_spec = create_spec("swordfish1"), create_spec("swordfish2")
    review_text = str(review_edit("lab", old_spec, new_spec))
    cluster_json = serialize_cluster(make_plan(new_spec))

    assert "labels.api_key changed" in review_text
    assert cluster_json["nodes"]["workers-0"]["labels"]["tier"] == "web"
    assert "swordfish" not in review_text + str(cluster_json)
