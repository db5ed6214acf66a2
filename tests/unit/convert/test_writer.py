import os
import subprocess
import sys

import pytest
import yaml

from oscluster.convert.writer import render_yaml


@pytest.mark.parametrize("text", ["Zürich", "東京", "🚀 launch"])
def test_non_ascii_text_is_not_escaped(text):
    assert render_yaml({"name": text}) == f"name: {text}\n"


@pytest.mark.parametrize("text", ["a\x85b", "a\u2028b", "é\nb: c", "\x1b[0m"])
def test_control_characters_round_trip_on_one_line(text):
    [line] = render_yaml({"name": text}).splitlines()
    assert yaml.safe_load(line) == {"name": text}


def test_command_prints_utf8_in_any_locale(write_file):
    path = write_file("t.yaml", "resources: {db: {type: OS::Nova::Server, properties: {image: 東京, flavor: f}}}")
    command = [sys.executable, "-c", "from oscluster.cli import main; main()", "convert", "heat", path]
    process = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "image: 東京\n".encode() in process.stdout
