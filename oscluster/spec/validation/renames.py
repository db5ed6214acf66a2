"""Validate `renamed_from`."""

from oscluster.spec.stack import Spec
from oscluster.spec.validation.collector import DiagnosticCollector


def check_renames(spec: Spec, collector: DiagnosticCollector) -> None:
    new_names: dict[str, str] = {}
    for name, pool in spec.file.pools.items():
        if not (old_name := pool.renamed_from):
            continue
        path = ("pools", name, "renamed_from")
        if old_name in spec.file.pools:
            hint = "Delete this key." if old_name == name else f"Delete the lines of {old_name}, or this key."
            collector.add_error(path, f"`renamed_from` is {old_name}, but the file still has that pool", hint)
        elif (other_name := new_names.setdefault(old_name, name)) != name:
            message = f"{other_name} and {name} are both renamed from {old_name}"
            collector.add_error(path, message, "Keep `renamed_from` in one pool.")
