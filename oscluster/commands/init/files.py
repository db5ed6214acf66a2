"""The files of a new project. Placeholders are `<<name>>`, since the templates' languages use `$` and braces."""

import json
import re
from importlib.resources import files

from oscluster.commands.init import sandbox
from oscluster.commands.init.stack_file import format_scalar
from oscluster.spec.models.schema import build_json_schema
from oscluster.tuning import GOGC, PARALLEL

STACK_NAME = "dev"
STACK_FILE = f"stacks/{STACK_NAME}.yaml"
_SCHEMA_FILE = "stack.schema.json"
_WORKFLOW_TEMPLATES = {f".github/workflows/{name}.yml": f"{name}.yml" for name in ("test", "review", "up", "drift")}
_WORKFLOW_TEMPLATES[".github/actions/setup/action.yml"] = "setup.yml"
_PROJECT_TEMPLATES = {
    "__main__.py": "main.py",
    "Pulumi.yaml": "project.yaml",
    f"Pulumi.{STACK_NAME}.yaml": "config.yaml",
    "requirements.txt": "requirements.txt",
    "tests/test_stacks.py": "test_stacks.py",
    ".envrc": "envrc",
    ".gitignore": "gitignore",
    "README.md": "README.md",
}


def render_workflow_files(test_command: str) -> dict[str, str]:
    return {path: _render_template(template, test=test_command) for path, template in _WORKFLOW_TEMPLATES.items()}


def render_project_files(directory_name: str, cloud: str, stack_text: str, requirement: str) -> dict[str, str]:
    """Return the text of each file of a new project, by relative path."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", directory_name).strip("-.")[:100] or "cluster"
    values = {"name": format_scalar(name), "title": name, "cloud": format_scalar(cloud), "requirement": requirement}
    values["login"] = _render_template("login-sandbox.sh" if cloud == sandbox.CLOUD_NAME else "login.sh").rstrip()
    return {
        **{path: _render_template(template, **values) for path, template in _PROJECT_TEMPLATES.items()},
        STACK_FILE: f"# yaml-language-server: $schema=../{_SCHEMA_FILE}\n{stack_text}",
        _SCHEMA_FILE: json.dumps(build_json_schema(), indent=2) + "\n",
        **render_workflow_files("oscluster validate && pytest"),
    }


def _render_template(template: str, **values: str) -> str:
    text = files("oscluster.commands.init").joinpath("templates", f"{template}.in").read_text("utf-8")
    values |= {"parallel": str(PARALLEL), "gogc": str(GOGC), "stack": STACK_NAME}
    return re.sub(r"<<(\w+)>>", lambda match: values[match[1]], text)
