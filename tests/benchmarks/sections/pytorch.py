"""The PyTorch layer beside a module with the same arithmetic, written by hand."""

import time
from importlib.util import find_spec

import zscale
from tests.benchmarks import report
from tests.benchmarks.rounds import interleave
from tests.benchmarks.samples import check

MOST_COST = 1.2
SHAPES = [(32, 3, 224, 224), (4096, 32), (64, 32)]
VALUES_PER_ROUND, MOST_CALLS = 20_000_000, 2000


def run(plan, folder):
    if not find_spec("torch"):
        print("\nPyTorch is not installed.")
        return
    import torch

    torch.set_num_threads(1)
    report.table(
        "On one core, in float32, by CPU time.", "work", "shape", "layer", "by hand", "cost"
    )
    for shape in SHAPES:
        x = torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 255
        scaler = zscale.fit(x.numpy(), feature_axis=1)
        calls = max(plan.size(min(VALUES_PER_ROUND // x.numel(), MOST_CALLS)), 1)
        for trainable in (False, True):
            layer = zscale.torch.Standardize(scaler, trainable=trainable)
            by_hand = hand_written(scaler, x.dim(), trainable)
            check("the layer", layer(x).detach(), by_hand(x).detach().numpy(), 1e-5)
            sides = {"layer": cpu_timed(layer, x, calls), "by hand": cpu_timed(by_hand, x, calls)}
            seconds = interleave(sides, plan.rounds)
            report.row(
                "trainable, with gradients" if trainable else "frozen",
                " x ".join(map(str, shape)),
                *(report.duration(seconds.median(side)) for side in sides),
                report.at_most(seconds.ratio("layer", "by hand"), MOST_COST),
            )


def hand_written(scaler, rank, trainable):
    import torch

    class ByHand(torch.nn.Module):
        def __init__(self):
            super().__init__()
            for name in ("mean", "std"):
                row = torch.tensor(scaler.statistics[name], dtype=torch.float32)
                self.register_buffer(name, row.reshape(-1, *[1] * (rank - 2)))
            self.gamma = torch.nn.Parameter(torch.ones_like(self.mean))
            self.beta = torch.nn.Parameter(torch.zeros_like(self.mean))

        def forward(self, x):
            z = (x - self.mean) / self.std
            return z * self.gamma + self.beta if trainable else z

    return ByHand()


def cpu_timed(module, x, calls):
    """A function that returns the CPU seconds of one call, with its gradients if it has any."""

    def measure():
        start = time.process_time()
        for _ in range(calls):
            if (y := module(x)).requires_grad:
                y.backward(x)
        return (time.process_time() - start) / calls

    return measure
