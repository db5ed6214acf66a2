import json
import random
from contextlib import suppress

import pytest

from oscluster.convert import convert_files
from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.heat.reader import read_heat
from oscluster.convert.heat.stack import FUNCTIONS
from oscluster.errors import OsclusterError

TEMPLATE = """
parameters:
  sizes: {type: json, default: '{"db": ["s", "m"]}'}
  ha: {type: boolean, default: True}
conditions: {is_ha: {equals: [{get_param: ha}, true]}}
resources:
  value: {type: OS::Heat::Value, properties: {value: {a: stored}}}
  db: {type: OS::Nova::Server, properties: {image: i, flavor: %s}}
"""


@pytest.mark.parametrize(
    ("call", "expected_flavor"),
    [
        ("{get_param: [sizes, db, 1]}", "m"),
        ("{get_attr: [value, value, a]}", "stored"),
        ("{if: [is_ha, big, small]}", "big"),
        ("{if: [{and: [is_ha, {contains: [x, [y]]}]}, big, small]}", "small"),
        ("{if: [{or: [false, is_ha]}, big, small]}", "big"),
        ("{str_replace: {template: $a.$ab, params: {$a: $ab, $ab: two}}}", "$ab.two"),
        ("{str_split: [',', 'a,b', 1]}", "b"),
        ("{list_join: [., {list_concat: [[a], null, [b]]}, [c]]}", "a.b.c"),
        ("{list_join: [., {repeat: {for_each: {X: [a, b], Y: ['1']}, template: XY}}]}", "a1.b1"),
        ("{str_replace: {template: K, params: {map_merge: [{K: a}, {K: b}]}}}", "b"),
        ("{str_replace: {template: b, params: {map_merge: {repeat: {for_each: {K: [b]}, template: {K: x}}}}}}", "x"),
        ("{yaql: {expression: $.data}}", "CHANGE-ME"),
        ("{get_param: [sizes, db, 9]}", "CHANGE-ME"),
    ],
)
def test_function_call_returns_heat_result_or_placeholder(convert_sources, call, expected_flavor):
    assert convert_sources("heat", TEMPLATE % call).spec.pools["db"].flavor == expected_flavor


def generate_value(rng, depth):
    scalars = ["sizes", "db", "ha", "is_ha", "value", "0", "1", "-1", "", ",", "%index%", "²", True, None]
    selector = rng.random() if depth else 0
    if selector < 0.3:
        return rng.choice(scalars)
    if selector < 0.55:
        return [generate_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    keys = rng.choice(
        [["template", "params"], ["template", "for_each"], ["db"], *[[name] for name in sorted(FUNCTIONS)]]
    )
    return {key: generate_value(rng, depth - 1) for key in keys}


def test_random_function_calls_return_pool_or_raise_diagnostic(write_file):
    rng, pool_count = random.Random(7), 0
    for _ in range(1000):
        call = {rng.choice(sorted(FUNCTIONS)): generate_value(rng, 4)}
        with suppress(OsclusterError):
            pool_count += len(read_heat([write_file("t.yaml", TEMPLATE % json.dumps(call))], NoteCollector())["pools"])
    assert pool_count > 800


def render_exponential_template(function):
    lines = [f"  v{n}: {{type: OS::Heat::Value, properties: {{value: {function}}}}}" for n in range(1, 40)]
    text = "\n".join(line.replace("@", f"{{get_attr: [v{n}, value]}}") for n, line in enumerate(lines))
    base_value = "  v0: {type: OS::Heat::Value, properties: {value: xx}}"
    return f"{TEMPLATE % '{get_attr: [v39, value]}'}{base_value}\n{text}"


def render_group(count, member):
    return f"{{type: OS::Heat::ResourceGroup, properties: {{count: {count}, resource_def: {member}}}}}"


@pytest.mark.parametrize(
    ("template", "expected_message"),
    [
        pytest.param(render_exponential_template("[@, @]"), "steps", id="lists"),
        pytest.param(render_exponential_template("{list_join: [@, [@, @]]}"), "steps", id="joins"),
        pytest.param(
            render_exponential_template("{str_replace: {template: @, params: {x: @}}}"), "steps", id="replacements"
        ),
        pytest.param(f"resources: {{a: {render_group(20001, '{type: OS::Nova::Server}')}}}", "20,000", id="count"),
        pytest.param(
            f"resources: {{a: {render_group(9999, render_group(9999, '{type: OS::Nova::Server}'))}}}",
            "20,000",
            id="groups",
        ),
        pytest.param(
            f"resources: {{a: {render_group(9999, render_group(50, '{type: x, name: n%index%}'))}}}",
            "steps",
            id="indexes",
        ),
        pytest.param("resources: {a: {type: t.yaml}}", "more than 10 levels deep", id="includes itself"),
        pytest.param("conditions: {c: {not: c}}\nresources: {a: {condition: c}}", "circular reference", id="cycle"),
    ],
)
def test_template_exceeding_expansion_limit_is_rejected(write_file, template, expected_message):
    with pytest.raises(OsclusterError, match=expected_message):
        convert_files("heat", [write_file("t.yaml", template)])


def test_large_group_of_identical_servers_stays_within_step_limit(write_file):
    metadata = ", ".join(f"k{n}: v" for n in range(100))
    member = f"{{type: OS::Nova::Server, properties: {{metadata: {{{metadata}}}}}}}"
    stack = read_heat([write_file("t.yaml", f"resources: {{workers: {render_group(20000, member)}}}")], NoteCollector())
    assert stack["pools"]["workers"]["count"] == 20000
