"""The mount script's test for a blank volume, run on files with the real `blkid`."""

import shutil
import subprocess
from random import Random

import pytest

from oscluster.plan.resources.guest_scripts import MOUNT_SCRIPT

SIZE_BYTES = 65 << 20

pytestmark = pytest.mark.skipif(
    not (shutil.which("blkid") and shutil.which("mkfs.ext4")), reason="requires Linux tools"
)


def is_blank(path, age):
    return subprocess.run(["sh", "-c", f"{MOUNT_SCRIPT}is_blank ./{path.name} {age}"], cwd=path.parent).returncode == 0


@pytest.fixture
def volume(tmp_path):
    with (path := tmp_path / "volume").open("wb") as file:
        file.truncate(SIZE_BYTES)
    return path


def test_zeros_are_blank_and_unreadable_device_is_not(volume):
    assert is_blank(volume, "old")
    assert not is_blank(volume.with_name("missing"), "new")


def test_file_system_with_damaged_superblock_is_not_blank(volume):
    subprocess.run(["mkfs.ext4", "-q", volume], check=True)
    assert not is_blank(volume, "new")
    with volume.open("r+b") as file:
        file.write(bytes(4096))
    assert not is_blank(volume, "new")


def test_random_bytes_are_blank_only_on_new_volume(volume):
    volume.write_bytes(Random(1).randbytes(SIZE_BYTES))
    assert (is_blank(volume, "new"), is_blank(volume, "old")) == (True, False)
