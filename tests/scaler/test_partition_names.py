from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zscale.errors import InvalidOption
from zscale.registry.db.tables import SORT_KEY
from zscale.scaler.partition_names import check_sorts_by_time, sort_key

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


@pytest.mark.parametrize(
    "name",
    [
        "31-12-2025",
        "12.31.2025",
        "1_2_2026",
        "sales-31-12-2025_10:30",
        "2026-Jan",
        "31Dec2025",
        "march",
        "12-2025",
        "Q4-2025",
        "W05-2026",
        "31122025",
        "12312025",
        "20122025",
        "012026",
        "12-31",
        "2026-01-01_1pm",
        "31-12-25",
        "31.12.25",
        "2025-31-12",
        "Mon-2026-01-05",
        "day=31_month=12_year=2025",
    ],
)
def test_a_date_that_does_not_sort_by_time_is_refused(name):
    with pytest.raises(InvalidOption, match="2025-12-31"):
        check_sorts_by_time(name)


@pytest.mark.parametrize(
    "name",
    [
        "2025-12-31",
        "2026-3-2",
        "20251231",
        "20251231103000",
        "2025-12",
        "2025-W05",
        "2025-Q4",
        "2025-365",
        "2025",
        "day9",
        "17",
        "dt=2025-12-31T10:30:00+01:00",
        "2025-12-31_10-30-15",
        "shop-7-2025-12-31",
        "v1.2-2026-03-01",
        "1767225600",
        "mar-2026-03-01",
        "market-4",
        "batch-00002025",
        "batch-102003",
        "1.2.10",
        "year=2025_month=12_day=31",
        "shop1-2025-12",
        "monthly-2025-12",
    ],
)
def test_other_names_are_accepted(name):
    check_sorts_by_time(name)
