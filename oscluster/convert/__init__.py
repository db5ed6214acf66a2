"""Convert another tool's cluster definition to a stack file. Each reader returns a `StackConfig` for one writer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.stack_config import StackConfig
from oscluster.convert.defaults import extract_defaults, mark_missing_values
from oscluster.convert.heat.reader import read_heat
from oscluster.convert.kubespray.reader import read_kubespray
from oscluster.convert.osa.reader import read_osa
from oscluster.convert.overrides import apply_override
from oscluster.convert.resolvers import mark_missing_resolvers
from oscluster.convert.tripleo.reader import read_tripleo
from oscluster.convert.validation import remove_invalid_optional_values
from oscluster.convert.writer import render_stack_file
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

type SourceFormat = Literal["heat", "tripleo", "osa", "kubespray"]


@dataclass(frozen=True)
class _Reader:
    read_stack: Callable[[list[Path], NoteCollector], StackConfig]
    tool_name: str
    required_content: str


_READERS: dict[SourceFormat, _Reader] = {
    "heat": _Reader(read_heat, "Heat", "an OS::Nova::Server or an OS::Neutron::Net"),
    "tripleo": _Reader(read_tripleo, "TripleO", "a role with nodes"),
    "osa": _Reader(read_osa, "OpenStack-Ansible", "a Magnum template or cluster"),
    "kubespray": _Reader(read_kubespray, "Kubespray", "a `number_of_*` above 0, `k8s_masters` or `k8s_nodes`"),
}


@dataclass(frozen=True, kw_only=True)
class ConversionResult:
    text: str
    """The stack file."""
    notes: list[Diagnostic]
    """The values that were omitted or assumed, or are missing."""
    errors: list[Diagnostic]
    """The errors that `oscluster validate` reports for `text`."""


def convert_files(
    source_format: SourceFormat, paths: Sequence[Path], overrides: Sequence[str] = ()
) -> ConversionResult:
    """Convert the files at `paths` to a stack file, and apply each `KEY=VALUE` in `overrides` to it."""
    reader, notes = _READERS[source_format], NoteCollector()
    location = SourceLocation(str(paths[0]))
    try:
        stack = reader.read_stack(list(dict.fromkeys(paths)), notes)
    except RecursionError:
        hint = "Check for a resource, condition or variable that references itself."
        raise OsclusterError(
            Diagnostic("the source has a circular reference or is nested too deeply", hint, location)
        ) from None
    if not (stack.get("pools") or stack.get("magnum") or (source_format == "heat" and stack.get("networks"))):
        hint = "\n".join([f"Pass the files that define {reader.required_content}.", *map(str, notes.list_omissions())])
        raise OsclusterError(Diagnostic("the source defines no cluster", hint, location))
    document = extract_defaults(stack)
    overridden_keys = [apply_override(document, override, notes) for override in overrides]
    mark_missing_values(document, notes)
    mark_missing_resolvers(stack, document, notes)
    errors = remove_invalid_optional_values(document, overridden_keys, notes)
    return ConversionResult(text=render_stack_file(document, reader.tool_name), notes=notes.list_notes(), errors=errors)
