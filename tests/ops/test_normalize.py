import io
import json
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fitting import Parts
from zscale.errors import InvalidData, InvalidOption, TooLarge
from zscale.io import formats
from zscale.io.results import to_array
from zscale.io.source import AnswerContext
from zscale.limits import UNLIMITED, Limits
from zscale.ops.normalize import denormalize, normalize
from zscale.options import DenormalizeOptions, NormalizeOptions

IMAGES = np.random.default_rng(0).normal(5, 3, size=(2, 6, 3, 4))
KINDS = [
    {"kind": "batch", "feature_axis": 1},
    {"kind": "batch", "feature_axis": 0},
    {"kind": "layer", "from_axis": 1},
    {"kind": "layer", "from_axis": 0},
    {"kind": "rms", "from_axis": -1},
    {"kind": "instance", "feature_axis": 1},
    {"kind": "instance", "feature_axis": -1},
    {"kind": "group", "feature_axis": 1, "num_groups": 3},
]
shapes = st.lists(st.integers(1, 5), min_size=3, max_size=5).map(lambda s: (*s[:-1], s[-1] + 2))


def normalized(data, **options):
    result, fields = normalize(Parts(data), NormalizeOptions.parse(options), UNLIMITED)
    return {**fields, "data": to_array(result), "codes": [n.code for n in fields["warnings"]]}


def call(operation, body, accept=None, limits=UNLIMITED, **query):
    """From bytes to bytes, as a route does it."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    sent, source, _ = formats.open_body(io.BytesIO(body), None, limits)
    model = NormalizeOptions if operation is normalize else DenormalizeOptions
    result, fields = operation(source, model.parse({**source.options, **query}), limits)
    (accept or sent).write([result], AnswerContext(source, lambda: fields), out := io.BytesIO())
    return out.getvalue()


def by_onnxruntime(operator, *inputs, outputs=1, **attributes):
    feed = {f"in{i}": np.asarray(array, np.float32) for i, array in enumerate(inputs)}
    names = [f"out{i}" for i in range(outputs)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(operator, list(feed), names, epsilon=1e-5, **attributes)],
        "norm",
        *(
            [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in group]
            for group in (feed, names)
        ),
    )
    opset = onnx.helper.make_opsetid("", 23)
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=11)
    onnxruntime.disable_telemetry_events()
    for value, array in zip(model.graph.input, feed.values(), strict=True):
        value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, 1, array.shape))
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]


def arrays(shape, parameter_shape):
    rng = np.random.default_rng(shape)
    spread_out = rng.normal(size=shape) + 3 * np.arange(shape[-1]) - shape[-1]
    return spread_out, *rng.normal(size=(2, *parameter_shape))


@pytest.mark.parametrize("kind", ["batch", "instance", "group"])
@given(shapes, st.integers(1, 3), st.booleans())
def test_norms_by_feature_agree_with_onnxruntime(kind, shape, groups, channels_last):
    shape = (shape[0], shape[1] * groups, *shape[2:])
    x, gamma, beta = arrays(shape, shape[1:2])
    options = {"num_groups": groups} if kind == "group" else {}
    running, training = ([beta, gamma**2], {"training_mode": 1, "outputs": 3})
    extra, attributes = (running, training) if kind == "batch" else ([], options)
    expected = by_onnxruntime(f"{kind.title()}Normalization", x, gamma, beta, *extra, **attributes)
    axis = -1 if channels_last else 1
    x, expected = np.moveaxis(x, 1, axis), np.moveaxis(expected, 1, axis)
    answer = normalized(x, kind=kind, feature_axis=axis, gamma=gamma, beta=beta, **options)
    np.testing.assert_allclose(answer["data"], expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "operator"), [("layer", "Layer"), ("rms", "RMS")])
@given(shapes, st.integers(-3, 2))
def test_norms_of_the_last_axes_agree_with_onnxruntime(kind, operator, shape, axis):
    x, gamma, beta = arrays(shape, shape[axis:])
    parameters = {"gamma": gamma, "beta": beta} if kind == "layer" else {"gamma": gamma}
    expected = by_onnxruntime(f"{operator}Normalization", x, *parameters.values(), axis=axis)
    answer = normalized(x, kind=kind, from_axis=axis, **parameters)
    np.testing.assert_allclose(answer["data"], expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(3000, 40), (70, 1501), (3, 50_000)])
@pytest.mark.parametrize(("kind", "axis"), [("batch", 0), ("layer", 1)])
def test_data_of_many_blocks_and_batches_agrees_with_numpy(shape, kind, axis):
    x = np.random.default_rng(1).normal(size=shape)
    options = NormalizeOptions.parse({"kind": kind, "ddof": 1, "eps": 0})
    result, _ = normalize(Parts(*np.array_split(x, 3)), options, UNLIMITED)
    expected = (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True, ddof=1)
    np.testing.assert_allclose(result.values, expected, atol=1e-12)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_center_and_scale_broadcast_against_the_data(options):
    answer = normalized(IMAGES, **options)
    np.testing.assert_allclose(answer["data"] * answer["scale"] + answer["center"], IMAGES)


@pytest.mark.parametrize("format_", [formats.JSON, formats.NPZ], ids=["json", "npz"])
@pytest.mark.parametrize("options", KINDS, ids=str)
def test_the_answer_sent_back_is_undone(options, format_):
    mask = np.random.default_rng(2).random(IMAGES.shape) < 0.8
    body = {"data": IMAGES.tolist(), "mask": mask.tolist(), "gamma": 2, "beta": -1, **options}
    back = json.loads(call(denormalize, call(normalize, body, format_), formats.JSON))
    np.testing.assert_allclose(back["data"], IMAGES)


def test_a_flat_list_is_one_feature_or_one_row():
    for kind in ("batch", "layer"):
        answer = json.loads(call(normalize, {"data": [1, 3], "kind": kind, "eps": 0}))
        assert (answer["data"], answer["center"]) == ([-1, 1], [2])
        assert json.loads(call(denormalize, answer))["data"] == [1, 3]


def test_types_are_kept_or_chosen():
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 12)
    assert normalized(pixels.astype(np.float16), kind="layer")["data"].dtype == np.float32
    answer = call(normalize, pixels.tolist(), formats.NPZ, kind="layer", dtype="float32")
    back = np.load(io.BytesIO(call(denormalize, answer, dtype="uint8")))["data"]
    assert (back.dtype, back.tolist()) == (np.uint8, pixels.tolist())


def test_a_table_keeps_its_other_columns_and_is_undone_by_name():
    records = [{"id": "p", "a": 1, "b": 30}, {"id": "q", "a": 3, "b": 10}]
    options = {"kind": "batch", "eps": 0, "features": ["b", "a"], "gamma": [5, 2]}
    answer = json.loads(call(normalize, {"data": records, **options, "beta": {"a": 1}}))
    assert answer["data"] == [{"id": "p", "a": -1, "b": 5}, {"id": "q", "a": 3, "b": -5}]
    assert (answer["features"], answer["center"]) == (["a", "b"], [[2, 20]])
    answer["data"] = [dict(reversed(record.items())) for record in answer["data"]]
    assert json.loads(call(denormalize, answer))["data"] == records


def test_a_table_answered_as_an_array_is_undone():
    answer = call(normalize, b"a,b\n1,30\n3,10\n", formats.NPZ, kind="batch", gamma={"b": 2})
    back = json.loads(call(denormalize, answer, formats.JSON))
    np.testing.assert_allclose(back["data"], [[1, 30], [3, 10]])


def test_a_table_in_many_batches_is_normalized_as_one():
    rows = 400_000
    table = pa.table({"name": ["p", "q"] * (rows // 2), "x": np.arange(rows, dtype=float)})
    with pa.ipc.new_stream(body := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, rows // 4)
    answer = pa.ipc.open_stream(call(normalize, body.getvalue(), kind="batch")).read_all()
    x = table["x"].to_numpy()
    np.testing.assert_allclose(answer["x"], (x - x.mean()) / x.std(), atol=1e-12)
    assert answer["name"].equals(table["name"])


def test_records_may_bring_a_key_late():
    padded = json.dumps({"a": 1, "note": "." * 1000})
    lines = [padded] * 9000 + ['{"a": 1, "b": 2}', '{"a": 1, "b": 4}']
    answer = json.loads(
        call(normalize, "\n".join(lines).encode(), formats.JSON, kind="batch", eps=0)
    )
    assert [record["b"] for record in answer["data"][-3:]] == [None, -1, 1]


def test_missing_values_and_padding_stay_out_of_the_statistics():
    data = [[1, np.nan, 3, np.inf], [7, 7, 7, 7]]
    answer = normalized(data, kind="layer", eps=0, gamma=2, mask=[[1, 1, 1, 0], [0, 0, 0, 0]])
    np.testing.assert_array_equal(answer["data"], [[-2, np.nan, 2, np.inf], [7, 7, 7, 7]])
    assert (answer["center"].tolist(), answer["scale"].tolist()) == ([[2], [0]], [[1], [1]])
    assert answer["codes"] == []


def test_a_mask_may_lack_the_last_axes_or_the_features():
    x, steps = np.random.default_rng(3).normal(size=(2, 3, 4)), [[1, 1, 1, 0], [1, 1, 1, 0]]
    options = {"kind": "batch", "feature_axis": 1}
    short = normalized(x, mask=steps, **options)["center"]
    np.testing.assert_allclose(short.ravel(), x[..., :3].mean((0, 2)))
    np.testing.assert_allclose(
        normalized(x, mask=[1, 0], **options)["center"].ravel(), x[0].mean(1)
    )
    with pytest.raises(InvalidOption, match=r"shape \[2, 1, 4\] or \[2, 4, 1\]"):
        normalized(np.ones((2, 4, 4)), mask=steps, **options)


@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e170, 1e300])
def test_values_whose_squares_leave_float64_are_still_right(unit):
    data = [[3 * unit, 4 * unit], [3, 4]]
    np.testing.assert_allclose(normalized(data, kind="layer", eps=0)["data"], [[-1, 1]] * 2)
    expected = [[3 / 12.5**0.5, 4 / 12.5**0.5]] * 2
    np.testing.assert_allclose(normalized(data, kind="rms", eps=0)["data"], expected)


def test_a_small_spread_on_a_large_offset_is_exact():
    row = [1e9 + step / 10 for step in range(50)]
    mean = sum(map(Fraction, row)) / 50
    variance = sum((Fraction(value) - mean) ** 2 for value in row) / 50
    scale = normalized([row], kind="layer", eps=0)["scale"]
    assert scale.item() ** 2 == pytest.approx(float(variance), rel=1e-12)


@pytest.mark.parametrize(
    ("data", "options", "expected", "code"),
    [
        ([[0.1] * 3], {"kind": "layer", "eps": 0}, [[0, 0, 0]], "constant_values"),
        ([[0.0, 0.0]], {"kind": "rms", "eps": 0}, [[0, 0]], "constant_values"),
        ([[90, 60]], {"kind": "batch", "ddof": 1}, [[0, 0]], "single_value"),
        ([[-3, 3]], {"kind": "layer", "eps": 16}, [[-0.6, 0.6]], "large_eps"),
        ([[np.nan, np.nan]], {"kind": "layer"}, [[np.nan, np.nan]], "no_values"),
        ([[4, 5]], {"kind": "layer", "mask": [0]}, [[4, 5]], "no_values"),
    ],
)
def test_a_doubtful_statistic_gets_a_warning(data, options, expected, code):
    answer = normalized(data, **options)
    np.testing.assert_allclose(answer["data"], expected)
    assert answer["codes"] == [code]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "'kind' is required"),
        ({"kind": "batch"}, "needs 'feature_axis'"),
        ({"kind": "rms"}, "needs 'from_axis'"),
        ({"kind": "layer", "from_axis": 4}, "axes 0 to 3"),
        ({"kind": "layer", "feature_axis": 1}, "takes 'from_axis'"),
        ({"kind": "batch", "from_axis": 1}, "takes 'feature_axis'"),
        ({"kind": "instance", "feature_axis": 0}, "samples on axis 0"),
        ({"kind": "group", "feature_axis": 1}, "needs 'num_groups'"),
        ({"kind": "group", "feature_axis": 1, "num_groups": 4}, "divisor .* 6"),
        ({**KINDS[0], "num_groups": 2}, "for the kind 'group'"),
        ({**KINDS[4], "ddof": 1}, "must be 0"),
        ({**KINDS[0], "gamma": [1, 2, 3, 4]}, r"expected one number, or the shape \[6\]"),
        ({**KINDS[2], "gamma": [1, 2, 3, 4]}, r"the shape \[6, 3, 4\]"),
        ({**KINDS[2], "beta": {"x0": 1}}, "is an object"),
        ({**KINDS[0], "gamma": [1, True, 1, 1, 1, 1]}, "should be a number"),
        ({**KINDS[0], "gamma": [[1, 2], [3]]}, "of one length"),
        ({**KINDS[0], "beta": float("nan")}, "finite"),
        ({**KINDS[0], "mask": [1, 0, 1]}, r"expected the data's shape \[2, 6, 3, 4\]"),
    ],
)
def test_a_wrong_option_is_refused_with_what_was_expected(options, message):
    with pytest.raises(InvalidOption, match=message):
        normalized(IMAGES, **options)


@pytest.mark.parametrize("kind", ["layer", "rms", "batch"])
@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2], [3, "1e999"]], {}, "row 2 .* infinite"),
        ([["1e999"]], {}, "row 1 .* infinite"),
        ([[1, 2], [3, "x"]], {}, "row 2 holds 'x'"),
        ([], {}, "no values"),
        ([{"a": "text"}], {}, "No column of numbers"),
        ([[0, 1e-320], [1e-320, 0]], {"eps": 0}, "beyond what float64"),
        ([[0, 1], [1, 0]], {"gamma": 1e39, "dtype": "float32"}, "beyond what float32"),
    ],
)
def test_data_without_a_right_answer_is_refused(kind, data, options, message):
    with pytest.raises(InvalidData, match=message):
        call(normalize, {"data": data, "kind": kind, **options})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": [1, 0]}, "no inverse"),
        ({"scale": 0}, "positive"),
        ({"center": [1, 2]}, r"expected \[2, 1\]"),
        ({"center": None}, "'center' is required"),
    ],
)
def test_what_cannot_be_undone_is_refused(change, message):
    answer = json.loads(call(normalize, {"data": [[1, 2], [3, 5]], "kind": "layer"}))
    with pytest.raises(InvalidOption, match=message):
        call(denormalize, answer | change)


def test_data_past_the_limit_is_refused():
    options, limits = NormalizeOptions.parse({"kind": "layer"}), Limits(max_whole_bytes=1000)
    with pytest.raises(TooLarge, match="MAX_WHOLE_BYTES"):
        normalize(Parts(np.ones((10, 10)), np.ones((10, 10))), options, limits)
