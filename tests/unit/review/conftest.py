import pytest

from oscluster.commands.diff.files import review_files
from tests.support.stack_files import write_stack_file


@pytest.fixture
def review_stack_edit(tmp_path):
    """Return a function that reviews `edit`, applied to the base stack file with `initial_edit`."""

    def review_edit(edit, initial_edit=None):
        old, new = (
            write_stack_file(tmp_path / "old.yaml", initial_edit or {}),
            write_stack_file(tmp_path / "prod.yaml", initial_edit or {}, edit),
        )
        return review_files(str(old), str(new))

    return review_edit
