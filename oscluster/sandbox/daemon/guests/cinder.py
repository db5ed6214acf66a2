"""Sparse files as the contents of Cinder's volumes."""

import os
from pathlib import Path
from typing import Any

from ..patching import wrap_method
from .layout import GuestLayout
from .linux import run_command

BYTES_PER_GB = 2**30


def store_volumes_in_files() -> None:
    """Make the fake backend create a volume's file at its first attachment, and grow and delete it."""
    from cinder.tests.fake_driver import FakeLoggingVolumeDriver

    directory = GuestLayout(Path.cwd()).volumes_directory

    def resize_file(_driver: Any, volume: Any, size_gb: int) -> None:
        (path := directory / volume.id).touch()
        os.truncate(path, size_gb * BYTES_PER_GB)
        for device in run_command("losetup", "--associated", path, "--noheadings", "--output=NAME").split():
            run_command("losetup", "--set-capacity", device)

    @wrap_method(FakeLoggingVolumeDriver, "initialize_connection")
    def initialize_connection(original: Any, driver: Any, volume: Any, *args: Any, **kwargs: Any) -> Any:
        resize_file(driver, volume, volume.size)
        return original(driver, volume, *args, **kwargs)

    FakeLoggingVolumeDriver.extend_volume = resize_file
    FakeLoggingVolumeDriver.delete_volume = lambda _driver, volume: (directory / volume.id).unlink(missing_ok=True)
