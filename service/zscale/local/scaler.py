"""The scaler that Python programs hold, and fitting one in process."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, Unpack, final, overload

import orjson
from numpy.typing import NDArray

from zscale.engine.drift import drift
from zscale.engine.export.onnx import to_onnx
from zscale.engine.fit import build as fitting
from zscale.engine.options import (
    DeriveOptions,
    DriftOptions,
    FitOptions,
    InverseOptions,
    TransformOptions,
)
from zscale.engine.scaler import derive, document
from zscale.engine.scaler.describe import describe
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.transform.transform import Transformation
from zscale.errors import InvalidOption, Unreadable, listed
from zscale.formats.source import notices_as_json
from zscale.limits import UNLIMITED
from zscale.local import calls
from zscale.local.data import Data, FilePath, destination, take
from zscale.local.keywords import (
    DeriveKeywords,
    DriftKeywords,
    FitKeywords,
    InverseKeywords,
    TransformKeywords,
)


def fit(data: Any, **options: Unpack[FitKeywords]) -> Scaler:
    """Learn the statistics of lists, an array, a frame or a file, with no service."""
    with calls.opened(take(data, options)) as source:
        parsed = FitOptions.parse(calls.with_own_options(source, options))
        fitted, notices = fitting.fit(source, parsed, UNLIMITED)
    calls.warn(notices)
    return Scaler(fitted)


@final
class Scaler:
    """Fitted statistics, and the options that read them. Immutable, so safe to share.

    Get one from `zscale.fit`, `Client.pull` or a `from_` method.
    """

    __slots__ = ("_fitted",)

    def __init__(self, fitted: FittedScaler) -> None:
        if not isinstance(fitted, FittedScaler):
            raise TypeError("Get a Scaler from zscale.fit, Client.pull or Scaler.from_json.")
        self._fitted = fitted

    @property
    def features(self) -> list[str]:
        """The names of the fitted columns, in order."""
        return list(self._fitted.features)

    @property
    def n_samples(self) -> int | None:
        """How many samples were fitted; None for known statistics."""
        return self._fitted.n_samples

    @property
    def digest(self) -> str:
        """A hash of all that determines the results."""
        return self._fitted.digest

    @property
    def options(self) -> dict[str, Any]:
        """Every option in force."""
        return deepcopy(dict(self._fitted.recipe))

    @property
    def statistics(self) -> dict[str, NDArray[Any]]:
        """`count`, `missing`, `mean`, `var`, `std`, `min`, `max`, `center` and `scale`."""
        return deepcopy(dict(describe(self._fitted)["statistics"]))

    @property
    def groups(self) -> dict[str, dict[str, NDArray[Any]]]:
        """The statistics of each group that has its own."""
        return deepcopy(dict(describe(self._fitted).get("groups", {})))

    @overload
    def transform(
        self, data: FilePath, *, output: FilePath, **options: Unpack[TransformKeywords]
    ) -> Path: ...
    @overload
    def transform(self, data: Data, **options: Unpack[TransformKeywords]) -> Data: ...
    def transform(self, data: Any, *, output: FilePath | None = None, **options: Any) -> Any:
        """`gamma * (x - center) / scale + beta`, as the kind of data that was given."""
        return self._apply(TransformOptions, data, output, options)

    @overload
    def inverse(
        self, data: FilePath, *, output: FilePath, **options: Unpack[InverseKeywords]
    ) -> Path: ...
    @overload
    def inverse(self, data: Data, **options: Unpack[InverseKeywords]) -> Data: ...
    def inverse(self, data: Any, *, output: FilePath | None = None, **options: Any) -> Any:
        """Undo a `transform` that had the same options."""
        return self._apply(InverseOptions, data, output, options)

    def drift(self, data: Any, **options: Unpack[DriftKeywords]) -> dict[str, Any]:
        """Report whether the data still looks like what was fitted."""
        with calls.opened(take(data, options)) as source:
            parsed = DriftOptions.parse(calls.with_own_options(source, options))
            report = drift(self._fitted, source, parsed, UNLIMITED)
        calls.warn(report["warnings"])
        return report | {"warnings": notices_as_json(report["warnings"])}

    def derive(self, **options: Unpack[DeriveKeywords]) -> Scaler:
        """The same statistics with other options, such as a newly learned gamma and beta."""
        parsed = DeriveOptions.parse(options)
        if parsed.mean is not None:
            raise InvalidOption("'mean' makes a scaler of its own. Use Scaler.from_statistics.")
        return _announced(derive.from_scaler(self._fitted, parsed))

    @staticmethod
    def from_statistics(**options: Unpack[DeriveKeywords]) -> Scaler:
        """A scaler with a known `mean`, and `std` or `var`."""
        parsed = DeriveOptions.parse(options)
        if parsed.mean is None:
            raise InvalidOption("Known statistics are 'mean' and one of 'std' and 'var'.")
        return _announced(derive.from_statistics(parsed, UNLIMITED))

    def to_json(self) -> str:
        """The scaler document, which the service exports and imports too."""
        return document.export(self._fitted).decode()

    @staticmethod
    def from_json(text: str | bytes) -> Scaler:
        """Read a scaler document. One that was damaged or edited is refused."""
        try:
            fields = orjson.loads(text)
        except orjson.JSONDecodeError:
            fields = None
        if not isinstance(fields, dict):
            raise Unreadable("This is not a scaler document. Pass the text that to_json gave.")
        return Scaler(document.imported(fields, UNLIMITED))

    def to_onnx(self) -> bytes:
        """An ONNX model of `transform`. Needs the extra `onnx`."""
        return to_onnx(self._fitted)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn scaler with the same results. Needs the extra `sklearn`."""
        from zscale.engine.export.sklearn import to_sklearn

        return to_sklearn(self._fitted)

    @staticmethod
    def from_sklearn(estimator: Any) -> Scaler:
        """The scaler with the results of a fitted scikit-learn scaler."""
        from zscale.engine.export.sklearn import from_sklearn

        return Scaler(from_sklearn(estimator))

    def __add__(self, other: Scaler) -> Scaler:
        """The scaler of both one's data and the other's."""
        if not isinstance(other, Scaler):
            return NotImplemented
        return Scaler(self._fitted + other._fitted)

    def __radd__(self, start: Literal[0]) -> Scaler:
        """`sum` starts from 0."""
        return self if type(start) is int and start == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """Equal scalers give the same results, and rest on as many samples."""
        if not isinstance(other, Scaler):
            return NotImplemented
        return (self.digest, self.n_samples) == (other.digest, other.n_samples)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Callable[[str], Scaler], tuple[str]]:
        """Inside a pickled pipeline it travels as its document, which later releases read."""
        return Scaler.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        fitted = self._fitted
        basis = "known statistics" if fitted.summary is None else f"{self.n_samples:,} samples"
        groups = f" in {len(fitted.labels):,} groups" if fitted.labels else ""
        return f"<Scaler: {fitted.method}, of {listed(fitted.features)}, from {basis}{groups}>"

    def _apply(
        self,
        model: type[TransformOptions | InverseOptions],
        data: Any,
        output: FilePath | None,
        keywords: Mapping[str, Any],
    ) -> Any:
        taken = take(data, keywords)
        path = destination(taken, output)
        with calls.opened(taken) as source:
            options = model.parse(calls.with_own_options(source, keywords))
            call = Transformation(self._fitted, options)

            def fields() -> dict[str, Any]:
                return {**call.echo(), "warnings": notices_as_json(call.notices)}

            answer = calls.answer(taken, source, call.results(source, UNLIMITED), fields, path)
        calls.warn(call.notices)
        return answer


def _announced(fitted: FittedScaler) -> Scaler:
    calls.warn(fitted.notices())
    return Scaler(fitted)
