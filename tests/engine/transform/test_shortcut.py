import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fitting import fitted
from zscale.engine.options import InverseOptions, TransformOptions
from zscale.engine.transform.shortcut import plain_result
from zscale.engine.transform.transform import Transformation
from zscale.errors import InvalidInput
from zscale.formats.python.layouts import open_values, to_values
from zscale.limits import UNLIMITED

TABLE = {"data": [[1, 0, 5], [2, 3, 9]], "columns": ["id", "a", "b"], "exclude": "id"}
SCALERS = [
    fitted(**TABLE),
    fitted(**TABLE, gamma=[1e307, -2], beta=0.1),
    fitted(**TABLE, gamma=[0, 1], beta=1),
    fitted(**TABLE, missing_values=1),
    fitted(**TABLE, group_gamma={"g": 2}),
    fitted(**TABLE, mask=[1, 1]),
    fitted([[0, 1], [5, 9]], columns=["a", "b"], feature_axis=0),
    fitted([[0, math.nan], [5, math.nan]], columns=["a", "b"]),
    fitted([0, 3], columns="a"),
]

cells = st.integers(0, 40) | st.floats(0, 40)
cells |= st.sampled_from([None, 1, 1e6, math.inf, math.nan, "2", "two", True, 2**70])
records = st.dictionaries(st.sampled_from(["a", "b", "id", " A"]), cells, min_size=1)
rows = st.integers(1, 3).flatmap(
    lambda n: st.lists(st.lists(cells, min_size=n, max_size=n), max_size=3)
)


def outcome(scaler, direction, data, **options):
    try:
        call = Transformation(scaler, direction.parse(options))
        answer = to_values(call.results(open_values(data, UNLIMITED), UNLIMITED))
    except InvalidInput as error:
        return type(error), str(error)
    return json.dumps(answer), call.notices


@settings(max_examples=1000)
@given(
    st.sampled_from(SCALERS[:2]) | st.sampled_from(SCALERS),
    st.sampled_from([TransformOptions, InverseOptions]),
    rows | records | st.lists(records, max_size=2),
)
def test_the_shortcut_gives_the_results_errors_and_warnings_of_the_general_way(scaler, way, data):
    assert outcome(scaler, way, data) == outcome(scaler, way, data, absent="error")


@pytest.mark.parametrize("data", [[[1.5, 6]], {"a": 1, "b": None}, [{"b": 6, "id": "x", "a": 1}]])
def test_what_serving_sends_takes_the_shortcut(data):
    assert plain_result(SCALERS[0], open_values(data, UNLIMITED), "forward")
