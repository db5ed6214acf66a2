"""Evaluate the Jinja subset of Ansible's variable files: variables and `default`. Report the rest with its line."""

import re
from typing import Any, NamedTuple

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_map import SourceMap, Unresolved, get_nested_value
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation
from oscluster.redaction import is_secret_name

TAG_PATTERN = re.compile(r"\{\{.{0,2000}?\}\}|\{%.{0,2000}?%\}|\{#.{0,2000}?#\}", re.DOTALL)
PLACEHOLDER_PATTERN = re.compile(r"__jinja_(\d{1,9})__")
LITERAL_REGEX = r"""'[^']*'|"[^"]*"|[\d.]+|[Tt]rue|[Ff]alse"""
VARIABLE_REGEX = r"""[A-Za-z_]\w*(?:\.\w+|\[['"]?[\w-]+['"]?\])*"""
EXPRESSION_PATTERN = re.compile(
    rf"(?P<operand>{LITERAL_REGEX}|{VARIABLE_REGEX})"
    rf"(?:\s*\|\s*(?:default|d)\(\s*(?P<default>{LITERAL_REGEX}|{VARIABLE_REGEX}|\[\]|\{{\}})\s*\))?"
    r"(?:\s*\|\s*(?:int|bool|string|list))?"
)
STATEMENT_EFFECTS = {"if": ": every branch is read", "for": ": its body is read once"}
MAX_VALUE_COUNT = 50_000
CHARACTERS_PER_VALUE = 50


class _Tag(NamedTuple):
    text: str
    location: SourceLocation


class JinjaEvaluator:
    """Replaces tags with placeholders so that a file parses as YAML, and evaluates only those that are read."""

    def __init__(self, notes: NoteCollector) -> None:
        self.variables = SourceMap(notes, SourceLocation())
        self._notes = notes
        self._tags: list[_Tag] = []
        self._value_count = 0

    def mask_tags(self, text: str, file_name: str) -> str:
        """Return `text` with a placeholder for each expression, and without statements. Line numbers are preserved."""
        line, offset = 1, 0

        def replace_tag(match: re.Match[str]) -> str:
            nonlocal line, offset
            line, offset = line + text.count("\n", offset, match.start()), match.start()
            tag = _Tag(match[0], SourceLocation(file_name, line))
            newlines = "\n" * tag.text.count("\n")
            line_prefix = text[text.rfind("\n", max(0, offset - 200), offset) + 1 : offset]
            if tag.text.startswith("{#") or (tag.text.startswith("{%") and not line_prefix.strip()):
                if statement := re.match(r"\{%[-+]?\s*(if|for|include|set)\b", tag.text):
                    effect = STATEMENT_EFFECTS.get(statement[1], "")
                    self._notes.add_omission(f"Jinja's `{statement[1]}` is not evaluated{effect}", tag.location)
                return newlines
            self._tags.append(tag)
            return f"__jinja_{len(self._tags) - 1}__{newlines}"

        # An unclosed tag in a YAML comment must not match the following lines.
        text = re.sub(r"(?m)^([ \t]*#).*\{[{%#].*$", r"\1", text)
        return TAG_PATTERN.sub(replace_tag, text)

    def resolve_value(self, value: Any, location: SourceLocation, active_variables: tuple[str, ...] = ()) -> Any:
        """Return `value` with its placeholders evaluated. A reference to one of `active_variables` is a cycle."""
        self._value_count += 1 + (len(value) // CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
        if self._value_count > MAX_VALUE_COUNT:
            message = f"the variables expand to more than {MAX_VALUE_COUNT:,} values"
            raise OsclusterError(Diagnostic(message, "Replace the variable references with literal values.", location))
        if isinstance(value, list):
            return [self.resolve_value(item, location, active_variables) for item in value]
        if isinstance(value, SourceMap):
            return self._resolve_map(value, active_variables)
        if isinstance(value, str) and PLACEHOLDER_PATTERN.search(value):
            return self._resolve_string(value, active_variables)
        return value

    def _resolve_map(self, source: SourceMap, active_variables: tuple[str, ...]) -> SourceMap:
        result = SourceMap(self._notes, source.location)
        for key, value in source.items():
            location = source.get_location(key)
            if PLACEHOLDER_PATTERN.search(key):
                self._notes.add_omission("a key that contains Jinja", SourceLocation(location.file, location.line))
            else:
                result.set_entry(key, self.resolve_value(value, location, active_variables), location)
        return result

    def _resolve_string(self, text: str, active_variables: tuple[str, ...]) -> Any:
        parts = PLACEHOLDER_PATTERN.split(text.strip())  # Literal text alternates with tag indexes.
        values = [
            self._evaluate_tag(int(part), active_variables) if index % 2 else part for index, part in enumerate(parts)
        ]
        if len(values) == 3 and not parts[0] and not parts[2]:
            return values[1]
        if all(isinstance(value, str) for value in values):
            return "".join(values)
        type_error = Unresolved("a Jinja expression inside a string does not evaluate to a string")
        return next((value for value in values if isinstance(value, Unresolved)), type_error)

    def _evaluate_tag(self, tag_index: int, active_variables: tuple[str, ...]) -> Any:
        text, location = self._tags[tag_index] if tag_index < len(self._tags) else _Tag("", SourceLocation())
        subject = f"the Jinja on line {location.line}"
        if not (text.startswith("{{") and (expression := EXPRESSION_PATTERN.fullmatch(text[2:-2].strip("-+ \t\r\n")))):
            return Unresolved(f"{subject} cannot be resolved: only variables and `default` are supported")
        operand, default = expression["operand"], expression["default"]
        for term in filter(None, (operand, default)):
            name, *path = re.findall(r"[\w-]+", term) or [""]
            if term in ("omit", "[]", "{}"):
                return None
            if re.fullmatch(LITERAL_REGEX, term):
                return term.strip("'\"")
            if any(map(is_secret_name, (name, *path))):
                return Unresolved(f"{subject} reads a secret")
            if name in self.variables and name not in active_variables:
                value = self.resolve_value(self.variables[name], location, (*active_variables, name))
                if not isinstance(value := get_nested_value(value, path), Unresolved) or not default:
                    return value
            if term == operand and default:
                self._notes.add_assumption(f"the default value, because no file defines `{term}`", location)
        return Unresolved(f"{subject} cannot be resolved: no file defines `{operand}`")
