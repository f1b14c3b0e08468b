"""zscale as a user gets it: away from the checkout, in a fresh environment, with no extras."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import zscale
from tests.serving import Service, ok

CHECKOUT = Path(__file__).parents[2]
WEB = CHECKOUT / "service" / "zscale" / "server" / "web"


def run(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    ran = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stderr


def as_wheel(source, project):
    run("uv", "build", "--python", sys.executable, cwd=source / project)  # by way of the sdist
    [wheel] = (source / project).glob("dist/*.whl")
    return wheel


def as_git_url(source, project):
    identity = "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false"
    for words in ("init", "add --all", f"{identity} commit --message=copy"):
        run("git", *words.split(), cwd=source)
    return f"git+{source.as_uri()}" + (f"#subdirectory={project}" if project else "")


def install(package, project, folder, *beside):
    """Make the environment `fresh` from a copy of the checkout, which is then removed."""
    source = folder / "source"
    built = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(CHECKOUT / "service", source / "service", ignore=built)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    run("uv", "venv", "--python", sys.executable, "fresh", cwd=folder)
    run("uv", "pip", "install", "--python", "fresh", package(source, project), *beside, cwd=folder)
    shutil.rmtree(source)


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_does_the_main_job_and_serves_its_pages(package, tmp_path, monkeypatch):
    install(package, "", tmp_path)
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


LIGHT_PROGRAM = """
import asyncio, importlib.util, pathlib, sys
import numpy as np, zscale

url, dataset_id = sys.argv[1:]
client = zscale.Client(url, "")
client.fit(dataset_id, (np.array([[value]]) for value in (0, 2)))
scaler = asyncio.run(zscale.AsyncClient(url, "").pull(dataset_id))
assert scaler.transform([3]) == client.transform(dataset_id, [3]) == [2]
assert scaler.transform(np.full((50_000, 1), 3, np.float32)).mean() == 2
assert zscale.fit(range(100)).drift(np.arange(50.0, 150.0))["drifted"]
assert zscale.__version__ and np.__version__.startswith("1.26")
assert not any(importlib.util.find_spec(f"zscale.{room}") for room in ("server", "registry", "cli"))

pathlib.Path("a.json").write_text("[[1], [3]]")
assert zscale.fit("a.json").n_samples == 2
pathlib.Path("a.csv").write_text("a\\n1\\n3\\n")
assert client.fit(dataset_id, "a.csv")["n_samples"] == 2
try:
    zscale.fit("a.csv")
    sys.exit("CSV was read without pyarrow")
except zscale.UnsupportedFormat as refusal:
    assert "pyarrow" in str(refusal)
"""


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_light_install_is_small_and_works(package, service, dataset, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_COMPILE_BYTECODE", raising=False)
    install(package, "service", tmp_path, "numpy<2")
    files = [file for file in (tmp_path / "fresh" / "lib").rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 100e6
    assert not (tmp_path / "fresh" / "bin" / "zscale").exists()
    python = tmp_path / "fresh" / "bin" / "python"
    run(python, "-I", "-c", LIGHT_PROGRAM, service.url, dataset.id, cwd=tmp_path)


def test_an_editable_install_needs_no_compiler(tmp_path, monkeypatch):
    source, programs = tmp_path / "source", tmp_path / "programs"
    shutil.copytree(CHECKOUT / "service", source, ignore=shutil.ignore_patterns("*.so"))
    run("uv", "venv", "--python", sys.executable, "fresh", cwd=tmp_path)
    programs.mkdir()
    (programs / "uv").symlink_to(shutil.which("uv"))
    monkeypatch.setenv("PATH", os.fspath(programs))
    for name in ("CC", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    run("uv", "pip", "install", "--python", "fresh", "--editable", source, cwd=tmp_path)
    # In the checkout's folder, so that the program finds the tests. zscale comes from the copy.
    run(tmp_path / "fresh" / "bin" / "python", "-m", "tests.kernels.fingerprint", cwd=CHECKOUT)


def test_the_two_distributions_have_one_version_and_the_same_bounds():
    whole, light = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (CHECKOUT, CHECKOUT / "service")
    )

    def requirements(project):
        extras = project["optional-dependencies"].values()
        return set(project["dependencies"]).union(*extras) - {"zscale-lite[arrow]"}

    assert whole["version"] == light["version"] == zscale.__version__
    assert whole["requires-python"] == light["requires-python"]
    assert requirements(light) <= requirements(whole)
