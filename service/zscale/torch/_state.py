"""The layer's state: its scaler as a tensor, and its learned gamma and beta as a scaler."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zscale.errors import Conflict, listed
from zscale.io.labels import canonical_label, split_label
from zscale.local.scaler import Scaler
from zscale.stats.moments import Floats

# Upper bounds on the parts of a scaler document.
_FIXED_BYTES, _BYTES_PER_NAME, _BYTES_PER_STATISTIC, _BYTES_PER_KNOT = 4096, 128, 384, 52


def encode_scaler(scaler: Scaler) -> Tensor:
    """The scaler's document without sketches, padded with spaces.

    DistributedDataParallel and torch.distributed.checkpoint copy into existing tensors. So the
    size follows from the scaler's shape, and not from the number of digits in its statistics.
    """
    fitted, document = scaler._fitted, scaler.to_json(sketches=False).encode()
    curves = [len(curve.x) for curve in fitted.learned.all_curves()]
    # Ties in the data reduce the number of knots, so that is rounded up generously.
    knots = len(curves) * _round_up(max(curves, default=0), 64, factor=4)
    statistics = (1 + len(fitted.label_rows)) * len(fitted.features)
    names = len(fitted.features) + len(fitted.label_rows)
    size = _FIXED_BYTES + _BYTES_PER_NAME * names + _BYTES_PER_STATISTIC * statistics
    size = _round_up(len(document), size + _BYTES_PER_KNOT * knots, factor=2)
    return text_tensor(document.ljust(size))


def decode_scaler(state: Tensor) -> Scaler:
    return Scaler.from_json(state.to("cpu", torch.uint8).numpy().tobytes().rstrip())


def text_tensor(text: bytes) -> Tensor:
    return torch.frombuffer(bytearray(text), dtype=torch.uint8)


def _round_up(number: int, smallest: int, factor: int) -> int:
    """The first of `smallest`, `smallest * factor`, ... that is at least `number`."""
    return smallest if smallest >= number else _round_up(number, smallest * factor, factor)


def check_same_layout(saved: Scaler, current: Scaler) -> None:
    """Raise unless both have the same features and labels, in the same order."""
    saved_labels, labels = (list(each._fitted.label_rows) for each in (saved, current))
    if saved.features != current.features:
        kind, theirs, ours = "features", saved.features, current.features
    elif _canonical(saved_labels) != _canonical(labels):
        kind, theirs, ours = "labels", saved_labels, labels
    else:
        return
    raise Conflict(
        f"The saved layer has the {kind} {listed(theirs)}, but this one has {listed(ours)}. "
        "Make it from a scaler with the same."
    )


def _canonical(labels: list[str]) -> list[list[str]]:
    """Labels in one spelling, because older releases spelled timestamps differently."""
    return [list(map(canonical_label, split_label(label))) for label in labels]


def stored_parameter(scaler: Scaler, name: str) -> Floats:
    """The scaler's gamma or beta, in the shape of the parameter."""
    fitted = scaler._fitted
    shape = 1 + len(fitted.label_rows), len(fitted.features)
    table = np.broadcast_to(getattr(fitted.parameters, name), shape)
    return table[1:] if fitted.label_rows else table[0]


def with_parameters(scaler: Scaler, parameters: dict[str, Tensor]) -> Scaler:
    """The scaler with these parameters. An entry that was only rounded keeps its exact value."""
    options: dict[str, Any] = {}
    for name, parameter in parameters.items():
        learned, stored = parameter.detach().cpu(), torch.tensor(stored_parameter(scaler, name))
        is_kept = (learned == stored.to(learned)) | (learned == stored.float().to(learned))
        if not is_kept.all():
            values = torch.where(is_kept, stored, learned.double()).tolist()
            if labels := scaler._fitted.label_rows:
                options[f"group_{name}"] = dict(zip(labels, values, strict=True))
            else:
                options[name] = values
    return scaler.derive(**options) if options else scaler
