"""Versions are prepared without the dataset's lock, and committed only if nothing has changed."""

import numpy as np
import pytest

from tests.fitting import fitted
from tests.registry.steps import append, numbers, publish
from zscale import errors
from zscale.io.array_batch import ArrayBatch
from zscale.io.source import InMemorySource
from zscale.limits import UNLIMITED
from zscale.options import FitOptions
from zscale.options.service import PublishOptions
from zscale.registry import ANONYMOUS, publishing
from zscale.registry.db import inserts


class CountingSource(InMemorySource):
    passes = 0

    def batches(self, hints):
        self.passes += 1
        return super().batches(hints)


def publisher(registry, **options):
    return publishing.Publisher(registry, "d", ANONYMOUS, PublishOptions.parse(options), UNLIMITED)


def while_describing(monkeypatch, action):
    describe = publishing.describe_version

    def interrupted(*arguments, **keywords):
        action()
        return describe(*arguments, **keywords)

    monkeypatch.setattr(publishing, "describe_version", interrupted)


@pytest.mark.parametrize("rivals", [1, publishing._ATTEMPTS_WITHOUT_LOCK])
def test_an_append_that_loses_races_lands_without_reading_again(registry, monkeypatch, rivals):
    append(registry, 0)
    values = list(range(1, rivals + 1))  # each rival needs the lock, so that is not held
    while_describing(monkeypatch, lambda: values and append(registry, values.pop()))
    source = CountingSource(ArrayBatch(np.array([100.0])), {})
    answer = publisher(registry, mode="append").fit(source, FitOptions())
    latest = registry.resolve("d", "latest")
    assert (answer.version, latest.fitted.n_samples, source.passes) == (rivals + 2, rivals + 2, 1)
    assert latest.fitted.center[0, 0] == pytest.approx(
        (100 + sum(range(rivals + 1))) / (rivals + 2)
    )


def test_expected_version_holds_at_the_commit(registry, monkeypatch):
    publish(registry)
    while_describing(monkeypatch, lambda: publish(registry))
    with pytest.raises(errors.Conflict, match="expected_version"):
        publisher(registry, expected_version=1).push(fitted([5, 7]), None)
    assert numbers(registry) == [2, 1]


def test_a_dry_run_takes_no_lock(registry):
    with registry._database.write("d"), registry.publishing_turns.hold("d"):
        assert publisher(registry, dry_run=True).push(fitted([5, 7]), None).status == 200


def test_a_version_too_large_to_read_back_is_not_stored(registry, monkeypatch):
    publish(registry)
    monkeypatch.setattr(inserts, "_MAX_ROW_BYTES", {"sqlite": 100, "postgresql": 100})
    with pytest.raises(errors.TooLarge, match="read back"):
        publisher(registry).push(fitted([5, 7]), None)
    assert numbers(registry) == [1]
