"""Limit the work of expanding a template: a few nested functions or groups can grow exponentially."""

from collections.abc import Iterator

from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

MAX_STEPS = 1_000_000
CHARACTERS_PER_STEP = 50


class StepBudget:
    def __init__(self) -> None:
        self._step_count = 0

    def consume_steps(self, step_count: int, location: SourceLocation) -> None:
        """Add `step_count` to the total, and raise an error at `location` if that exceeds `MAX_STEPS`."""
        self._step_count += step_count
        if self._step_count > MAX_STEPS:
            message = f"expanding the template takes more than {MAX_STEPS:,} steps"
            raise OsclusterError(
                Diagnostic(message, "Convert it with smaller counts, then raise them with `--set`.", location)
            )

    def consume_steps_for_value(self, value: object, location: SourceLocation) -> None:
        """Consume steps in proportion to the size of `value`."""
        for item in walk_values(value):
            self.consume_steps(1 + (len(item) // CHARACTERS_PER_STEP if isinstance(item, str) else 0), location)


def walk_values(root: object) -> Iterator[object]:
    """Yield `root` and every value nested in it."""
    pending = [root]
    while pending:
        yield (value := pending.pop())
        if isinstance(value, list | dict):
            pending.extend(value.values() if isinstance(value, dict) else value)
