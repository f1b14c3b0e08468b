"""`minmax` where weights have taken the variance to 0, but not the range."""

from dataclasses import replace

import numpy as np
import pytest

import zscale
from zscale.scaler import document
from zscale.scaler.fitted import FittedScaler

pytestmark = pytest.mark.filterwarnings("ignore:constant_feature")


def test_a_value_of_tiny_weight_still_sets_the_range():
    scaler = zscale.fit([1, 5], weights=[1e-60, 1], method="minmax")
    assert scaler.transform([1, 5]) == [0, 1]


def test_the_scale_of_1_that_the_first_release_gave_still_imports():
    fitted = zscale.fit([1, 5], weights=[1e-60, 1], method="minmax")._fitted
    learned = replace(fitted.learned, scale=np.ones((1, 1)))
    released = FittedScaler(fitted.schema, fitted.recipe, fitted.summary, learned)
    assert zscale.Scaler.from_json(document.export(released)).transform([5]) == [4]
