"""Builds the Dockerfile without a Docker engine, and tries the image. Run it on demand, as root:

    python -m tests.system.check_image [--root FOLDER]

It needs buildah and debootstrap. The base is a minimal Debian, made in FOLDER if that is not there.
"""

import argparse
import json
import os
import shutil
import signal
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.serving import Dataset, free_port, ok

CHECKOUT = Path(__file__).parents[2]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
ROWS = [[1e9 + 0.1, 2], [1e9 + 0.2, 4], [1e9 + 0.7, 9]]


class Image:
    """The built image, in a store of its own under `folder`."""

    def __init__(self, folder, root):
        self._buildah = ["buildah", "--storage-driver=vfs", f"--root={folder}/store"]
        self._buildah.append(f"--runroot={folder}/run")
        self._import_base(root)
        # This machine's certificates, for a network that has an authority of its own.
        trusted = f"--volume={ssl.get_default_verify_paths().cafile}:{CERTIFICATES}:ro"
        build = "build --isolation=chroot --pull-never --format=docker --tag=zscale"
        arguments = [*build.split(), "--build-arg=BASE=localhost/base", trusted, CHECKOUT]
        subprocess.run([*self._buildah, *arguments], check=True)
        self.config = json.loads(self._ask("inspect", "--type=image", "zscale"))["Docker"]["config"]

    @contextmanager
    def container(self, volume, port):
        """Gives the words that run a command in a new container, as the image's user."""
        name = self._ask("from", "--pull-never", "zscale")
        self._ask("config", "--volume=/data-", name)  # or buildah's own would cover the one given
        settings = ["--env=ZSCALE_HOST=127.0.0.1", f"--env=ZSCALE_PORT={port}"]
        options = ["--isolation=chroot", f"--volume={volume}:/data", *settings]
        try:
            yield [*self._buildah, "run", *options, name, "--"]
        finally:
            self._ask("rm", name)

    def _import_base(self, root):
        name = self._ask("from", "scratch")
        self._ask("add", name, root, "/")
        path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        variables = [path, f"SSL_CERT_FILE={CERTIFICATES}", f"PIP_CERT={CERTIFICATES}"]
        self._ask("config", *(f"--env={variable}" for variable in variables), name)
        self._ask("commit", "--quiet", "--rm", name, "base")

    def _ask(self, *words):
        return subprocess.check_output([*self._buildah, *words], text=True).strip()


@contextmanager
def serving(image, volume):
    """The image's own command in a new container, from its first health check to SIGTERM."""
    port, config = free_port(), image.config
    with image.container(volume, port) as inside:

        def is_healthy():
            check = [*inside, *config["Healthcheck"]["Test"][1:]]
            return subprocess.run(check, capture_output=True).returncode == 0

        assert not is_healthy(), "The health check passes without a server."
        subprocess.run([*inside, "python", "-c", "import psycopg"], check=True)
        command = [*inside, *config["Entrypoint"], *config["Cmd"]]
        runner = psutil.Popen(command, stdin=subprocess.DEVNULL)
        try:
            deadline = time.monotonic() + 120
            while not is_healthy():
                assert runner.poll() is None, "The image's command ended."
                assert time.monotonic() < deadline, "The health check never passed."
                time.sleep(0.5)
            server = next(each for each in runner.children(True) if each.name() == "zscale")
            assert server.uids().effective != 0, "The server runs as root."
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
                yield Dataset(http, "image.check")
            server.send_signal(signal.SIGTERM)
            assert runner.wait(30) == 0, "SIGTERM did not end the server cleanly."
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*runner.children(True), runner]:
                    process.kill()


def check(folder, root):
    if not root.exists():
        packages = "--include=python3,python3-venv,ca-certificates"
        subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
    image = Image(folder, root)
    assert "/data" in image.config["Volumes"]
    (volume := folder / "volume").mkdir()
    shutil.chown(volume, *map(int, image.config["User"].split(":")))  # as an engine would

    with serving(image, volume) as dataset:
        fitted, scaled = dataset.fit(ROWS), dataset.transform(ROWS)
        assert fitted["statistics"]["mean"][1] == 5
        assert len(dataset.transform(ROWS * 50_000)) == 150_000  # large enough to be spooled
        for path in ("/", "/docs", f"{dataset.path}/export?format=onnx"):
            ok(dataset.http.get(path))
    with serving(image, volume) as dataset:
        assert dataset.describe() == fitted
        assert dataset.transform(ROWS) == scaled
    print("The image serves as its own user, and a new container has the same numbers.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, metavar="FOLDER", help="keep the base here")
    root = parser.parse_args().root
    if os.geteuid() != 0:
        parser.error("buildah's chroot isolation and debootstrap need root")
    with tempfile.TemporaryDirectory() as name:
        check(Path(name), root.absolute() if root else Path(name, "root"))
