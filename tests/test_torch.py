"""The layer gives the scaler's numbers, learns gamma and beta, and behaves as a module."""

import copy
import doctest
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import zscale
from tests.recipes import recipe_cases

torch = pytest.importorskip("torch", reason="PyTorch is missing; install it with pip")

from zscale.torch import Standardize  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

NAN = float("nan")
IMAGES = torch.randn(8, 3, 4, 3, generator=torch.Generator().manual_seed(0)) * 9 + 50
CLASSES = torch.arange(8) % 2
TABLE = zscale.fit([[1, 10], [3, 30]])
GROUPED = zscale.fit([0, 2, 10, 30], groups=list("aabb"))


@settings(max_examples=30)
@given(case=recipe_cases())
@pytest.mark.parametrize("trainable", [False, True])
def test_random_recipes_agree_with_their_definitions(case, trainable):
    scaler = case.fit()
    layer = Standardize(scaler, trainable=trainable).requires_grad_(False)
    groups = None if case.groups is None else torch.tensor(case.groups)
    scaled = layer(torch.tensor(case.new), groups)
    assert_allclose(scaled, case.expected(), 1e-9, 1e-9)
    expected = scaler.inverse(scaled.numpy(), **case.grouping)
    assert_allclose(layer.inverse(scaled, groups), expected, 1e-12, 1e-12)
    single = case.new.astype(np.float32)
    expected = scaler.transform(single, **case.grouping)
    assert_allclose(layer(torch.tensor(single), groups), expected, 1e-5, 1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_only_what_is_missing_is_filled(dtype):
    scaler = zscale.fit([1, 9], pre_transform="sqrt", fill=25, missing_values=-9.99)
    found = Standardize(scaler)(torch.tensor([NAN, -9.99, -1, 16], dtype=dtype))
    assert_array_equal(found, [3, 3, NAN, 2])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_features_are_on_the_axis_that_was_fitted(axis):
    scaler = zscale.fit(IMAGES.numpy(), feature_axis=axis, gamma=2)
    layer = Standardize(scaler)
    assert_allclose(layer(IMAGES), scaler.transform(IMAGES.numpy()), 1e-5, 1e-5)
    assert_allclose(layer.inverse(layer(IMAGES)), IMAGES, 1e-6)
    assert layer(IMAGES).is_contiguous()


def test_a_row_a_flat_list_and_a_sequence_of_rows():
    assert Standardize(TABLE)(torch.tensor([4, 10])).tolist() == [2, -1]
    assert Standardize(zscale.fit([1, 3]))(torch.tensor([4, 1])).tolist() == [2, -1]
    layer = Standardize(TABLE.derive(feature_axis=-1))
    assert layer(torch.tensor([[[4, 10]]])).tolist() == [[[2, -1]]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_casting_a_model_keeps_the_statistics_and_results_have_the_inputs_type(dtype):
    scaler = zscale.Scaler.from_statistics(mean=[101_325], std=[50_000])
    model = torch.nn.Sequential(Standardize(scaler, trainable=True)).to(dtype)
    assert model(torch.tensor([151_325.0])).tolist() == [1]
    result = model(torch.tensor([1024], dtype=dtype))
    assert (result.dtype, result) == (dtype, torch.tensor([-100_301 / 50_000], dtype=dtype))
    assert model[0].to_scaler() == scaler


@pytest.mark.parametrize(
    ("mean", "std", "x", "options"),
    [
        (1e9 + 20.5, 10, torch.tensor([1e9, 1e9 + 64]), {}),
        (1e9 + 20.5, 10, torch.tensor([1e9, NAN]), {"fill": "mean"}),
        (1e9 + 20.5, 10, torch.tensor([10**9 + 1, 10**9 + 2]), {}),
        (1e40, 1e39, torch.tensor([0.0, 1e38]), {}),
        (120.5, 60, torch.tensor([0, 255], dtype=torch.uint8), {}),
    ],
)
def test_float32_does_not_round_the_centre(mean, std, x, options):
    found = Standardize(zscale.Scaler.from_statistics(mean=[mean], std=std, **options))(x)
    assert found.dtype == torch.float32
    assert_allclose(found, ((x.double() - mean) / std).nan_to_num(0), 1e-6)


def test_the_layer_follows_the_device_of_its_input_and_can_be_moved():
    x = torch.empty(4, device="meta")
    layer = Standardize(GROUPED, trainable=True)
    assert layer(x, torch.tensor([0, 0, 1, 1])).is_meta
    frozen = Standardize(GROUPED).to("meta").to_empty(device="cpu")
    assert frozen(torch.tensor([3.0]), torch.tensor([0])).tolist() == [2]


def test_gradients_reach_the_input():
    recipes = {"x0": {"pre_transform": "yeo_johnson", "power": 0.5}, "x1": {"clip": 9}}
    recipes["x2"] = {"method": "quantile_normal"}
    layer = Standardize(zscale.fit([[-1, 1, 1], [3, 4, 5]], per_feature=recipes, gamma=2))
    x = torch.tensor([[0, 2, 2], [-0.5, 3, 4]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(layer, x)
    assert torch.autograd.gradcheck(layer.inverse, layer(x).detach().requires_grad_())


@pytest.mark.parametrize(
    "options", [{"groups": CLASSES.numpy()}, {"group_gamma": {0: 1, 1: 1}}], ids=["own", "shared"]
)
def test_a_gamma_and_beta_are_learned_for_each_class(options):
    images, labels = IMAGES.numpy(), CLASSES.numpy()
    scaler = zscale.fit(images, feature_axis=1, **options)
    wanted = scaler.derive(group_gamma={0: [1, 2, 3], 1: -1}, group_beta={1: 4})
    target = torch.tensor(wanted.transform(images, groups=labels))
    layer = Standardize(scaler, trainable=True)
    optimizer = torch.optim.SGD(layer.parameters(), lr=1.5)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(layer(IMAGES, CLASSES), target).backward()
        optimizer.step()
    assert_allclose(layer.gamma.detach(), [[1, 2, 3], [-1, -1, -1]], 1e-4)
    assert_allclose(layer.to_scaler().transform(images, groups=labels), target, 1e-4, 1e-4)


@pytest.mark.parametrize("trainable", [False, True])
def test_an_unseen_group_is_minus_one_where_the_scaler_pools_it(trainable):
    scaler = GROUPED.derive(unseen_group="pooled", with_std=False, gamma=2, group_gamma={"a": 3})
    layer, x = Standardize(scaler, trainable=trainable), torch.tensor([11.0, 11.0])
    assert layer(x, torch.tensor([0, -1])).tolist() == [30, 1]
    assert layer(x).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("scaler", "x", "groups", "error"),
    [
        (TABLE, [[1.0]], None, zscale.InvalidData),
        (TABLE, [[[1.0, 2.0]]], None, zscale.InvalidData),
        (TABLE, [[1.0, 2.0]], [0], zscale.InvalidOption),
        *((GROUPED, [1.0, 2.0], g, zscale.InvalidData) for g in (None, [0], [0, 2], [0, -1])),
        *((GROUPED, [1.0, 2.0], g, zscale.InvalidData) for g in ([0.0, 1.0], [True, False])),
    ],
)
def test_what_would_broadcast_or_wrap_around_is_refused(scaler, x, groups, error):
    with pytest.raises(error):
        Standardize(scaler)(torch.tensor(x), groups and torch.tensor(groups))


def test_a_gamma_of_0_has_no_inverse():
    with pytest.raises(zscale.InvalidOption, match="x1"):
        Standardize(TABLE.derive(gamma=[1, 0])).inverse(torch.ones(1, 2))


@pytest.mark.parametrize("saved_trainable", [False, True])
@pytest.mark.parametrize("trainable", [False, True])
def test_a_state_dict_restores_the_whole_scaler(saved_trainable, trainable):
    scaler = zscale.fit([[2, 5], [4, 9], [9, 9]], method="quantile_normal", gamma=0.1)
    saved = Standardize(scaler, trainable=saved_trainable)
    if saved_trainable:
        saved.beta.data += 0.5
        scaler = scaler.derive(beta=[0.5, 0.5])
    torch.save(torch.nn.Sequential(saved).state_dict(), file := io.BytesIO())
    model = torch.nn.Sequential(Standardize(TABLE, trainable=trainable))
    model.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert model[0].to_scaler() == scaler
    assert_allclose(model(torch.tensor([[3.0, 6.0]])).detach(), scaler.transform([[3, 6]]), 1e-6)


@pytest.mark.parametrize("other", [TABLE, zscale.fit([0, 2, 10, 30], groups=list("aacc"))])
def test_a_state_dict_of_other_features_or_labels_is_refused(other):
    layer = Standardize(GROUPED, trainable=True)
    with pytest.raises(zscale.Conflict):
        layer.load_state_dict(Standardize(other.derive(gamma=5), trainable=True).state_dict())
    assert layer.to_scaler() == GROUPED


def test_a_copy_or_a_pickle_works_and_names_nothing_private():
    layer = Standardize(TABLE, trainable=True)
    assert b"zscale.torch._" not in pickle.dumps(layer)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert twin(torch.tensor([[4, 10]])).tolist() == [[2, -1]]


@pytest.mark.parametrize("how", ["compile", "export"])
def test_the_layer_is_traced_as_one_graph(how):
    recipes = {"x0": {"pre_transform": "log"}, "x1": {"method": "quantile_normal"}}
    options = {"per_feature": recipes, "fill": "mean", "clip": 2, "missing_values": -1}
    scaler = zscale.fit(IMAGES.numpy(), feature_axis=1, groups=CLASSES.numpy(), **options)
    layer = Standardize(scaler.derive(unseen_group="pooled"), trainable=True)
    if how == "compile":  # the default backend would need a C++ compiler, and a minute
        traced = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    else:
        batch = {0: torch.export.Dim("batch")}
        traced = torch.export.export(
            layer, (IMAGES, CLASSES), dynamic_shapes=(batch, batch)
        ).module()
    assert_array_equal(
        traced(IMAGES[:5], CLASSES[:5]).detach(), layer(IMAGES, CLASSES).detach()[:5]
    )
    with pytest.raises(RuntimeError, match="groups"):
        traced(IMAGES, CLASSES - 2)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_any_tensor_is_accepted_as_data_and_in_options(dtype):
    def tensor(values):
        return torch.tensor(values, dtype=dtype, requires_grad=True)

    by_sample = {"weights": [1, 2, 1, 1], "groups": [1, 1, 2, 2], "mask": [[1], [1], [1], [1]]}
    options = by_sample | {"gamma": [2], "clip": 3}
    rows = [[1], [3], [4], [8]]
    tensors = {name: tensor(value) for name, value in options.items()}
    scaler = zscale.fit(tensor(rows), group_beta={1: tensor([5])}, **tensors)
    assert scaler == zscale.fit(rows, group_beta={1: [5]}, **options)
    assert_array_equal(TABLE.transform(tensor([[4, 10]])), [[2, -1]])


def test_the_example_in_the_docstring_runs():
    names = {"zscale": zscale, "torch": torch}
    example = doctest.DocTestParser().get_doctest(Standardize.__doc__, names, "layer", None, None)
    assert doctest.DocTestRunner(verbose=False).run(example) == (0, 2)


def test_a_gamma_that_is_kept_positive_by_a_parametrization_comes_back_as_it_is_used():
    layer = Standardize(TABLE, trainable=True)
    torch.nn.utils.parametrize.register_parametrization(layer, "gamma", torch.nn.Softplus())
    assert_allclose(layer.to_scaler().transform([[3, 30]]), [[np.log1p(np.e)] * 2], rtol=1e-6)


def test_text_labels_are_given_as_labels():
    layer = Standardize(GROUPED)
    assert layer(torch.tensor([2.0, 10.0]), labels=["a", "b"]).tolist() == [1, -1]
    with pytest.raises(zscale.InvalidData, match="labels="):
        layer(torch.ones(2), ["a", "b"])
    with pytest.raises(zscale.InvalidData, match="not whole numbers"):
        layer(torch.ones(2), labels=torch.tensor([0, 1]))


TWELVE = zscale.fit(np.arange(24.0) * 10, groups=np.arange(24) // 2)  # the means are 20 * label + 5


def test_whole_number_labels_are_never_taken_for_indices():
    layer, x, labels = Standardize(TWELVE), torch.tensor([40.0, 230.0]), torch.tensor([2, 11])
    indices = torch.tensor([layer.labels.index(label) for label in ("2", "11")])
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    assert layer(x, labels=labels).tolist() == layer(x, indices=indices).tolist() == [-1, 1]
    assert compiled(x, labels=labels).tolist() == [-1, 1]
    assert layer.inverse(torch.tensor([-1, 1]), labels=labels).tolist() == x.tolist()
    with pytest.raises(zscale.InvalidOption, match=r"labels=.*indices="):
        layer(x, labels)
    with pytest.raises(zscale.InvalidOption, match="only one"):
        layer(x, labels=labels, indices=indices)
    for unseen in (12, -1):
        with pytest.raises(zscale.InvalidData, match="none of"):
            layer(x, labels=torch.tensor([2, unseen]))


def test_a_state_dict_of_0_2_0_has_each_gamma_on_its_label():
    """Release 0.2.0 saved `Standardize(TWELVE, trainable=True)` with gamma set to label + 1."""
    state = torch.load(Path(__file__).parent / "export" / "twelve-groups-0.2.0.pt")
    labels = torch.arange(12)
    for trainable in (False, True):
        layer = Standardize(TWELVE, trainable=trainable)
        layer.load_state_dict(state)
        assert layer(labels * 20 + 10, labels=labels).tolist() == (labels + 1).tolist()


@pytest.mark.parametrize("fill", [None, "mean"])
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "quantile_normal"}]
    + [{"pre_transform": name} for name in ("sqrt", "asinh", "yeo_johnson")],
    ids=str,
)
def test_a_missing_value_adds_nothing_to_gradients(options, fill):
    layer = Standardize(zscale.fit([1, 2, 9], fill=fill, **options), trainable=True)

    def gradients(direction, values):
        x = torch.tensor(values, requires_grad=True)
        return torch.autograd.grad(direction(x)[-1], [x, layer.gamma, layer.beta])

    for direction, value in ((layer, 3.0), (layer.inverse, 0.1)):
        of_x, *of_parameters = gradients(direction, [NAN, value])
        expected_of_x, *expected = gradients(direction, [value])
        assert_allclose(of_x, [0, expected_of_x.item()], 1e-6)
        assert_allclose(torch.cat(of_parameters), torch.cat(expected), 1e-6)


@pytest.mark.parametrize("trainable", [False, True])
@pytest.mark.parametrize("way", ["meta", "inference mode", "distributed checkpoint"])
@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_layer_can_be_trained_after_each_way_of_loading(way, trainable, tmp_path):
    scaler = zscale.fit([[1 / 3, 1e-7], [np.pi, 2], [5, 5]], gamma=2)
    state = Standardize(scaler, trainable=trainable).state_dict()
    layer = Standardize(TABLE, trainable=trainable)
    if way == "meta":
        layer.to("meta").load_state_dict(state, assign=True)
    elif way == "inference mode":
        with torch.inference_mode():
            layer.load_state_dict(state)
    else:
        from torch.distributed import checkpoint

        checkpoint.save(state, checkpoint_id=tmp_path)
        checkpoint.load(state := layer.state_dict(), checkpoint_id=tmp_path)
        layer.load_state_dict(state)
    x = torch.tensor([[4.0, 1.0]], requires_grad=True)
    (results := layer(x)).sum().backward()
    assert_allclose(results.detach(), scaler.transform([[4, 1]]), 1e-6)
    assert layer.to_scaler() == scaler


TWO_RANKS = """
import os, sys, torch, zscale
from zscale.torch import Standardize

rank = 0 if os.fork() else 1
torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}", world_size=2, rank=rank)
scalers = [zscale.fit(values, method="quantile_uniform") for values in ([1, 3], [0.1, 7, 7, 9])]
layer = Standardize(scalers[rank], trainable=True)
model = torch.nn.parallel.DistributedDataParallel(layer)
for _ in range(2):
    (result := model(torch.tensor([2.0]))).backward()
print(f"{result.item()} {layer.to_scaler() == scalers[0]}\\n", end="", flush=True)
torch.distributed.barrier()
os._exit(0)
"""


def test_distributed_data_parallel_gives_every_rank_the_first_ones_scaler(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    command = [sys.executable, "-c", TWO_RANKS, tmp_path / "rendezvous"]
    ranks = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ranks.stdout == "0.5 True\n" * 2, ranks.stderr


def test_averaging_a_models_buffers_leaves_the_scaler_alone():
    layer, utils = Standardize(TABLE, trainable=True), torch.optim.swa_utils
    average = utils.AveragedModel(layer, avg_fn=utils.get_ema_avg_fn(0.9), use_buffers=True)
    for _ in range(3):
        average.update_parameters(layer)
    assert average(torch.tensor([[4, 10]])).tolist() == [[2, -1]]
