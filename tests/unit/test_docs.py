"""The manual's stack files are valid, its links resolve, and its reference and error texts are current."""

import ast
import re
from functools import cache
from pathlib import Path
from shutil import copytree
from textwrap import dedent

import pytest

from oscluster.plan import make_plan
from oscluster.spec import load_spec
from oscluster.spec.parsing.document import parse_document
from tests.support.stacks import BASE, ROOT, assert_accepted, make_public_key
from tools import reference

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# A fence with attributes, such as `yaml title=clouds.yaml`, is not a complete stack file.
STACK_FILE_BLOCK = re.compile(r"(?ms)^( *)```ya?ml\n(.*?)^\1```")
CODE_BLOCK = re.compile(r"(?ms)^ *```.*?^ *```")


def iterate_stack_file_blocks():
    for page in PAGES:
        for match in STACK_FILE_BLOCK.finditer(text := page.read_text()):
            line_number = text.count("\n", 0, match.start()) + 1
            yield pytest.param(dedent(match[2]), id=f"{page.relative_to(ROOT)}:{line_number}")


def read_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", CODE_BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def read_links(page):
    """Return the target path and the anchor of each relative link in `page`."""
    links = re.findall(r"\]\((?!\w+:)([^)\s#]*)#?([^)\s]*)\)", CODE_BLOCK.sub("", page.read_text()))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def read_quoted_errors():
    """Return the error texts in troubleshooting.md, except those of other programs in its last section."""
    text, _ = (ROOT / "docs/troubleshooting.md").read_text().split("## Errors from Pulumi")
    return re.findall(r'"(.+?)"', text)


@cache
def read_source_strings():
    """Return the package's string literals, except docstrings, with `...` for each field of an f-string."""
    strings = []
    for path in ROOT.glob("oscluster/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                strings.append("".join(part.value if isinstance(part, ast.Constant) else "..." for part in node.values))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                strings.append(node.value)
    return strings


@pytest.mark.parametrize("block", list(iterate_stack_file_blocks()))
def test_yaml_block_is_valid_stack_file(block, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    keys, _ = parse_document(block.encode(), "the block")
    files = {"base.yaml": BASE, "lab.yaml": block if "extends" in keys else f"extends: base.yaml\n{block}"}
    for key, path in re.findall(r"(user_data_file|public_key_file): (?:~/)?(\.?\w[\w./-]*)", block):
        files[path] = make_public_key("a") if key == "public_key_file" else "#cloud-config"
    if "join" in keys:
        files[str(Path(keys["join"]).with_suffix(".yaml"))] = BASE
    copytree(ROOT / "stacks", tmp_path, dirs_exist_ok=True)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert_accepted(make_plan(load_spec(tmp_path / "lab.yaml")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken_links = [
        (target, anchor)
        for target, anchor in read_links(page)
        if not target.exists() or (anchor and anchor not in read_anchors(target))
    ]
    assert broken_links == []


def test_readme_links_every_page():
    linked_pages = {
        target for index in ("README.md", "docs/convert/README.md") for target, _ in read_links(ROOT / index)
    }
    assert {page.resolve() for page in PAGES} - linked_pages == {(ROOT / "README.md").resolve()}


@pytest.mark.parametrize("error_text", read_quoted_errors())
def test_troubleshooting_error_text_occurs_in_source(error_text):
    assert any(error_text in string for string in read_source_strings())


def test_reference_is_current():
    assert reference.PAGE_PATH.read_text(encoding="utf-8") == reference.render_page(), "Run: python -m tools.reference"
