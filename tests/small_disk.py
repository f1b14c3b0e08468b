"""A pytest plugin: a file system that is small enough to fill."""

import os
import subprocess

import pytest


class SmallDisk:
    def __init__(self, folder):
        self.folder, self._ballast = folder, folder / "ballast"

    def fill(self):
        with pytest.raises(OSError, match="No space left"), self._ballast.open("ab") as file:
            file.write(bytes(2**24))

    def make_room(self):
        self._ballast.unlink()


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-osize=8m", "-", folder]).returncode
    ):
        pytest.skip("a disk small enough to fill needs the right to mount a tmpfs")
    yield SmallDisk(folder)
    subprocess.run(["umount", folder], check=True)
