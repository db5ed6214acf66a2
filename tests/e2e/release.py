"""Run the code of the last release, so that a test can open a stack that it created."""

import shutil
import subprocess
import tarfile
from contextlib import contextmanager
from io import BytesIO

from tools import CHECKOUT

RELEASE_COMMIT = "5107cdd"


def extract_release(directory):
    """Write the released package to `directory`, laid out as its wheel is."""
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE_COMMIT, "oscluster", "components"])
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(directory)
    (directory / "components").rename(directory / "oscluster/components")


@contextmanager
def use_release(harness):
    """Run the commands of `harness` with the released package during the block.

    The program and Pulumi.yaml are those that the release's `init` wrote. They stay, as they do for a user.
    """
    release_directory = harness.directory / "release"
    if not release_directory.exists():
        extract_release(release_directory)
        templates = release_directory / "oscluster/scaffold/templates"
        shutil.copy(templates / "main.py.in", harness.directory / "__main__.py")
        project_text = (templates / "project.yaml.in").read_text()
        (harness.directory / "Pulumi.yaml").write_text(project_text.replace("<<name>>", "oscluster"))
    harness.set_env({"PYTHONPATH": str(release_directory)})
    try:
        assert str(release_directory) in harness.run("python", "-c", "import oscluster; print(oscluster)").stdout
        yield
    finally:
        harness.set_env({"PYTHONPATH": None})
