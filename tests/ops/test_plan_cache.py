import copy
import gc
import json
import math
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zscale
from tests.fitting import fitted
from zscale.errors import InvalidInput
from zscale.io.python import open_values, to_values
from zscale.limits import MIB, UNLIMITED
from zscale.ops.transform import Transformation
from zscale.ops.transform_plan import PlanCache, plan_for
from zscale.options import InverseOptions, TransformOptions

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
    fitted(**TABLE, groups=["g", "h"], unseen_group="pooled"),
    fitted(**TABLE, fill="median", per_feature={"b": {"pre_transform": "log"}}),
    fitted(**TABLE, formatted_numbers=True),
]

cells = st.integers(0, 40) | st.floats(0, 40)
cells |= st.sampled_from([None, 1, 1e6, math.inf, math.nan, "2", "two", "$2", "2%", True, 2**70])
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


options = st.fixed_dictionaries(
    {},
    optional={
        "absent": st.just("missing"),
        "features": st.sampled_from([["a"], ["b", "a"]]),
        "gamma": st.sampled_from([2, [2, 3], {"a": 0}]),
        "groups": st.sampled_from(["g", ["g"], ["h"], ["h", "g"]]),
        "mask": st.sampled_from([[1], [0], [1, 0]]),
    },
)
calls = st.tuples(
    st.sampled_from([TransformOptions, InverseOptions]),
    rows | records | st.lists(records, max_size=2),
    st.just({}) | options,
)


@settings(max_examples=300)
@given(st.sampled_from(SCALERS), st.lists(calls, min_size=2, max_size=4))
def test_earlier_calls_change_no_result_error_or_warning(scaler, calls):
    for way, data, given_options in calls:
        never_used = copy.copy(scaler)
        expected = outcome(never_used, way, data, **given_options)
        assert outcome(scaler, way, data, **given_options) == expected


@pytest.mark.parametrize("scaler", SCALERS)
def test_calls_that_differ_only_in_their_samples_share_a_plan(scaler):
    def plan(**given_options):
        return plan_for(scaler, TransformOptions.parse({"unseen_group": "pooled", **given_options}))

    assert plan(groups=["g"], mask=[1], index=[7]) is plan(groups=["h", "g"], mask=[0, 1])
    assert plan(header=True) is not plan(header=1)


def test_changing_an_option_afterwards_changes_no_plan():
    scaler = zscale.fit({"a": [1, 3], "b": [10, 30]})
    columns, gamma = ["a", "b"], np.array([1.0, 2.0])
    assert scaler.transform([[3, 30]], columns=columns, gamma=gamma) == [[1, 2]]
    columns.reverse()
    gamma[:] = 9
    assert scaler.transform([[3, 30]], columns=["a", "b"], gamma=np.array([1.0, 2.0])) == [[1, 2]]


def test_threads_that_send_other_columns_get_their_own_results():
    scaler = zscale.fit({"a": [1, 3], "b": [10, 30]})
    sent = [{"a": 3, "b": 10}, {"b": 10, "a": 3}, {"id": 0, "b": 10, "a": 3}] * 300
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scaler.transform, sent)) == [{**r, "a": 1, "b": -1} for r in sent]


def test_a_plan_neither_keeps_its_scaler_alive_nor_is_pickled_with_it():
    scaler = fitted(**TABLE, groups=["g", "h"])
    outcome(scaler, TransformOptions, [[1, 2]], groups="g", gamma=2)
    assert b"TransformPlan" not in pickle.dumps(scaler)
    gc.disable()
    alive = weakref.ref(scaler)
    del scaler
    gc.enable()
    assert alive() is None


def test_a_full_cache_lets_its_plans_go():
    cache = PlanCache(MIB)
    plans = weakref.WeakSet(
        cache.plan_for(SCALERS[0], TransformOptions.parse({"gamma": gamma})) for gamma in range(500)
    )
    assert 0 < sum(plan.nbytes for plan in plans) <= MIB
