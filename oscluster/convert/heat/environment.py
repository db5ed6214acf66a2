"""Load the files of one Heat stack, select its root template, and resolve resource types to templates."""

import re
from functools import cache
from os.path import normpath
from pathlib import Path

from oscluster.convert.common.notes import NoteCollector
from oscluster.convert.common.source_files import read_yaml_map
from oscluster.convert.common.source_map import SourceMap
from oscluster.convert.heat.budget import StepBudget, walk_values
from oscluster.errors import Diagnostic, OsclusterError, SourceLocation

SECTION_NAMES = ("parameters", "parameter_defaults", "resource_registry")
TEMPLATE_SUFFIX_PATTERN = re.compile(r"\.(ya?ml|template|hot|json)$")


class Environment:
    def __init__(self, paths: list[Path], notes: NoteCollector) -> None:
        self.notes = notes
        self.budget = StepBudget()
        self.parameters, self.parameter_defaults, self._registry = (
            SourceMap(notes, SourceLocation()) for _ in SECTION_NAMES
        )
        self._read_file = cache(lambda path: read_yaml_map(path, notes))
        self._resolved_types: dict[tuple[str, str], SourceMap | str] = {}
        self._templates: dict[Path, SourceMap] = {}
        for path in paths:
            self._add_file(path, self._read_file(path))
        self.root_template = self._select_root_template(paths[0])

    def resolve_type(self, type_name: str, location: SourceLocation) -> SourceMap | str:
        """Return the template for `type_name` as used at `location`, or else the type that the registry maps it to."""
        cache_key = type_name, location.file
        if cache_key not in self._resolved_types:
            self._resolved_types[cache_key] = self._look_up_type(type_name, location)
        return self._resolved_types[cache_key]

    def report_unused_inputs(self) -> None:
        """Report the templates and parameters that the root template does not use."""
        used_paths = {
            Path(template.location.file).resolve()
            for template in (self.root_template, *self._resolved_types.values())
            if isinstance(template, SourceMap)
        }
        for path in self._templates:
            if path.resolve() not in used_paths:
                message = f"this template, which {self.root_template.location.file} does not use"
                self.notes.add_omission(message, SourceLocation(str(path)))
        self.parameters.mark_read(*self.root_template.get_map("parameters"))
        self.parameters.report_unread_keys("the environment, which the template does not declare")

    def _add_file(self, path: Path, document: SourceMap) -> None:
        if "heat_template_version" in document or "resources" in document:
            self._templates[path] = document
            return
        if document and not document.keys() & SECTION_NAMES:
            hint = "A template has `heat_template_version`; an environment has `parameters` or `resource_registry`."
            raise OsclusterError(
                Diagnostic("the file is neither a Heat template nor an environment", hint, SourceLocation(str(path)))
            )
        sections = (self.parameters, self.parameter_defaults, self._registry)
        for name, section in zip(SECTION_NAMES, sections, strict=True):
            section.merge_entries(document.get_map(name))
        document.report_unread_keys("the environment")
        if self._registry.pop("resources", None):
            location = self._registry.get_location("resources")
            self.notes.add_omission("the registry's entries for individual resources", location)

    def _select_root_template(self, first_path: Path) -> SourceMap:
        """Return the template with the most resources among those that no other file references."""
        if not self._templates:
            raise OsclusterError(
                Diagnostic("no file is a Heat template", "Pass the template too.", SourceLocation(str(first_path)))
            )
        sections = [self._registry, *(template.get_map("resources") for template in self._templates.values())]
        referenced_names = {
            Path(value).name
            for value in walk_values(sections)
            if isinstance(value, str) and TEMPLATE_SUFFIX_PATTERN.search(value)
        }
        candidates = [template for path, template in self._templates.items() if path.name not in referenced_names]
        return max(candidates or self._templates.values(), key=lambda template: len(template.get_map("resources")))

    def _look_up_type(self, type_name: str, location: SourceLocation) -> SourceMap | str:
        visited_types = set()
        while type_name not in visited_types and (target := self._registry.get_string(type_name)):
            visited_types.add(type_name)
            type_name, location = target, self._registry.get_location(type_name)
        if not TEMPLATE_SUFFIX_PATTERN.search(type_name):
            return type_name
        referenced_path = Path(normpath(Path(location.file).parent / type_name.removeprefix("file://")))
        same_name_paths = (path for path in self._templates if path.name == referenced_path.name)
        path = referenced_path if referenced_path.is_file() else next(same_name_paths, None)
        return self._read_file(path) if path else type_name
