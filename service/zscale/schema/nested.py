"""Which vectors and fields of objects are features, and flattening batches to read them."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from zscale.errors import InvalidData, NotAcceptable, quoted
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch
from zscale.io.nested import Nested, Sighting, python
from zscale.io.nested.batch import FlatBatch, FlatColumns
from zscale.limits import Limits
from zscale.options import Options
from zscale.schema.names import match_names

_Options = TypeVar("_Options", bound=Options)

_OBJECTS_BY_NAME = ("per_feature", "missing_values", "gamma", "beta")


class Flattener:
    """Flattens what a schema says is nested. Calls on any thread may share one."""

    def __init__(self, nested: Iterable[Nested]) -> None:
        self.nested = tuple(nested)
        self._last: tuple[Sequence[str], tuple[Nested, ...], FlatColumns | None] | None = None

    def flatten(self, batches: Iterable[Batch], limits: Limits) -> Iterator[Batch]:
        """The batches, with a column for each nested number of those that have any."""
        first_row = 0
        for batch in batches:
            self._look_at(batch, limits)
            if not self.nested or batch.names is None or not (flat := self._columns(batch.names)):
                yield batch
            else:
                subject = "The size in bytes of a batch, with its nested numbers,"
                limits.check("max_batch_bytes", 4 * batch.shape[0] * len(flat.names), subject)
                start = first_row if batch.origin is None else batch.origin.first_row
                yield FlatBatch(batch, flat, partial(self._on_misfit, start))
            first_row += batch.shape[0]

    def _look_at(self, batch: Batch, limits: Limits) -> None:
        """Only a fit learns from a batch."""

    def _columns(self, names: Sequence[str]) -> FlatColumns | None:
        last, nested = self._last, self.nested
        if last is None or last[0] != names or last[1] is not nested:
            roots = list(dict.fromkeys(one.path[0] for one in nested))
            column_of = dict(zip(roots, match_names(roots, names), strict=True))
            parts = [(one, at) for one in nested if (at := column_of[one.path[0]]) is not None]
            self._last = last = names, nested, FlatColumns(names, parts) if parts else None
        return last[2]

    def _on_misfit(self, first_row: int, nested: Nested, row: int, cell: Any) -> None:
        shape = " x ".join(map(str, nested.shape))
        expected = f"a list of {shape} numbers" if shape else "a number"
        raise InvalidData(
            f"Column {quoted(nested.path[0])} of row {first_row + row + 1} holds {quoted(cell)}, "
            f"but {quoted(nested.name)} should be {expected}. Give every row that shape, with null "
            "for what is missing."
        )


class NestedFinder(Flattener):
    """A fit's flattener, which also takes up what each batch has newly nested.

    Some of that is only a candidate until the last row: see `unfit`.
    """

    def __init__(
        self,
        fitted: Iterable[Nested] = (),
        *,
        named: Collection[str] = (),
        is_listed: bool = False,
        skipped: Iterable[str] = (),
        is_append: bool = False,
    ) -> None:
        """`named` has the names that options choose. If `is_listed`, nothing else is a feature.

        The columns in `skipped` are never looked into.
        """
        super().__init__(fitted)
        self._named = {*named, *(name.partition("[")[0] for name in named)}
        self._is_listed, self._is_append, self._closed = is_listed, is_append, set(skipped)
        self._seen = {nested.path for nested in self.nested}
        self._required = set(self.nested)
        self._last_names: Sequence[str] | None = None  # of a typed table that has no more to show
        # The candidates that have turned out to be ragged or text, and those with only integers.
        self._rejected, self._integers = set[Nested](), set[Nested]()

    @property
    def unfit(self) -> set[Nested]:
        """The candidates that the rows so far rule out."""
        return self._rejected | self._integers

    def close(self, columns: Iterable[str]) -> None:
        """Take up nothing more in these columns, as when the parts of a table are read apart."""
        self._closed.update(columns)

    def _look_at(self, batch: Batch, limits: Limits) -> None:
        if batch.names is None or batch.names == self._last_names or not batch.shape[-1]:
            return
        is_typed, is_settled = not isinstance(batch, ArrayBatch), True
        for sighting in self._sightings(batch):
            if sighting is None:
                is_settled = False
            else:
                self._note(sighting, is_typed=is_typed)
        size = sum(nested.size for nested in self.nested)
        limits.check("max_features", size, "The number of nested numbers", "Use 'exclude'")
        self._last_names = batch.names if is_typed and is_settled else None

    def _sightings(self, batch: Batch) -> Iterator[Sighting | None]:
        if isinstance(batch, ArrayBatch):
            types = (
                set(map(type, batch.array.ravel().tolist())) if batch.array.dtype == object else ()
            )
            if not any(issubclass(kind, python.CONTAINERS) for kind in types):
                return
        elif batch.notation(0) is not None:
            return
        columns = zip(batch.names or (), batch.declared_types(), strict=True)
        for column, (name, declared) in enumerate(columns):
            if declared not in (None, "vector", "other") or not self._may_hold_features(name):
                continue
            if isinstance(batch, ArrayBatch):
                yield from python.inspect(batch.array[:, column].tolist(), (name,))
                continue
            from zscale.io.nested import arrow

            try:
                yield from arrow.inspect(batch.arrow(column), (name,))
            except NotAcceptable:  # its cells are of several types
                continue

    def _may_hold_features(self, column: str) -> bool:
        if column in self._closed:
            return False
        inside = f"{column}."
        return not self._is_listed or any(n == column or n.startswith(inside) for n in self._named)

    def _note(self, sighting: Sighting, *, is_typed: bool) -> None:
        nested = sighting.nested
        paths = (".".join(nested.path[:end]) for end in range(1, len(nested.path) + 1))
        is_named = not self._named.isdisjoint(paths)
        if nested.path in self._seen:
            if sighting.has_floats and sighting.is_numeric:
                self._integers.discard(nested)
            return
        if sighting.is_ragged and nested.name in self._named:
            raise InvalidData(
                f"The lists in {quoted(nested.name)} are empty or differ in length, so they are no "
                "vectors. Give them one shape, with null for what is missing, or leave them out."
            )
        self._seen.add(nested.path)
        # Without types, a later row may have the first fraction.
        may_have_floats = sighting.has_floats or not (is_typed or self._is_append)
        if sighting.is_numeric and (is_named or (may_have_floats and not self._is_listed)):
            self.nested = (*self.nested, nested)
            if is_named or self._is_append:
                self._required.add(nested)
            elif not sighting.has_floats:
                self._integers.add(nested)

    def _on_misfit(self, first_row: int, nested: Nested, row: int, cell: Any) -> None:
        if nested in self._required:
            super()._on_misfit(first_row, nested, row, cell)
        self._rejected.add(nested)


def expand_names(
    names: Iterable[str], nested: Sequence[Nested], among: Container[str] | None = None
) -> list[str]:
    """The names, with that of a vector or an object replaced by those of the numbers in it.

    With `among`, such as the fitted features, it stands only for those of its numbers.
    """
    inside: dict[str, list[Nested]] = {}
    for one in nested:
        for end in range(1, len(one.path) + 1):
            inside.setdefault(".".join(one.path[:end]), []).append(one)
    expanded: list[str] = []
    for name in names:
        columns = (column for one in inside.get(name, ()) for column in one.columns)
        expanded += [column for column in columns if among is None or column in among] or [name]
    return list(dict.fromkeys(expanded))


def expand_lists(
    options: _Options, nested: Sequence[Nested], among: Container[str] | None = None
) -> _Options:
    """The options with `expand_names` applied to `features` and `exclude`."""
    lists = options.given("features", "exclude") if nested else {}
    changes = {option: expand_names(names, nested, among) for option, names in lists.items()}
    return options.model_copy(update=changes) if changes else options


def expand_options(
    options: _Options, nested: Sequence[Nested], features: Iterable[str]
) -> _Options:
    """The options with each vector's or object's name replaced by those of these features in it.

    What an option says of one number overrides what it says of the whole.
    """
    if not nested:
        return options
    among, changes = set(features), dict[str, dict[str, Any]]()
    for option, by_name in options.given(*_OBJECTS_BY_NAME).items():
        if isinstance(by_name, Mapping):
            expanded = changes.setdefault(option, {})
            pairs = [(expand_names([name], nested, among), v) for name, v in by_name.items()]
            for names, value in sorted(pairs, key=lambda pair: -len(pair[0])):
                for name in names:
                    is_entry = option == "per_feature"
                    expanded[name] = expanded.get(name, {}) | value if is_entry else value
    return expand_lists(options, nested, among).model_copy(update=changes)
