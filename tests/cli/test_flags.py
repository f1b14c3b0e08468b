import json
import re
import subprocess
import sys

import numpy as np
import pytest

from zscale.options import service

READING = """--features --columns --feature-axis --mask --group-by --groups --unseen-group --url
    --delimiter --decimal --thousands --encoding --header --skip-rows --skip-footer"""
SCALING = f"{READING} --gamma --beta --group-gamma --group-beta"
STORING = "--mode --expected-version --description --url --json"
RELEASED_FLAGS = {
    "fit": f"""{SCALING} {STORING} --exclude --missing-values --method --ddof --eps --with-mean
        --no-with-mean --with-std --no-with-std --quantiles --no-quantiles --quantile-range
        --weights --weight-column""",
    "transform": f"{SCALING} --output --version --absent --dtype --clip",
    "inverse": f"{SCALING} --output --version --absent --dtype",
    "drift": f"{READING} --version --json --absent --threshold",
    "import": STORING,
}


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_every_released_flag_is_kept(run, command):
    shown = re.findall(r"--[a-z-]+", run(command, "--help").out)
    assert set(RELEASED_FLAGS[command].split()) <= set(shown)


def test_help_groups_the_flags_with_the_common_ones_first(run):
    sections = dict(re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", run("fit", "--help").out, re.M))
    flags = {name: re.findall(r"^  --([a-z-]+)", text, re.M) for name, text in sections.items()}
    assert list(flags)[:2] == ["Arguments", "Common"]
    # A new option of a fit fails here until it has a place in `options/sections.py`.
    common = "features exclude method group-by missing-values mode dry-run url json help"
    assert flags["Common"] == common.split()
    assert "skip-footer" in flags["Reading files"]


def test_a_new_option_is_a_flag_with_its_description(run, monkeypatch):
    class Extended(service.ServiceDriftOptions):
        warm_up: int = 0
        """Rows to skip."""

    monkeypatch.setattr(service, "ServiceDriftOptions", Extended)
    assert re.search(r"--warm-up INTEGER +Rows to skip\.", run("drift", "--help").out)
    assert "'warm_up'" in run("drift", "a", "in.csv", "--warm-up", "long", status=1).err


@pytest.mark.parametrize("words", [("--mode", "merge"), ("--expected-version", "one")])
def test_a_wrong_way_to_store_is_a_wrong_command_line(run, words):
    assert words[0] in run("fit", "a", "in.csv", *words, status=2).err


def test_flags_take_switches_repeats_and_array_files(run, dataset):
    np.save("x.npy", [[1, 10], [3, 30], [5, 50]])
    np.save("weights.npy", [1, 3, 0])
    words = "--columns", "1", "--columns", "b", "--weights", "weights.npy", "--no-with-std"
    stored = json.loads(run("fit", dataset.id, "x.npy", *words, "--json").out)
    assert stored["features"] == ["1", "b"]
    assert (stored["statistics"]["mean"], stored["statistics"]["scale"]) == ([2.5, 25], [1, 1])


def test_the_list_of_commands_loads_nothing_heavy():
    probe = """
import sys
from zscale.cli import app
app(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
app(["fit", "--help"], standalone_mode=False)
sys.exit(sorted({"zscale.server", "pyarrow", "sqlalchemy"} & set(sys.modules)) or None)
"""
    shown = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr
    assert "--missing-values" in shown.stdout
