"""zscale as a user gets it: away from the checkout, in a fresh environment, with no extras."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.serving import Service, ok

CHECKOUT = Path(__file__).parents[2]
WEB = CHECKOUT / "service" / "zscale" / "server" / "web"


def run(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    ran = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stderr


def as_wheel(source):
    run("uv", "build", "--python", sys.executable, cwd=source)  # by way of the source archive
    [wheel] = source.glob("dist/*.whl")
    return wheel


def as_git_url(source):
    identity = "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false"
    for words in ("init", "add --all", f"{identity} commit --message=copy"):
        run("git", *words.split(), cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_does_the_main_job_and_serves_its_pages(package, tmp_path, monkeypatch):
    source = tmp_path / "source"
    shutil.copytree(CHECKOUT / "service", source / "service")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    run("uv", "venv", "--python", sys.executable, "fresh", cwd=tmp_path)
    run("uv", "pip", "install", "--python", "fresh", package(source), cwd=tmp_path)
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    with Service("zscale.db", program=tmp_path / "fresh" / "bin" / "zscale") as service:
        http, dataset = service.http, service.dataset()
        ok(dataset.upload("/fit", b"name,a,b\nx,1,10\ny,3,30\n"))
        assert dataset.transform([{"a": 5, "b": 0}]) == [{"a": 3, "b": -2}]
        assert dataset.inverse([[3, -2]]) == [[5, 0]]
        scaled = ok(dataset.upload("/transform", b"name,a,b\nz,2.5,25\n")).text
        assert scaled.splitlines() == ["name,a,b", "z,0.5,0.5"]

        assert "/fit" in ok(http.get("/openapi.json")).json()["paths"]
        assets = re.findall(r'(?:src|href)="([^"]+)"', ok(http.get("/docs")).text)
        assert assets
        for asset in assets:
            assert asset.startswith("/")
            ok(http.get(asset))
        assert ok(http.get("/")).content == (WEB / "index.html").read_bytes()
        for file in WEB.rglob("[!.]*.*"):
            ok(http.get(f"/web/{file.relative_to(WEB).as_posix()}"))
