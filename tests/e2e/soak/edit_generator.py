"""Generate the next version of the stack file."""

from contextlib import suppress

from tests.e2e.soak import stack_file
from tests.e2e.soak.edits import EDITS, Editor

_MAX_NODES = 7
_MAX_ATTEMPTS = 100


class EditGenerator:
    """Samples edits without replacement, so that a short sequence still covers many kinds."""

    def __init__(self, random, cluster):
        self.random, self.cluster, self.history, self.edit_queue = random, cluster, [], []

    def generate_accepted_edits(self, predicate=lambda file, prediction: True):
        """Return the names and resulting file of 1 to 4 accepted edits, or more until `predicate` holds."""
        while True:
            names, file, desired = [], self.cluster.file, self.random.randint(1, 4)
            for _ in range(_MAX_ATTEMPTS):
                name, edited = self._generate_edit(file)
                prediction = self.cluster.predict(edited)
                if edited != file and not prediction.errors and (len(names) < desired or predicate(edited, prediction)):
                    names, file = [*names, name], edited
                    if len(names) >= desired and predicate(edited, prediction):
                        return names, file

    def generate_rejected_edits(self):
        """Return accepted edits followed by one rejected edit, so that no other error can mask its error."""
        names, file = self.generate_accepted_edits() if self.random.random() < 0.5 else ([], self.cluster.file)
        while True:
            name, edited = self._generate_edit(file)
            if self.cluster.predict(edited).errors:
                return [*names, name], edited

    def _generate_edit(self, file):
        if self.history[-1:] != [self.cluster.file]:
            self.history.append(self.cluster.file)
        while True:
            self.edit_queue = self.edit_queue or self.random.sample(EDITS, len(EDITS))
            edit, editor = (
                self.edit_queue.pop(),
                Editor(self.random, self.cluster, self.history, stack_file.copy_file(file)),
            )
            with suppress(IndexError):
                edit(editor)
                editor.file["nodes"] = {name: entry for name, entry in editor.file["nodes"].items() if entry}
                if len(stack_file.resolve_nodes(editor.file)) <= _MAX_NODES:
                    return edit.__name__, editor.file
