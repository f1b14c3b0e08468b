"""What lies around the C code: the choice of a build, the checks, and the threads."""

import threading

import numpy as np
import pytest

from tests.kernels.fingerprint import EXPECTED, fingerprint
from tests.kernels.reference import LAYOUTS
from zscale.kernels import deviations, library, moments, threads
from zscale.kernels.arrays import Columns, View, count_true
from zscale.kernels.steps import Parameter, Pass

TABLE = View(np.ones((4, 2)))
TWO_GROUPS = {"gamma": Parameter(np.ones((2, 2)))}
FITTED = np.ones((1, 4, 2))


def test_every_build_gives_the_recorded_bits(monkeypatch):
    assert fingerprint() == EXPECTED
    monkeypatch.setattr(library, "kernel", library.load("baseline"))
    assert fingerprint() == EXPECTED


def test_a_missing_build_is_reported_with_its_remedy():
    with pytest.raises(ImportError, match=r"build\.py"):
        library.load("absent")


@pytest.mark.parametrize(
    "call",
    [
        lambda: moments.accumulate(np.zeros((9, 1)), TABLE, None, 0, 4),
        lambda: moments.accumulate(np.zeros((9, 2), order="F"), TABLE, None, 0, 4),
        lambda: moments.accumulate(np.zeros((9, 2)), TABLE, None, 0, 5),
        lambda: moments.accumulate(np.zeros((9, 2)), TABLE, View(np.ones((3, 2))), 0, 4),
        lambda: moments.accumulate_groups(moments.empty_sums(2, 2), TABLE, None, [0, 1, 2, 0]),
        lambda: moments.accumulate_groups(moments.empty_sums(2, 2), TABLE, None, [0, -1, 0, 0]),
        lambda: moments.accumulate_groups(moments.empty_sums(2, 2), TABLE, None, [0]),
        lambda: moments.finish_groups(moments.empty_sums(2, 2), 5),
        lambda: moments.copy_rows(TABLE, 0, np.empty((4, 2))),
        lambda: moments.copy_rows(TABLE, 1, np.empty((4, 2), order="F")),
        lambda: moments.merge(np.zeros((9, 2)), np.zeros((9, 1))),
        lambda: moments.variance(np.zeros((8, 2)), 0),
        lambda: Pass({}, 2).run(TABLE, View(np.empty((3, 2)))),
        lambda: Pass({}, 2).run(TABLE, View(np.empty((4, 2), int))),
        lambda: Pass({}, 2).run(TABLE, View(np.broadcast_to(0.0, (4, 2)))),
        lambda: Pass({}, 2, value_columns=[2], result_columns=[0]),
        lambda: Pass({}, 2, value_columns=[0], result_columns=[-1]),
        lambda: Pass({"center": Parameter(np.ones((1, 1)))}, 2),
        lambda: Pass({"beta": Parameter(np.ones((1, 3)))}, 2),
        lambda: Pass(TWO_GROUPS, 2).run(TABLE, TABLE, [0, 1, 2, 0]),
        lambda: Pass({}, 3, value_columns=[2, 0]).run(TABLE, TABLE),
        lambda: deviations.add_table_deviations(np.zeros((1, 3, 1)), TABLE.array, None, FITTED, 4),
        lambda: deviations.sample_deviations(np.ones((1, 3, 2)), [1], FITTED, 4),
        lambda: View(Columns([np.ones(4), np.ones(3)], 4)),
        lambda: Pass({}, 2).run(TABLE, View(Columns([np.ones(4)] * 2, 4))),
        lambda: moments.scan_columns(moments.empty_ranges(1), TABLE),
        lambda: count_true(np.ones((2, 2))),
    ],
)
def test_a_wrong_shape_or_index_never_reaches_the_c_code(call):
    with pytest.raises((ValueError, IndexError), match=r"The (kernel|rows)"):
        call()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(0, 2), (7, 1), (3000, 33)])
def test_counts_are_numpys_sums(shape, layout):
    flags = np.random.default_rng(0).random(shape) < 0.999
    assert count_true(LAYOUTS[layout](flags)).tolist() == flags.sum(axis=0).tolist()


def test_the_parts_cover_the_range_and_no_thread_outlives_the_call(many_threads):
    before = threading.active_count()
    assert threads.in_parts(lambda *part: part, 22, 10**6, 4) == [(0, 8), (8, 16), (16, 22)]
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        ({}, []),
        ({"cpu.max": "max 100000"}, []),
        ({"cpu.max": "50000 100000"}, [1]),
        ({"a/cpu.max": "250000 100000", "a/b/cpu.max": "400000 100000"}, [4, 2]),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, [3]),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_the_cpu_quota_is_read_from_the_control_groups(files, quotas, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": "0::/a/b", **contents}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quotas(tmp_path) == quotas
