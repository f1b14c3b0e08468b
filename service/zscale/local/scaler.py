"""The scaler that Python programs hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, Unpack, final, overload

import orjson
from numpy.typing import NDArray

from zscale.errors import InvalidOption, Unreadable, listed
from zscale.export.onnx import to_onnx
from zscale.export.sql import to_sql
from zscale.io.source import notices_as_json
from zscale.limits import UNLIMITED
from zscale.local import calls
from zscale.local.data import Data, FilePath, FrameData, wrap_data
from zscale.local.docstrings import lists_options
from zscale.local.keywords import (
    DeriveKeywords,
    DriftKeywords,
    FitKeywords,
    InverseKeywords,
    Names,
    TransformKeywords,
)
from zscale.local.several import as_parts, open_any_data
from zscale.ops import fit as fitting
from zscale.ops.diff import diff
from zscale.ops.drift import drift
from zscale.options import DeriveOptions, DriftOptions, FitOptions, InverseOptions, TransformOptions
from zscale.options.export import ModelType, OnnxOptions, SqlDialect, SqlOptions
from zscale.scaler import derive, document, merge
from zscale.scaler.describe import (
    describe_categories,
    describe_schema,
    pooled_statistics,
    scaler_notices,
    statistics_by_group,
)
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.known_statistics import from_statistics


@final
class Scaler:
    """Fitted statistics, and the options that turn them into a transform.

    Get one from `zscale.fit`, `Client.pull` or a `from_` method, not from the constructor.
    A scaler never changes, so threads may share it. `a + b` and `sum(scalers)` merge scalers.

    Example:
        >>> scaler = zscale.fit([1, 5]) + zscale.fit([5, 1])
        >>> scaler.transform([7])
        [2.0]
    """

    __slots__ = ("_dataset_id", "_fitted", "_reporter", "_version")

    def __init__(
        self,
        fitted: FittedScaler,
        dataset_id: str | None = None,
        version: int | None = None,
        reporter: calls.Reporter | None = None,
    ) -> None:
        if not isinstance(fitted, FittedScaler):
            raise TypeError("Get a Scaler from zscale.fit, Client.pull or Scaler.from_json.")
        self._fitted, self._dataset_id, self._version = fitted, dataset_id, version
        self._reporter = reporter

    @property
    def dataset_id(self) -> str | None:
        """The dataset that this scaler was pulled from; None for any other scaler.

        Like `version`, it is no part of `==`, of the document or of a pickle.

        Example:
            >>> stored = client.fit("sky.rain", [1, 3])
            >>> client.pull("sky.rain").dataset_id
            'sky.rain'
        """
        return self._dataset_id

    @property
    def version(self) -> int | None:
        """The number of the version that was pulled; None for any other scaler.

        Example:
            >>> stored = client.fit("sky.wind", [1, 3])
            >>> client.pull("sky.wind", "latest").version
            1
        """
        return self._version

    @property
    def features(self) -> list[str]:
        """The names of the fitted columns, in order.

        Example:
            >>> zscale.fit({"age": [30, 40], "city": ["Oslo", "Rome"]}).features
            ['age']
        """
        return list(self._fitted.features)

    @property
    def schema(self) -> list[dict[str, Any]]:
        """Each column of the fitted table: its `name`, `type`, `role`, `reason` and `unit`.

        Example:
            >>> scaler = zscale.fit({"age": [30, 40], "city": ["Oslo", "Rome"]})
            >>> [column["role"] for column in scaler.schema]
            ['feature', 'passthrough']
        """
        return describe_schema(self._fitted)

    @property
    def outputs(self) -> list[str]:
        """The names of the result columns that the features produce, in order.

        Example:
            >>> zscale.fit({"age": [30, 40], "city": ["Oslo", "Rome"]}).outputs
            ['age']
        """
        return list(self._fitted.outputs)

    @property
    def categories(self) -> dict[str, dict[str, float]]:
        """For each categorical feature, the count of each label, in the order of the categories.

        Example:
            >>> zscale.fit({"size": ["S", "M", "S"]}, categorical="ordinal").categories
            {'size': {'M': 1, 'S': 2}}
        """
        return describe_categories(self._fitted)

    @property
    def n_samples(self) -> int | None:
        """How many samples were fitted; None for known statistics.

        Example:
            >>> zscale.fit([1, 2, 3]).n_samples
            3
        """
        return self._fitted.n_samples

    @property
    def digest(self) -> str:
        """A hash of everything that determines the results.

        Example:
            >>> zscale.fit([1, 3]).digest == zscale.fit([1, 3], gamma=2).digest
            False
        """
        return self._fitted.digest

    @property
    def options(self) -> dict[str, Any]:
        """The stored options by name, with the defaults of those that were not given.

        Example:
            >>> zscale.fit([1, 3]).options["method"]
            'standard'
        """
        return deepcopy(self._fitted.options)

    @property
    def statistics(self) -> dict[str, NDArray[Any]]:
        """Arrays by statistic, each with one value for each feature.

        The keys are `count`, `missing`, `mean`, `var`, `std`, `min`, `max`, `center` and `scale`.

        Example:
            >>> zscale.fit([[1, 10], [3, 30]]).statistics["mean"].tolist()
            [2.0, 20.0]
        """
        return deepcopy(pooled_statistics(self._fitted))

    @property
    def groups(self) -> dict[str, dict[str, NDArray[Any]]]:
        """The `statistics` of each group, by its label. Empty for a scaler without groups.

        Example:
            >>> scaler = zscale.fit([1, 3, 10, 30], groups=["a", "a", "b", "b"])
            >>> scaler.groups["b"]["mean"].tolist()
            [20.0]
        """
        return deepcopy(dict(statistics_by_group(self._fitted)))

    @overload
    def transform(
        self, data: FilePath, *, output: FilePath, **options: Unpack[TransformKeywords]
    ) -> Path: ...
    @overload
    def transform(self, data: Data, **options: Unpack[TransformKeywords]) -> Data: ...
    @lists_options(TransformOptions)
    def transform(self, data: Any, *, output: FilePath | None = None, **options: Any) -> Any:
        """Standardize data: `gamma * (x - center) / scale + beta`.

        Columns that are not features pass through, and missing values stay missing.

        Args:
            data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
            output: The file to write, if `data` is a file. Its extension chooses the format.
            **options: See Options below. Those that the scaler stores, such as `gamma`,
                default to the stored value.

        Returns:
            New data of the same kind as `data`; for a file, the path of `output`.

        Raises:
            InvalidOption: An option is unknown, has a wrong value, or contradicts another.
            InvalidData: A feature is absent or holds text or infinity, or a group is unknown.
            Unreadable: A file is absent or damaged.

        Example:
            >>> zscale.fit([1, 3]).transform([2, 3, 9], clip=3)
            [0.0, 1.0, 3.0]
        """
        return calls.scale(self._fitted, self._reporter, TransformOptions, data, output, options)

    @overload
    def inverse(
        self, data: FilePath, *, output: FilePath, **options: Unpack[InverseKeywords]
    ) -> Path: ...
    @overload
    def inverse(self, data: Data, **options: Unpack[InverseKeywords]) -> Data: ...
    @lists_options(InverseOptions)
    def inverse(self, data: Any, *, output: FilePath | None = None, **options: Any) -> Any:
        """Bring standardized data back to its original units.

        Args:
            data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
            output: The file to write, if `data` is a file. Its extension chooses the format.
            **options: See Options below. Give the same ones as to `transform`. Those that the
                scaler stores, such as `gamma`, default to the stored value.

        Returns:
            New data of the same kind as `data`; for a file, the path of `output`.

        Raises:
            InvalidOption: An option is unknown, has a wrong value, or contradicts another.
            InvalidData: A feature is absent or holds text or infinity, or a group is unknown.
            Unreadable: A file is absent or damaged.

        Example:
            >>> zscale.fit([10, 30]).inverse([0, 1.5])
            [20.0, 35.0]
        """
        return calls.scale(self._fitted, self._reporter, InverseOptions, data, output, options)

    @lists_options(DriftOptions)
    def drift(self, data: Any, **options: Unpack[DriftKeywords]) -> dict[str, Any]:
        """Report whether the data still looks like what was fitted.

        Args:
            data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
                Or data in parts: a folder, a list of pathlib paths, a Polars LazyFrame, an Arrow
                stream such as DuckDB's, a DataLoader, or an iterator of batches.
            **options: See Options below.

        Returns:
            A dict with the verdict `drifted`, and each feature's measures under `features`.

        Raises:
            InvalidOption: An option is unknown, has a wrong value, or contradicts another.
            InvalidData: A feature is absent, or holds text or infinity.
            Unreadable: A file is absent or damaged.

        Example:
            >>> zscale.fit(range(100)).drift(range(50, 150))["drifted"]
            True
        """
        wrapped = as_parts(data, options) or calls.wrap_for(self._fitted, data, options)
        with open_any_data(wrapped) as source:
            parsed = DriftOptions.parse(calls.with_file_options(source, options))
            report = drift(self._fitted, source, parsed, UNLIMITED)
        if self._reporter:
            self._reporter.count_use()
        calls.warn(report["warnings"])
        return report | {"warnings": notices_as_json(report["warnings"])}

    def diff(self, other: Scaler) -> dict[str, Any]:
        """Measure how far results move if `other` replaces this scaler.

        Returns:
            A dict as from `Client.diff`. Its `max_change` is the largest difference of results over
            this scaler's typical values, or None if the outputs differ.

        Example:
            >>> zscale.fit([0, 4]).diff(zscale.fit([1, 5]))["max_change"]
            0.5
        """
        if not isinstance(other, Scaler):
            raise InvalidOption(f"A diff needs another Scaler, and got {type(other).__name__}.")
        return {"base": self.version, "version": other.version, **diff(self._fitted, other._fitted)}

    @lists_options(FitOptions)
    def refit(self, data: Any, **options: Unpack[FitKeywords]) -> Scaler:
        """Fit new data alone, with this scaler's options and its choice of columns.

        Args:
            data: Anything that `zscale.fit` takes.
            **options: See Options below. They override the stored ones.

        Returns:
            A new `Scaler`, which has none of this one's data.

        Raises:
            InvalidOption: An option is unknown, has a wrong value, or contradicts another.
            InvalidData: The data has no rows or no features, or a feature holds text or infinity.
            Unreadable: A file is absent or damaged.

        Example:
            >>> zscale.fit([1, 3], gamma=2).refit([10, 30]).transform([30])
            [2.0]
        """
        return fit_scaler(data, options, template=self._fitted)

    @lists_options(DeriveOptions)
    def derive(self, **options: Unpack[DeriveKeywords]) -> Scaler:
        """Make a scaler with the same statistics and other options, such as a learned gamma.

        Args:
            **options: See Options below. Those not given keep their stored value.
                `mean`, `std` and `var` are for `from_statistics` only.

        Returns:
            A new `Scaler`.

        Raises:
            InvalidOption: An option is wrong, or cannot be changed without the data.

        Example:
            >>> zscale.fit([1, 3]).derive(gamma=10).transform([3])
            [10.0]
        """
        parsed = DeriveOptions.parse(options)
        if parsed.mean is not None:
            raise InvalidOption("'mean' makes a scaler of its own. Use Scaler.from_statistics.")
        return _with_warnings(derive.from_scaler(self._fitted, parsed))

    @staticmethod
    @lists_options(DeriveOptions)
    def from_statistics(**options: Unpack[DeriveKeywords]) -> Scaler:
        """Make a scaler from known statistics, without data.

        Args:
            **options: See Options below. `mean` is required, and one of `std` and `var`.

        Returns:
            A `Scaler`. It has no sample count, so it cannot be merged.

        Raises:
            InvalidOption: A statistic is absent, or an option is wrong.

        Example:
            >>> zscale.Scaler.from_statistics(mean={"age": 40}, std=10).transform({"age": 55})
            {'age': 1.5}
        """
        parsed = DeriveOptions.parse(options)
        if parsed.mean is None:
            raise InvalidOption("Known statistics are 'mean' and one of 'std' and 'var'.")
        return _with_warnings(from_statistics(parsed, UNLIMITED))

    def to_json(self, *, sketches: bool = True) -> str:
        """Write the scaler document, which is the form to store: later releases can read it.

        Args:
            sketches: Whether to include the quantile sketches, which hold some of the fitted
                values. Without them the scaler gives the same results, but cannot be merged.

        Returns:
            JSON text, the same document that the service exports and imports.

        Example:
            >>> import json
            >>> json.loads(zscale.fit([1, 3]).to_json())["format_version"]
            3
        """
        fitted = self._fitted if sketches else self._fitted.without_sketches()
        return document.export(fitted).decode()

    @staticmethod
    def from_json(text: str | bytes) -> Scaler:
        """Read a scaler document.

        Args:
            text: What `to_json` or `Client.export` returned.

        Returns:
            The `Scaler` that the document describes.

        Raises:
            Unreadable: The text is not a JSON object.
            InvalidOption: The document was damaged or edited.

        Example:
            >>> scaler = zscale.fit([1, 3])
            >>> zscale.Scaler.from_json(scaler.to_json()) == scaler
            True
        """
        try:
            fields = orjson.loads(text)
        except orjson.JSONDecodeError:
            fields = None
        if not isinstance(fields, dict):
            raise Unreadable("This is not a scaler document. Pass the text that to_json gave.")
        return Scaler(document.imported(fields, UNLIMITED))

    def to_onnx(self, dtype: ModelType = "float64", inverse: bool = False) -> bytes:
        """Export `transform` or `inverse` as an ONNX model. Needs the extra `onnx`.

        Args:
            dtype: The type of the model's input and output. It computes in float64 either way.
            inverse: Whether to bring standardized values back to their units.

        Returns:
            The model's bytes, to save as a `.onnx` file or give to a runtime.

        Raises:
            InvalidOption: An option is wrong, or the model cannot express this scaler.

        Example:
            >>> import onnx
            >>> model = onnx.load_from_string(zscale.fit([1, 3]).to_onnx())
            >>> model.graph.input[0].name
            'input'
        """
        options = OnnxOptions.parse({"dtype": dtype, "inverse": inverse})
        return to_onnx(self._fitted, options.dtype, options.inverse)

    def to_sql(
        self,
        table: str,
        *,
        dialect: SqlDialect = "duckdb",
        inverse: bool = False,
        passthrough: Names | None = None,
    ) -> str:
        """Export `transform` or `inverse` as a SQL query. Needs the extra `sql`.

        Where `transform` would refuse a value, as in an unseen group, the query gives NULL.

        Args:
            table: The table or view to select from, such as `loans` or `risk.loans`.
            dialect: The engine that is to run it: `duckdb`, `postgres`, `sqlite` or `spark`.
            inverse: Whether to bring standardized values back to their units.
            passthrough: Columns to select unchanged, such as the key of each row.

        Returns:
            A query that selects the `passthrough` columns, and then the features.

        Raises:
            InvalidOption: An option is wrong, or the dialect cannot express this scaler.

        Example:
            >>> import duckdb
            >>> people = duckdb.sql("SELECT 7 AS id, 55 AS age")
            >>> query = zscale.fit({"age": [30, 50]}).to_sql("people", passthrough="id")
            >>> people.query("people", query).fetchall()
            [(7, 1.5)]
        """
        given = {"table": table, "dialect": dialect, "inverse": inverse, "passthrough": passthrough}
        return to_sql(self._fitted, SqlOptions.parse(given))

    def to_sklearn(self) -> Any:
        """Convert to a fitted scikit-learn scaler. Needs the extra `sklearn`.

        Returns:
            The scikit-learn scaler for this method, which gives the same results.

        Raises:
            InvalidOption: No scikit-learn scaler can express this one, as when it has groups.

        Example:
            >>> zscale.fit([1, 3]).to_sklearn().transform([[4]]).tolist()
            [[2.0]]
        """
        from zscale.export.sklearn import to_sklearn

        return to_sklearn(self._fitted)

    @staticmethod
    def from_sklearn(estimator: Any) -> Scaler:
        """Convert a fitted scikit-learn scaler. Needs the extra `sklearn`.

        Args:
            estimator: A `StandardScaler`, `RobustScaler`, `MinMaxScaler` or `MaxAbsScaler`.

        Returns:
            A `Scaler` that gives the same results.

        Raises:
            InvalidOption: The estimator is of another class, or is not fitted.

        Example:
            >>> from sklearn.preprocessing import StandardScaler
            >>> zscale.Scaler.from_sklearn(StandardScaler().fit([[1], [3]])).transform([4])
            [2.0]
        """
        from zscale.export.from_sklearn import from_sklearn

        return Scaler(from_sklearn(estimator))

    def close(self) -> None:
        """Send the last report of a scaler that was pulled with `report=True`, and stop reporting.

        The scaler can still be used. On any other scaler, this does nothing.

        Example:
            >>> stored = client.fit("sky.snow", [1, 3])
            >>> scaler = client.pull("sky.snow", report=True)
            >>> scaler.transform([5])
            [3.0]
            >>> scaler.close()
        """
        if self._reporter:
            self._reporter.close()

    def __add__(self, other: Scaler) -> Scaler:
        """Merge two scalers into the one that a fit of both their data would give.

        Raises:
            Conflict: Their features or options differ, or one is made of known statistics.

        Example:
            >>> (zscale.fit([1, 3]) + zscale.fit([5, 7])).statistics["mean"].tolist()
            [4.0]
        """
        if not isinstance(other, Scaler):
            return NotImplemented
        return Scaler(merge.merged(self._fitted, other._fitted))

    def __radd__(self, start: Literal[0]) -> Scaler:
        """Accept `0 + scaler`, so that `sum(scalers)` works."""
        return self if type(start) is int and start == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """Scalers are equal if their `digest` and `n_samples` are."""
        if not isinstance(other, Scaler):
            return NotImplemented
        return (self.digest, self.n_samples) == (other.digest, other.n_samples)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Callable[[str], Scaler], tuple[str]]:
        """Pickle a scaler as its document, which later releases can read."""
        return Scaler.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        fitted = self._fitted
        basis = "known statistics" if fitted.summary is None else f"{self.n_samples:,} samples"
        groups = f" in {len(fitted.labels):,} groups" if fitted.labels else ""
        return (
            f"<Scaler: {fitted.recipe.method}, of {listed(fitted.features)}, from {basis}{groups}>"
        )


def fit_scaler(data: Any, keywords: Mapping[str, Any], template: FittedScaler | None) -> Scaler:
    """Fit any kind of data in process, and issue the warnings. A refit has a `template`."""
    wrapped = as_parts(data, keywords) or (
        wrap_data(data, keywords) if template is None else calls.wrap_for(template, data, keywords)
    )
    if isinstance(wrapped, FrameData):
        wrapped.label_totals()
    with open_any_data(wrapped) as source:
        options = FitOptions.parse(calls.with_file_options(source, keywords))
        fitted, notices = fitting.fit(source, options, template, refit=True)
    calls.warn(notices)
    return Scaler(fitted)


def _with_warnings(fitted: FittedScaler) -> Scaler:
    calls.warn(scaler_notices(fitted))
    return Scaler(fitted)
