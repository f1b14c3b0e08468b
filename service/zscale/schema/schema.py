"""The schema: the columns of the table that a scaler was fitted on, with their types and roles."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from zscale.io.batch import ColumnType
from zscale.io.nested import Nested
from zscale.io.notation import PERCENT

Role = Literal["feature", "group", "weight", "passthrough"]
# Why a column passes through. Only "excluded" is the caller's choice.
Reason = Literal["excluded", "not_numeric", "identifier", "index", "date", "categorical"]


class Column(NamedTuple):
    """One column of the fitted table. What an older version never recorded is None."""

    name: str
    type: ColumnType | None = None
    role: Role = "feature"
    reason: Reason | None = None
    unit: str | None = None

    def passed_through(self, reason: Reason | None) -> Self:
        return self._replace(role="passthrough", reason=reason)


@dataclass(frozen=True)
class Schema:
    """The layout of the fitted data. Later data is aligned with it, by name or by position."""

    columns: tuple[Column, ...]
    rank: int | None = 2  # None if data of any rank from 3 inherits the feature axis
    masked: bool = False
    # The caller's choice of columns, which a refit inherits: whether `features` listed the
    # features, and what `exclude` listed. An excluded name need not be among the columns.
    features_listed: bool = False
    excluded: tuple[str, ...] = ()
    has_footer: bool = False  # a fit was given `skip_footer`, so later CSV must give it too
    numeric_labels: bool | None = False  # the groups were typed numbers; None if not recorded
    source: Mapping[str, Any] | None = field(default=None, compare=False)  # the CSV dialect
    # The widths that unnamed data could have before features were added. Exports omit them.
    earlier_widths: tuple[int, ...] = ()
    # For each feature of the type "category", the type of its values.
    category_types: Mapping[str, ColumnType] = field(default_factory=dict, compare=False)
    # Vectors and fields of objects. Each of their numbers is a column too, after the one it is in.
    nested: tuple[Nested, ...] = ()
    # If the features lie along several axes: those axes, counted from 0, and their lengths.
    feature_axes: tuple[int, ...] = ()
    feature_shape: tuple[int, ...] = ()

    @classmethod
    def of_features(cls, names: Iterable[str]) -> Self:
        """The schema of known statistics, which come without data."""
        return cls(tuple(Column(name, "float") for name in names), rank=None)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of all columns, in the table's order."""
        return tuple(column.name for column in self.columns)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.role == "feature")

    @cached_property
    def ignored(self) -> tuple[str, ...]:
        """The names of the columns that are not features."""
        vectors = {nested.name for nested in self.nested if nested.shape}
        return tuple(c.name for c in self.columns if c.role != "feature" and c.name not in vectors)

    @cached_property
    def percentages(self) -> tuple[str, ...]:
        """The features whose unit is the percent sign."""
        return tuple(column.name for column in self.columns if column.unit == PERCENT)

    @cached_property
    def nested_columns(self) -> Mapping[str, Nested]:
        """By name, each column that lies in a vector or an object."""
        return {name: nested for nested in self.nested for name in nested.columns}

    @cached_property
    def by_name(self) -> Mapping[str, Column]:
        return dict(zip(self.names, self.columns, strict=True))

    def with_nested(self, nested: Iterable[Nested], unfit: Collection[Nested] = ()) -> Self:
        """The schema with those of these vectors and fields of which it has columns.

        It loses the columns of the `unfit`, and of a vector none of whose numbers has a role.
        """
        kept, dropped = [], set[str]()
        for one in dict.fromkeys((*self.nested, *nested)):
            columns = [self.by_name[name] for name in one.columns if name in self.by_name]
            is_unused = one.shape and all(column.role == "passthrough" for column in columns)
            if one in unfit or (is_unused and one not in self.nested):
                dropped.update(one.columns)
            elif columns:
                kept.append(one)
        if not (kept or dropped):
            return self
        columns = [column for column in self.columns if column.name not in dropped]
        return replace(self, columns=tuple(columns), nested=tuple(kept))

    def label_type(self, name: str) -> ColumnType | None:
        """The type of a categorical feature's labels."""
        return self.category_types.get(name) or self.by_name[name].type

    def has_other_feature_shape(self, other: "Schema") -> bool:
        """Whether both have several feature axes, and so give one name to different features."""
        shapes = self.feature_shape, other.feature_shape
        return all(shapes) and shapes[0] != shapes[1]

    def has_typed_labels(self, name: str) -> bool:
        """Whether a categorical feature's labels were numbers, and not text such as CSV's."""
        return self.source is None and self.label_type(name) in ("integer", "float")

    def with_label_types(self, types: Mapping[str, ColumnType]) -> Self:
        """The schema with these types for the categorical features that have none yet."""
        if not types:
            return self
        columns = tuple(c._replace(type=c.type or types.get(c.name)) for c in self.columns)
        of_values = {
            c.name: types[c.name] for c in columns if c.type == "category" and c.name in types
        }
        return replace(self, columns=columns, category_types={**of_values, **self.category_types})

    def matches_by_value(self, text: str) -> bool:
        """Whether this text may match a group by its numeric value, as `1.50` matches 1.5."""
        if self.numeric_labels is not None:
            return self.numeric_labels
        # Older releases read a CSV label as a number, unless it had a leading zero.
        return self.source is None or not (text.startswith("0") and text.isdigit())

    def with_features_only(self, kept: Collection[str], *, listed: bool) -> Self:
        """The schema with all other features excluded. `listed` means that `features` chose."""
        dropped = dict.fromkeys(name for name in self.features if name not in kept)
        return replace(
            self,
            columns=tuple(
                column.passed_through("excluded") if column.name in dropped else column
                for column in self.columns
            ),
            features_listed=self.features_listed or listed,
            excluded=self.excluded if listed else tuple(sorted({*self.excluded, *dropped})),
        )

    def with_group_columns(self, names: Collection[str]) -> Self:
        """The schema in which these columns, and no others, hold the groups."""

        def with_role(column: Column) -> Column:
            if column.name in names and column.role == "passthrough":
                return column._replace(role="group", reason=None)
            if column.name not in names and column.role == "group":
                return column.passed_through("excluded")
            return column

        return replace(self, columns=tuple(map(with_role, self.columns)))

    def with_added_features(self, added: Sequence[Column]) -> Self:
        """The schema after an append that brings these new features."""
        if not added:
            return self
        widths = {*self.earlier_widths, len(self.features), len(self.columns)}
        names = {column.name for column in added}
        return replace(
            self,
            columns=(*self.columns, *added),
            excluded=tuple(name for name in self.excluded if name not in names),
            earlier_widths=tuple(sorted(widths)),
        )

    def merged(self, later: "Schema") -> Self:
        """The schema after an append of data with the schema `later`."""
        units = {column.name: column.unit for column in later.columns if column.unit}
        columns = self.columns
        if units:
            columns = tuple(
                c._replace(unit=c.unit or units.get(c.name)) if c.type else c for c in columns
            )
        return replace(
            self,
            columns=columns,
            masked=self.masked or later.masked,
            excluded=tuple(sorted({*self.excluded, *later.excluded}.difference(self.features))),
            has_footer=self.has_footer or later.has_footer,
        )
