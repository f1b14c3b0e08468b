import gc
import weakref

import numpy as np
import pytest

from tests.drift_cases import baseline_of
from zscale.drift.comparison import Comparer


@pytest.mark.parametrize("shape", [(), (6,), (4, 5)], ids=["table", "series", "images"])
@pytest.mark.parametrize("n_groups", [1, 7])
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("padding", [0, 0.3])
def test_each_group_gets_the_sums_of_its_own_real_values(shape, n_groups, gaps, padding):
    rng = np.random.default_rng(0)
    groups = rng.integers(1, n_groups + 1, 300)
    old, new = rng.normal(groups, [[[1]], [[3]]], (2, 3 * int(np.prod(shape)), 300))
    old, new = (each.T.reshape(300, *shape, 3) for each in (old, new))
    new[rng.random(new.shape) < gaps] = np.nan
    valid_mask = rng.random(new.shape) >= padding

    comparer = Comparer(baseline_of(old, groups if n_groups > 1 else None))
    for part in np.split(np.arange(300), [1, 120]):
        comparer.add(new[part], valid_mask[part] if padding else None, groups[part])
    found = comparer.result(300)

    for group, feature in np.ndindex(n_groups, 3):
        fitted, values, is_valid = (
            a[groups == group + 1][..., feature] for a in (old, new, valid_mask)
        )
        values = values[is_valid & ~np.isnan(values)]
        squares = ((values - fitted.mean()) / fitted.std()).clip(-4, 4) ** 2
        outside = (values < fitted.min()) | (values > fitted.max())
        expected = [outside.sum(), squares.sum(), (squares**2).sum()]
        assert found.deviations[:, group, feature] == pytest.approx(expected, rel=1e-12)
        assert found.moments.mean[group, feature] == pytest.approx(values.mean(), rel=1e-12)
        assert found.moments.missing[group, feature] == is_valid.sum() - len(values)


@pytest.mark.parametrize("n", [50, 10_000], ids=["measured at the end", "and on the way"])
def test_the_scatter_splits_a_tensors_variance_within_and_between_samples(n):
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(2, n, 8, 1)) + rng.normal(size=(2, n, 1, 1))
    new[:, 1:][rng.random((n, 7, 1)) < 0.2] = np.nan
    comparer = Comparer(baseline_of(old))
    for part in np.array_split(new, 7):
        comparer.add(part, None, None)
    scatter = comparer.result(n).scatter

    scores = (new[..., 0] - old.mean()) / old.std()
    for place, signal in enumerate([scores, scores.clip(-4, 4) ** 2, 1.0 - np.isnan(scores)]):
        within = np.nansum((signal - np.nanmean(signal, axis=1, keepdims=True)) ** 2)
        between = np.nansum((signal - np.nanmean(signal)) ** 2) - within
        assert scatter.sums[:, place, 0] == pytest.approx([within, n])
        assert scatter.means.m2[0, place, 0] == pytest.approx(between)


def test_its_buffers_are_freed_without_waiting_for_the_garbage_collector():
    gc.disable()
    try:
        comparer = weakref.ref(Comparer(baseline_of(np.eye(2))))
        assert comparer() is None
    finally:
        gc.enable()
