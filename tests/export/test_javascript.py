"""The JavaScript example of docs/exports.md runs on onnxruntime-web, and prints what it shows."""

import json
import shutil
import subprocess

import pytest

import zscale
from tests.test_docs import FENCE, ROOT

PACKAGE = "onnxruntime-web@1.31.1"
HEADING = "### Serve a scaler from JavaScript"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_a_scaler_with_categories_is_served_from_javascript(tmp_path, monkeypatch):
    section = (ROOT / "docs/exports.md").read_text("utf-8").split(HEADING)[1].split("\n#")[0]
    blocks = {fence[3]: fence[4] for fence in FENCE.finditer(section)}
    monkeypatch.chdir(tmp_path)
    exec(blocks["python"], {"zscale": zscale})
    (tmp_path / "scale.mjs").write_text(blocks["js"], "utf-8")

    quietly = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    subprocess.run(["npm", "install", "--prefix", ".", *quietly, PACKAGE], check=True, timeout=300)
    printed = subprocess.check_output(["node", "scale.mjs"], timeout=120)
    assert json.loads(printed) == json.loads(blocks["json"])
