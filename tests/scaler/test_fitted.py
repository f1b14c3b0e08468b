import numpy as np
import pytest

from zscale.io.python import open_values
from zscale.limits import Limits
from zscale.ops.fit import fit
from zscale.options import FitOptions
from zscale.scaler import document


@pytest.mark.parametrize("stored", [False, True])
def test_a_scalers_arrays_cannot_be_written_to(stored):
    options = FitOptions.parse({"gamma": 2, "beta": 1})
    fitted, _ = fit(open_values([0, 2], Limits()), options)
    if stored:
        fitted = document.load(*document.dump(fitted))
    for array in (
        fitted.center,
        fitted.scale,
        fitted.parameters.gamma,
        fitted.parameters.beta,
        *fitted.statistics,
        fitted.summary.moments.mean,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = np.nan
