"""Clients that public generators make of the OpenAPI document, run against the service."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.serving import ok
from zscale.server.routes import OPERATIONS

PROGRAMS = Path(__file__).parent / "generated"
PYTHON_GENERATOR = "openapi-python-client==0.29.1"
NODE_PACKAGES = "openapi-typescript@7.13.0 openapi-fetch@0.17.0 typescript@5.9 @types/node@20"


@pytest.fixture
def run(service, tmp_path):
    """Runs a command in a folder that holds the document and the programs."""
    (tmp_path / "openapi.json").write_bytes(ok(service.http.get("/openapi.json")).content)
    shutil.copytree(PROGRAMS, tmp_path, dirs_exist_ok=True)

    def run(*words):
        ran = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    return run


def program(name):
    beside_python = shutil.which(name, path=Path(sys.executable).parent)
    return beside_python or shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_a_generated_python_client_has_every_operation_and_works(run, service, dataset, tmp_path):
    (tmp_path / "settings.json").write_text('{"post_hooks": []}')
    environment = program("uv"), "run", "--quiet", "--no-project", "--isolated"
    environment += "--with", PYTHON_GENERATOR
    arguments = "--path openapi.json --config settings.json --meta none --output-path made"
    said = run(*environment, "openapi-python-client", "generate", *arguments.split())
    # It cannot send other media types by name, but sends any file as application/octet-stream.
    assert said.count("WARNING") == said.count("Unsupported content type"), said
    assert not re.search("Unable to parse|will not be generated|omitted", said), said
    made = {module.stem for module in tmp_path.glob("made/api/*/[!_]*.py")}
    assert made == {each.handler.__name__ for each in OPERATIONS if each.tag}
    run(*environment, "python", "use_python_client.py", service.url, dataset.id)


def test_generated_typescript_types_check_a_program_that_works(run, service, dataset):
    quietly = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    run(program("npm"), "install", "--prefix", ".", *quietly, *NODE_PACKAGES.split())
    run(
        "env",
        "REDOCLY_TELEMETRY=off",
        "node_modules/.bin/openapi-typescript",
        "openapi.json",
        "-o",
        "zscale.d.ts",
    )
    run(
        "node_modules/.bin/tsc",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "use_types.mts",
    )
    run("node", "use_types.mjs", service.url, dataset.id)
