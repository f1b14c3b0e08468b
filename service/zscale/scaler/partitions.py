"""How a version's partitions are folded into one summary, and the bytes of a stored partition."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from io import BytesIO
from typing import NamedTuple, Self

import numpy as np
import orjson

from zscale.errors import Conflict, InvalidOption
from zscale.options.service import PublishOptions
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import FIELDS, Floats, Moments
from zscale.stats.sketch import Sketch
from zscale.stats.summary import MOMENT_BYTES, Summary


@dataclass(frozen=True, slots=True)
class FoldOptions:
    """Which partitions a version keeps, and how much each of them weighs."""

    window: int | None = None
    half_life: float | None = None

    @property
    def decay(self) -> float:
        """What a partition's weight is multiplied by for each later one."""
        return 1.0 if self.half_life is None else float(0.5 ** (1 / self.half_life))

    @property
    def depends_on_order(self) -> bool:
        """Whether the order of the partitions' names decides the statistics."""
        return self.window is not None or self.half_life is not None

    def as_options(self) -> dict[str, float]:
        """Those that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def changed_by(self, options: PublishOptions) -> Self:
        """These options, with those that a request gives. `false` turns one off."""
        given = options.given("window", "half_life")
        return replace(self, **{name: value or None for name, value in given.items()})

    def check_kept_by(self, options: PublishOptions) -> None:
        """Raise `Conflict` if an append asks for other options than these."""
        asked = self.changed_by(options)
        for name in ("window", "half_life"):
            own, given = getattr(self, name), getattr(asked, name)
            if own != given:
                raise Conflict(
                    f"The option {name!r} is {given or 'false'}, but the latest version has "
                    f"{own or 'none'}. Leave it out, or change it first with 'from_version'."
                )

    def check_scaler(self, fitted: FittedScaler) -> None:
        """Refuse a decay together with options that need each value to count once."""
        if self.half_life is None:
            return
        if any(fitted.sketched):
            raise InvalidOption(
                "'half_life' weights the partitions, and a quantile sketch cannot take weights. "
                "Use 'window' instead, or use neither 'quantiles', nor a 'method' or 'fill' that "
                "needs a median or other quantiles."
            )
        if fitted.recipe.ddof:
            raise InvalidOption(
                "'half_life' weights the partitions, so there is no number of values from which "
                "'ddof' could take 1. Use ddof=0, or 'window' instead."
            )

    def fold(self, summaries: Iterable[Summary]) -> Summary:
        """The summary of one or more partitions, which come first to last.

        It goes strictly from left to right. So the fold of all but the last partition may stand
        in for those partitions, and the result has the same bits.
        """
        return reduce(lambda total, later: total.merge(later, decay=self.decay), summaries)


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
    if summary.labels or summary.sketches or unfaded is not None or summary.label_counts:
        sketches = summary.sketches or ()
        header = {
            "labels": summary.labels,
            "sketch_sizes": [
                [sketch.nbytes if sketch else 0 for sketch in row] for row in sketches
            ],
            "unfaded_count": None if unfaded is None else unfaded.tolist(),
            **({"label_counts": summary.label_counts} if summary.label_counts else {}),
        }
        contents = (sketch.to_bytes() for row in sketches for sketch in filter(None, row))
        details = b"".join([orjson.dumps(header), b"\n", state[:, 1:].tobytes(), *contents])
    features = orjson.dumps(summary.features)
    return EncodedSummary(summary.n_samples, features, state[:, 0].tobytes(), details)


def decode(encoded: EncodedSummary, like: Summary) -> Summary:
    """The stored summary, with the features and sketches of `like`, a version's summary.

    Since the partition was stored, a version may have gained or dropped features, or dropped
    sketches.
    """
    features = tuple(orjson.loads(encoded.features))
    state, labels, sketches = _state(encoded.pooled, len(features)), (), None
    unfaded, label_counts = None, {}
    if encoded.details is not None:
        details = BytesIO(encoded.details)
        header = orjson.loads(details.readline())
        labels, label_counts = tuple(header["labels"]), header.get("label_counts", {})
        of_groups = details.read(len(labels) * len(features) * MOMENT_BYTES)
        state = np.concatenate([state, _state(of_groups, len(features))], axis=1)
        if header["unfaded_count"] is not None:
            unfaded = np.array(header["unfaded_count"], np.float64)
        if like.sketches is not None:
            sketches = (
                tuple(
                    tuple(Sketch.from_bytes(details.read(size)) if size else None for size in row)
                    for row in header["sketch_sizes"]
                )
                or None
            )
    summary = Summary(
        features, encoded.n_samples, Moments(state), labels, sketches, unfaded, label_counts
    )
    return summary.select(like.features, like.sketched)


def pooled_moments(partitions: Sequence[tuple[bytes, bytes]], features: Sequence[str]) -> Moments:
    """Moments shaped [partitions, features], from each partition's `features` and `pooled`."""
    moments = Moments.empty(len(partitions), len(features))
    for row, (names, pooled) in enumerate(partitions):
        stored = tuple(orjson.loads(names))
        summary = Summary(stored, 0, Moments(_state(pooled, len(stored)))).select(features)
        moments.state[:, row] = summary.moments.state[:, 0]
    return moments


def _state(content: bytes, width: int) -> Floats:
    return np.frombuffer(content, _FLOAT).reshape(len(FIELDS), -1, width)
