"""Seeded fuzz tests: every input gives a result or an `OsclusterError`, never a traceback."""

import json
import re
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from random import Random

import pytest
import yaml

from oscluster.errors import OsclusterError
from oscluster.plan import make_plan
from oscluster.spec.models.values import parse_port_mapping, parse_port_range
from oscluster.spec.parsing.placeholders import fill_placeholders, get_filled_length
from tests.support.stacks import ROOT, load_text

FULL_STACK_FILE = (ROOT / "tests/support/everything.yaml").read_text()
EDGE_CASE_VALUES = [
    None,
    "",
    "0",
    "-1",
    "1",
    "absent",
    "none",
    "true",
    "false",
    "x",
    "é\0{a}",
    "%index%",
    "9" * 30,
    [],
    {},
]
EDGE_CASE_VALUES += [
    ["x"],
    [[]],
    [{}],
    {"x": "y"},
    {"state": "absent"},
    "10.10.0.0/30",
    "::/0",
    "10.10.0.1",
    "255.255.255.255",
]


def generate_text(random, fragments):
    return "".join(random.choices(fragments, k=random.randrange(8)))


def test_placeholder_substitution_is_not_recursive_and_keeps_other_percent_signs():
    random, values = Random(1), {"index": "%node%", "node": "\\1", "var:a": "100%"}
    for _ in range(2000):
        text = generate_text(
            random, ["%", "%", "index", "node", "var:", "a", " ", "%index%", "%var:a%", "\n", "%%", "é"]
        )
        pattern = r"%(index|node|var:[\w.-]+)%"
        expected = re.sub(pattern, lambda match: values.get(match[1], match[0]), text)
        assert fill_placeholders(text, values) == expected
        assert get_filled_length(text, values) == len(expected)


@pytest.mark.parametrize("parse", [parse_port_range, parse_port_mapping])
def test_port_parser_returns_valid_ports_or_raises_with_hint(parse):
    random, outcomes = Random(2), Counter()
    for _ in range(3000):
        text = generate_text(
            random, ["0", "1", "80", "65535", "65536", "-", ":", " ", "\u0663", "\u00b2", "\n", "+", "_"]
        )
        try:
            outcomes[all(1 <= port <= 65535 for port in parse(text))] += 1
        except ValueError as error:
            outcomes["rejected" if "\nWrite " in str(error) else text] += 1
    assert outcomes.keys() == {True, "rejected"}


def iter_entries(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from iter_entries(value)


def mutate_tree(tree, random):
    tree = deepcopy(tree)
    for _ in range(random.choice([1, 1, 2, 4])):
        (container, key), (other, other_key) = random.sample(list(iter_entries(tree)), 2)
        match random.randrange(5):
            case 0:
                del container[key]
            case 1:
                container[key] = deepcopy(other[other_key])
            case 2 if isinstance(container, dict):
                container[str(other_key)] = deepcopy(other[other_key])
            case _:
                container[key] = deepcopy(random.choice(EDGE_CASE_VALUES))
    return tree


def test_mutated_tree_gives_plan_or_located_diagnostics(iteration_count=100):
    random, outcomes = Random(3), Counter()
    tree, record = yaml.load(FULL_STACK_FILE, yaml.CBaseLoader), make_plan(load_text(FULL_STACK_FILE)).next_record
    for _ in range(iteration_count):
        try:
            spec = load_text(json.dumps(mutate_tree(tree, random)))
            diagnostics = make_plan(spec).diagnostics + make_plan(spec, record).diagnostics
            outcomes["planned"] += 1
        except OsclusterError as error:
            diagnostics = error.diagnostics
            outcomes["rejected"] += 1
        assert all(diagnostic.hint and diagnostic.location.line for diagnostic in diagnostics), diagnostics
    assert min(outcomes["planned"], outcomes["rejected"]) > iteration_count // 10


def test_corrupted_bytes_give_spec_or_oscluster_error(iteration_count=80):
    random, accepted_count = Random(4), 0
    for _ in range(iteration_count):
        data = bytearray(FULL_STACK_FILE.encode())
        offset = random.randrange(len(data))
        data[offset : offset + random.randrange(3)] = bytes(
            random.choices(b"\0\t\n\r\xff\xc2&*!|>'\"%@`{}[]:,-?# <", k=2)
        )
        with suppress(OsclusterError):
            accepted_count += bool(load_text(bytes(data)).nodes)
    assert 0 < accepted_count < iteration_count
