"""Random writes to a real service, beside a model that keeps every version's rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.exact import assert_exact
from tests.registry.steps import sql
from tests.serving import Service, ok, refused, warning_codes

DAYS = st.integers(7, 12)  # as text, day10 would come before day7
VALUES = st.integers(0, 50).map(lambda n: 1e9 + n / 8) | st.sampled_from([math.nan, -3e100])
ROWS = st.lists(st.tuples(st.sampled_from("ab"), VALUES), min_size=1, max_size=3)
WINDOWS = st.sampled_from([False, 1, 2, 4])
HALF_LIVES = st.sampled_from([False, False, 1, 2.5])


@dataclass(frozen=True)
class Expected:
    """A version. `days` has each partition's rows, and the number of the version that stored it."""

    days: dict
    window: int | bool = False
    half_life: float | bool = False
    digest: str = ""

    def kept_days(self):
        return dict(sorted(self.days.items())[-self.window :])

    def weighted_rows(self):
        for later, day in enumerate(sorted(self.days, reverse=True)):
            weight = 0.5 ** (later / self.half_life) if self.half_life else 1
            yield from ((store, value, weight) for store, value in self.days[day][0])


def table(rows):
    stores, values = zip(*rows, strict=True)
    return {"store": stores, "sales": values, "open": [1] * len(rows)}


def fit(dataset, day, rows, **options):
    features = ["sales", "open"]
    return dataset.fit(
        table(rows), partition=f"day{day}", group_by="store", features=features, **options
    )


def assert_fit_of(statistics, weighted_rows):
    _, values, weights = zip(*weighted_rows, strict=True)
    assert_exact(*(statistics[name][0] for name in ("count", "mean", "var")), values, weights)
    present = [value for value in values if not math.isnan(value)]
    assert statistics["min"][0] == min(present, default=None)
    assert statistics["max"][0] == max(present, default=None)
    assert math.isclose(statistics["missing"][0], np.isnan(values) @ weights, rel_tol=1e-12)


class Feed(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        self.service, self.dataset = service, service.dataset()
        self.versions, self.last_number = {}, 0

    @property
    def latest(self):
        return self.versions[max(self.versions)]

    def expect(self, answer, version):
        self.last_number += 1
        assert answer["version"] == self.last_number
        kept = replace(version, days=version.kept_days(), digest=answer["digest"])
        self.versions[self.last_number] = kept

    def expect_no_version(self, answer, warning):
        assert warning in warning_codes(answer)
        assert (answer["version"], answer["digest"]) == (max(self.versions), self.latest.digest)

    def delete(self, path, **params):
        return self.dataset.http.delete(f"{self.dataset.path}/{path}", params=params)

    @initialize(day=DAYS, rows=ROWS, window=WINDOWS, half_life=HALF_LIVES)
    def first(self, day, rows, window, half_life):
        answer = fit(self.dataset, day, rows, window=window, half_life=half_life)
        self.expect(answer, Expected({day: (rows, 1)}, window, half_life))

    @rule(day=DAYS, value=st.integers(0, 9))
    def start_afresh(self, day, value):
        rows = [("a", self.last_number), ("b", value)]
        answer = fit(self.dataset, day, rows, mode="new")
        self.expect(answer, Expected({day: (rows, self.last_number + 1)}))

    @rule(data=st.data())
    def fit_without_partitions_and_go_back(self, data):
        source = data.draw(st.sampled_from(sorted(self.versions)))
        plain = self.dataset.fit([1, 2], mode="new")
        assert self.names(plain["version"]) == []
        self.last_number += 1
        self.expect(
            ok(self.dataset.add_version(from_version=source, mode="new")).json(),
            self.versions[source],
        )
        ok(self.delete(f"versions/{plain['version']}"))

    @rule(partitions=st.lists(st.tuples(DAYS, ROWS), min_size=1, max_size=4))
    def send(self, partitions):
        for day, rows in partitions:
            answer, before = fit(self.dataset, day, rows), self.latest
            after = replace(before, days=before.days | {day: (rows, self.last_number + 1)})
            if day not in after.kept_days():
                self.expect_no_version(answer, "outside_window")
            elif "unchanged" in warning_codes(answer):
                self.expect_no_version(answer, "unchanged")
                assert sorted(map(str, rows)) == sorted(map(str, before.days[day][0]))
            else:
                self.expect(answer, after)
            self.the_latest_is_a_fresh_fit_of_its_rows()

    @rule(data=st.data())
    def run_again(self, data):
        day = data.draw(st.sampled_from(sorted(self.latest.days)))
        self.expect_no_version(fit(self.dataset, day, self.latest.days[day][0]), "unchanged")

    @rule(day=DAYS)
    def take_out(self, day):
        response, days = self.delete(f"partitions/day{day}"), dict(self.latest.days)
        if days.pop(day, None) is None:
            refused(response, 404, "not_found")
        elif not days:
            refused(response, 409, "conflict")
        else:
            self.expect(ok(response).json(), replace(self.latest, days=days))

    @rule(
        data=st.data(),
        changes=st.fixed_dictionaries({}, optional={"window": WINDOWS, "half_life": HALF_LIVES}),
    )
    def derive(self, data, changes):
        source = data.draw(st.sampled_from(sorted(self.versions, reverse=True)))
        answer = ok(self.dataset.add_version(from_version=source, mode="new", **changes)).json()
        self.expect(answer, replace(self.versions[source], **changes))

    @rule(keep=st.integers(1, 4))
    def prune(self, keep):
        ok(self.delete("versions", keep=keep))
        self.versions = dict(sorted(self.versions.items())[-keep:])

    @precondition(lambda self: len(self.versions) > 1)
    @rule(data=st.data())
    def delete_a_version(self, data):
        number = data.draw(st.sampled_from(sorted(self.versions, reverse=True)))
        ok(self.delete(f"versions/{number}"))
        del self.versions[number]

    @invariant()
    def the_latest_is_a_fresh_fit_of_its_rows(self):
        described, rows = self.dataset.describe(), list(self.latest.weighted_rows())
        assert described["n_samples"] == len(rows)
        assert described["n_partitions"] == len(self.latest.days)
        assert_fit_of(described["statistics"], rows)
        assert described["groups"].keys() == {store for store, _, _ in rows}
        for store, statistics in described["groups"].items():
            assert_fit_of(statistics, [row for row in rows if row[0] == store])

    @invariant()
    def earlier_versions_are_unchanged(self):
        for number, version in self.versions.items():
            assert self.dataset.describe(version=number)["digest"] == version.digest
            assert self.names(number) == [
                (f"day{day}", len(rows)) for day, (rows, _) in reversed(version.days.items())
            ]

    @invariant()
    def each_partition_in_use_is_stored_once_and_no_other(self):
        in_use = {stored for each in self.versions.values() for _, stored in each.days.values()}
        query = f"SELECT partition_id FROM partitions WHERE dataset_id = '{self.dataset.id}'"
        assert sorted(number for (number,) in sql(self.service.database, query)) == sorted(in_use)

    def teardown(self):
        """However the latest came about, it has the bits of its partitions sent in order."""
        if self.versions:
            fresh = self.service.dataset()
            for day, (rows, _) in self.latest.days.items():
                fit(fresh, day, rows, half_life=self.latest.half_life)
            assert fresh.describe()["digest"] == self.latest.digest

    def names(self, version):
        page = self.dataset.http.get(f"{self.dataset.path}/partitions", params={"version": version})
        return [(item["partition"], item["n_samples"]) for item in ok(page).json()["items"]]


def test_every_version_is_the_fit_of_the_rows_that_should_be_in_it(database):
    with Service(database) as service:
        quick = settings(max_examples=10, stateful_step_count=15)
        run_state_machine_as_test(lambda: Feed(service), settings=quick)
