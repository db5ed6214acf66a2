"""Each size limit rejects a file before the expensive work, so every case needs little memory and CPU time."""

import subprocess
import sys

import pytest

from tests.support.stacks import BASE, ROOT, get_diagnostics, load_text

# Without its limit, each case takes gigabytes or minutes; the resource limits turn that into a failure.
LIMITED_LOAD_SCRIPT = """
import resource, sys
from pathlib import Path
from oscluster.errors import OsclusterError
from oscluster.spec import load_spec

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
for path in sys.argv[1:]:
    try:
        load_spec(Path(path))
        print("accepted", flush=True)
    except OsclusterError as error:
        print(error.diagnostics[0].message, flush=True)
"""


def generate_map(pattern, count):
    return "{" + ", ".join(pattern.replace("#", str(number)) for number in range(count)) + "}"


def generate_alias_chain(levels, wrap):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {wrap(f'*a{n}')}\n" for n in range(levels))


def make_stack_file(settings):
    return BASE.replace("workers: {count: 3", f"workers: {{{settings}")


SOURCES = ", ".join(f"10.{n // 256}.{n % 256}.1" for n in range(1000))
# The file's content, and a fragment of the expected error.
CASES = {
    "nodes": (make_stack_file("count: 19998"), "limit of 20,000 nodes"),
    "very large count": (make_stack_file(f"count: {'9' * 4000}"), "limit of 20,000 nodes"),
    "size": ("#" * (4 * 2**20 + 1), "larger than 4 MiB"),
    "nesting": ("a: " + "[" * 33 + "x" + "]" * 33, "nested more than 32 deep"),
    "nesting by aliases": (
        generate_alias_chain(100, lambda alias: "[" * 30 + alias + "]" * 30),
        "nested more than 32 deep",
    ),
    "alias expansion": (
        generate_alias_chain(12, lambda alias: f"[{', '.join([alias] * 9)}]"),
        "more than 250,000 values",
    ),
    "extends cycle": ("extends: case.yaml", "extends itself"),
    "extends file count": (f"extends: [{'../empty.yaml, ' * 40}]", "more than 32 files"),
    "long key": (f"? {'k' * 10**6}\n: {generate_map('a#: 1', 1000)}", "unknown key"),
    "inherited values": (
        f"defaults: {{labels: {generate_map('a#: 1', 2000)}}}\npools: {generate_map('p#: {}', 2000)}",
        "inherit more than 1,000,000 values",
    ),
    "long values": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 25}]", "more than 250,000 values"),
    "repeated file reference": (
        BASE + f"protect: 2\nnodes: {generate_map('workers-#: {user_data_file: ../large.txt}', 200)}",
        "neither true nor false",
    ),
    "entries": (BASE + f"nodes: {generate_map('n#', 40_001)}", "limit of 40,000"),
    "networks": (
        BASE + f"networks: {generate_map('n#: {existing: x}', 101)}",
        "101 entries, which exceeds the limit of 100",
    ),
    "rules": (make_stack_file(f"count: 1, ingress: {{ports: [1, 2, 3], allow_from: [{SOURCES}]}}"), "limit of 2,000"),
    "unknown keys": (generate_map("k#: 1", 500), "more than 100 errors"),
    "invalid node names": (BASE + f"nodes: {generate_map('n-#: {}', 500)}", "more than 100 errors"),
}


@pytest.fixture(scope="module")
def messages_by_case(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    (directory / "empty.yaml").touch()
    (directory / "large.txt").write_text("x" * 4 * 2**20)
    paths = [directory / name / "case.yaml" for name in CASES]
    for path, (text, _) in zip(paths, CASES.values(), strict=True):
        path.parent.mkdir()
        path.write_text(text)
    result = subprocess.run(
        [sys.executable, "-c", LIMITED_LOAD_SCRIPT, *paths], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return dict(zip(CASES, result.stdout.splitlines(), strict=True))


def test_oversized_file_is_rejected_within_memory_limit(messages_by_case):
    assert {name: message for name, message in messages_by_case.items() if CASES[name][1] not in message} == {}


@pytest.mark.parametrize(
    ("prefix", "limit"),
    [
        ("nodes: {", "40,000"),
        ("pools: {", "2,000"),
        ("networks: {", "100"),
        ("endpoints: {", "100"),
        ("endpoints: {api: {ports: [", "100"),
        ("defaults: {volumes: {", "100"),
        ("defaults: {scheduler_hints: {", "100"),
        ("defaults: {ingress: [", "2,000"),
        ("defaults: {ingress: [{ports: [", "2,000"),
        ("defaults: {ingress: {allow_from: [", "2,000"),
        ("extends: [", "32"),
    ],
)
def test_oversized_section_is_rejected_before_it_is_fully_parsed(prefix, limit):
    (diagnostic,) = get_diagnostics(prefix + "a,\n" * 40_002)
    assert diagnostic.message.endswith(f"which exceeds the limit of {limit}")
    assert diagnostic.location.line == 1


@pytest.mark.parametrize(("levels", "expected_message"), [(31, "unknown key"), (32, "nested more than 32 deep")])
def test_maximum_nesting_depth_is_32(levels, expected_message):
    assert expected_message in get_diagnostics("a: " + "[" * levels + "x" + "]" * levels)[0].message


@pytest.mark.parametrize(
    ("last_list_length", "expected_message"), [(997, "unknown key"), (998, "more than 250,000 values")]
)
def test_maximum_value_count_is_250_000(last_list_length, expected_message):
    assert (
        expected_message
        in get_diagnostics(f"a: &a [{'x, ' * 999}]\nb: [{'*a, ' * 248}]\nc: [{'x, ' * last_list_length}]")[0].message
    )


def test_stack_at_node_limit_is_accepted():
    assert len(load_text(make_stack_file("count: 19997") + "networks: {main: {cidr: 10.0.0.0/16}}").nodes) == 20_000


def test_absent_pool_is_excluded_from_node_limit():
    assert len(load_text(make_stack_file("count: 30000, state: absent")).nodes) == 3
