"""Read Terraform variable files from python-hcl2's syntax tree, which preserves lines, duplicate keys and literals."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import hcl2
lazy from lark import Tree, UnexpectedInput

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_files import read_text
from oscluster.convert.common.source_map import SourceMap, Unresolved
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

MAX_CHARACTERS = 200_000  # The parser is slow.


def read_tfvars(path: Path, notes: NoteCollector) -> SourceMap:
    try:
        parse_hcl = hcl2.parses_to_tree  # Triggers the lazy import.
    except ImportError:
        hint = "Install it with: pip install 'oscluster[convert]'"
        raise OsclusterError(
            Diagnostic("reading Kubespray files requires python-hcl2, from the extra `convert`", hint)
        ) from None
    text = read_text(path) + "\n"
    if len(text) > MAX_CHARACTERS:
        message = f"the file has more than {MAX_CHARACTERS:,} characters"
        raise OsclusterError(Diagnostic(message, "Split it into several files.", SourceLocation(str(path))))
    try:
        body = parse_hcl(text).children[0]
    except UnexpectedInput as error:
        hint = 'Write `name = "value"`, with straight double quotes, and close each bracket.'
        location = SourceLocation(str(path), max(error.line, 0))
        raise OsclusterError(Diagnostic(f"invalid HCL at column {error.column}", hint, location)) from None
    return _TreeReader(text=text, file_name=str(path), notes=notes).read_map(body)


@dataclass(frozen=True, kw_only=True)
class _TreeReader:
    text: str
    file_name: str
    notes: NoteCollector

    def read_map(self, tree: Tree[Any]) -> SourceMap:
        source_map = SourceMap(self.notes, SourceLocation(self.file_name, getattr(tree.meta, "line", 0)))
        for entry in _list_subtrees(tree):
            key_tree, *_, value_tree = _list_subtrees(entry)
            key = self._get_source_text(key_tree).strip('"')
            location = SourceLocation(self.file_name, entry.meta.line, key)
            if entry.data == "block":
                self.notes.add_omission("a block: only `name = value` attributes are read", location)
            else:
                source_map.add_parsed_entry(key, self._read_value(value_tree), location)
        return source_map

    def _read_value(self, tree: Tree[Any]) -> object:
        if tree.data == "expr_term":
            return self._read_value(_list_subtrees(tree)[0])
        if tree.data == "object":
            return self.read_map(tree)
        if tree.data == "tuple":
            return [self._read_value(item) for item in _list_subtrees(tree)]
        raw_value = self._get_source_text(tree)
        if re.fullmatch(r'"<[^"]*>"', raw_value):
            return Unresolved("the value is a placeholder from the sample file")
        if re.fullmatch(r'"([^"\\]|\\["\\nt])*"', raw_value) and "${" not in raw_value:
            return json.loads(raw_value, strict=False)
        if re.fullmatch(r"-?[0-9.]+|true|false|null", raw_value):
            return None if raw_value == "null" else raw_value
        return Unresolved("HCL expressions are not evaluated")

    def _get_source_text(self, tree: Tree[Any]) -> str:
        return self.text[tree.meta.start_pos : tree.meta.end_pos].strip()


def _list_subtrees(tree: Tree[Any]) -> list[Tree[Any]]:
    return [child for child in tree.children if isinstance(child, Tree) and child.data != "new_line_or_comment"]
