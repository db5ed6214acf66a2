"""Run a read-only command on several stacks, so that the failure of one does not hide the results of the others."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from oscluster.errors import Diagnostic, OsclusterError


def collect_by_stack[T](
    stacks: Sequence[str], fetch_result: Callable[[str], tuple[str, T]]
) -> tuple[dict[str, T], list[Diagnostic]]:
    """Return the results by stack name, and the errors. `fetch_result` maps a name or path to that name and result."""
    results, diagnostics = {}, []
    for name_or_path in stacks:
        try:
            name, result = fetch_result(name_or_path)
            results[name] = result
        except OsclusterError as error:
            prefix = f"{name_or_path}: " if len(stacks) > 1 else ""
            diagnostics += [replace(entry, message=prefix + entry.message) for entry in error.diagnostics]
    return results, diagnostics
