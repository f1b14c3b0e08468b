"""A partition's summary as the bytes that are stored. Numbers are little-endian float64."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple

import numpy as np
import orjson

from zscale.core.summary.moments import FIELDS, Floats, Moments
from zscale.core.summary.sketch import Sketch
from zscale.core.summary.summary import MOMENT_BYTES, Summary

_FLOAT = np.dtype("<f8")


class EncodedSummary(NamedTuple):
    """The pooled moments stand apart, so that a list of partitions need not read the rest."""

    n_samples: int
    features: bytes  # a JSON list
    pooled: bytes
    # A line of JSON that describes the rest, then the groups' moments, then the sketches.
    # None if there is nothing but the pooled moments.
    details: bytes | None


def encode(summary: Summary) -> EncodedSummary:
    state, details = summary.moments.state.astype(_FLOAT), None
    unfaded = summary.unfaded_count  # a pushed scaler has it if it was pulled from a decay
    if summary.labels or summary.sketches or unfaded is not None:
        sketches = summary.sketches or ()
        header = {
            "labels": summary.labels,
            "sketch_sizes": [[sketch.nbytes for sketch in row] for row in sketches],
            "unfaded_count": None if unfaded is None else unfaded.tolist(),
        }
        contents = (sketch.to_bytes() for row in sketches for sketch in row)
        details = b"".join([orjson.dumps(header), b"\n", state[:, 1:].tobytes(), *contents])
    features = orjson.dumps(summary.features)
    return EncodedSummary(summary.n_samples, features, state[:, 0].tobytes(), details)


def decode(encoded: EncodedSummary, like: Summary) -> Summary:
    """The stored summary, with the features and the reading of `like`, a version's summary.

    Since the partition was stored, a version may have gained or dropped features, dropped its
    sketches, or renamed its group column.
    """
    features = tuple(orjson.loads(encoded.features))
    state, labels, sketches = _state(encoded.pooled, len(features)), (), None
    unfaded = None
    if encoded.details is not None:
        details = BytesIO(encoded.details)
        header = orjson.loads(details.readline())
        labels = tuple(header["labels"])
        of_groups = details.read(len(labels) * len(features) * MOMENT_BYTES)
        state = np.concatenate([state, _state(of_groups, len(features))], axis=1)
        if header["unfaded_count"] is not None:
            unfaded = np.array(header["unfaded_count"], np.float64)
        if like.sketches is not None:
            sketches = tuple(
                tuple(Sketch.from_bytes(details.read(size)) for size in row)
                for row in header["sketch_sizes"]
            )
    summary = Summary(
        features, encoded.n_samples, Moments(state), labels, sketches, like.reading, unfaded
    )
    if features == like.features:
        return summary
    return replace(summary.select(like.features), reading=like.reading)


def pooled_moments(partitions: Sequence[tuple[bytes, bytes]], features: Sequence[str]) -> Moments:
    """Moments shaped [partitions, features], from each partition's `features` and `pooled`."""
    moments = Moments.empty(len(partitions), len(features))
    for row, (names, pooled) in enumerate(partitions):
        own = tuple(orjson.loads(names))
        summary = Summary(own, 0, Moments(_state(pooled, len(own)))).select(features)
        moments.state[:, row] = summary.moments.state[:, 0]
    return moments


def _state(content: bytes, width: int) -> Floats:
    return np.frombuffer(content, _FLOAT).reshape(len(FIELDS), -1, width)
