import pickle
import warnings

import numpy as np
import pytest

import zscale

VALUES = np.random.default_rng(0).lognormal(size=(20_000, 4))  # enough to be cut into blocks


def global_state():
    random_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    return np.getbufsize(), np.geterr(), np.get_printoptions(), random_state, list(warnings.filters)


@pytest.mark.filterwarnings("ignore::zscale.DataWarning")
@pytest.mark.parametrize("options", [{}, {"method": "robust", "pre_transform": "yeo_johnson"}])
def test_fit_transform_and_normalize_change_no_global_state(options, monkeypatch):
    fit, normalize = zscale.fit, zscale.normalize
    # NumPy 2 restores the buffer size after `errstate`, which would hide a leak on NumPy 1.26.
    monkeypatch.setattr(np, "setbufsize", lambda size: pytest.fail("The buffer size was set."))
    before = global_state()
    scaler = fit(VALUES, **options)
    assert global_state() == before
    scaler.transform(VALUES)
    assert global_state() == before
    normalize(VALUES, kind="layer")
    assert global_state() == before
