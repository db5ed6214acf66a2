"""Add what pyproject.toml cannot declare: a `.start` file, whose entry point Python runs at startup."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithStartFile(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel takes nothing from `build_lib`.
        directory = Path(self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib)
        # A top-level copy, so that startup does not import `oscluster` before `sys.path` is complete.
        shutil.copy("oscluster/plugin.py", directory / "_oscluster_plugin.py")
        (directory / "oscluster.start").write_text("_oscluster_plugin:install_plugin_on_discovery\n")


setup(cmdclass={"build_py": BuildWithStartFile})
