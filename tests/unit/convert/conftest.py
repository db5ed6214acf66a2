from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from oscluster.convert import convert_files
from oscluster.spec import Spec, load_spec


@dataclass(kw_only=True)
class ParsedConversion:
    text: str
    stack: dict
    spec: Spec
    notes: str


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    return write_file


@pytest.fixture
def convert_sources(write_file):
    def convert_sources(source_format, *sources, overrides=()):
        """Convert `sources`, and assert that the result is valid. A text is first written to 1.src, 2.src and so on."""
        paths = [
            source if isinstance(source, Path) else write_file(f"{number}.src", source)
            for number, source in enumerate(sources, 1)
        ]
        result = convert_files(source_format, paths, overrides)
        assert result.errors == []
        return ParsedConversion(
            text=result.text,
            stack=yaml.safe_load(result.text),
            spec=load_spec(write_file("prod.yaml", result.text)),
            notes="\n".join(map(str, result.notes)),
        )

    return convert_sources


@pytest.fixture
def heat_template(write_file):
    return write_file("t.yaml", "resources: {workers: {type: OS::Nova::Server, properties: {flavor: small}}}")


@pytest.fixture
def convert_resources(convert_sources):
    def convert_resources(**resources):
        """Convert a Heat template that has `resources`."""
        return convert_sources("heat", yaml.safe_dump({"resources": resources}, sort_keys=False))

    return convert_resources
