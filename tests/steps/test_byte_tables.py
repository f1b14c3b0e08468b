import numpy as np
import pytest

import zscale
from zscale.steps.byte_tables import is_worth_a_table

PIXELS = np.random.default_rng(0).integers(1, 256, (4, 2, 256, 256), dtype=np.uint8)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("recipe", [{}, {"per_feature": {"x1": {"pre_transform": "sqrt"}}}])
def test_a_table_gives_the_bits_of_arithmetic(recipe, dtype):
    assert is_worth_a_table(np.moveaxis(PIXELS, 1, -1))
    scaler = zscale.fit(PIXELS[:1], feature_axis=1, clip=1.5, gamma=[2, 3], **recipe)
    expected = scaler.transform(PIXELS.astype(np.int16), dtype=dtype)
    np.testing.assert_array_equal(scaler.transform(PIXELS, dtype=dtype), expected, strict=True)


def test_only_the_bytes_that_occur_are_refused():
    scaler, pixels = zscale.fit(PIXELS[:1], feature_axis=1, pre_transform="log"), PIXELS.copy()
    assert np.isfinite(scaler.transform(pixels)).all()
    pixels[2, 1, 0, 0] = 0
    with pytest.raises(zscale.InvalidData, match="'x1' of sample 3 holds 0"):
        scaler.transform(pixels)
