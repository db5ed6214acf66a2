"""Render and validate the stack file that describes the cloud."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from oscluster.convert.document import Document
from oscluster.convert.writer import render_yaml
from oscluster.errors import OsclusterError
from oscluster.spec import Spec, load_spec
from oscluster.spec.models.values import Model


def is_valid(model: type[Model], entry: Document) -> bool:
    """Return whether a stack file accepts `entry`. The cloud accepts more values than it does."""
    try:
        model.model_validate(_format_integers(entry))
    except ValueError:
        return False
    return True


def _format_integers(value: object) -> object:
    """Return `value` with its integers as text, which is how the models receive the scalars of a stack file."""
    if isinstance(value, dict):
        return {key: _format_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_format_integers, value))
    return str(value) if type(value) is int else value


def render_stack_file(document: Document, source_description: str) -> str:
    return f"# Adopted from {source_description}.\n{render_yaml(document)}"


@contextmanager
def load_text(text: str, path: Path, cluster_name: str) -> Iterator[Spec]:
    """Load `text` without writing it to `path`. Errors in the block name `path`, not the temporary copy."""
    with TemporaryDirectory() as directory:
        copy = Path(directory, path.name)
        copy.write_text(text, encoding="utf-8")
        try:
            yield load_spec(copy, cluster_name)
        except OsclusterError as error:
            raise OsclusterError(
                *(
                    replace(each, location=replace(each.location, file=f"{path} (as `--dry-run` prints it)"))
                    if each.location.file == str(copy)
                    else each
                    for each in error.diagnostics
                )
            ) from None
