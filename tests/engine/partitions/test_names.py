from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from zscale.engine.partitions.names import sort_key
from zscale.registry.db.tables import SORT_KEY

IN_ORDER = [
    *("+1", "-1", "0", "00", "2", "10", "2026-3-9", "2026-03-10", "2026-03-10T9", "2026-03-10T10"),
    *("9" * 40, "1" + "0" * 40, "Z", "day", "day-1", "day01", "day1", "day1.5", "day1a", "day9"),
    *("day10", "day=1", "days"),
]


def test_runs_of_digits_compare_as_numbers_and_the_rest_as_text():
    assert all(sort_key(earlier) < sort_key(later) for earlier, later in pairwise(IN_ORDER))


@given(st.lists(st.tuples(st.integers(0, 10**30), st.integers(0, 120)), unique=True))
def test_numbered_names_sort_as_their_numbers(pairs):
    by_name = {f"batch={major}.{minor}": (major, minor) for major, minor in pairs}
    assert [by_name[name] for name in sorted(by_name, key=sort_key)] == sorted(pairs)


def test_the_longest_key_fits_its_column():
    assert len(sort_key("1a" * 64)) <= SORT_KEY.length
