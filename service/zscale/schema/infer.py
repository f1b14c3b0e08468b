"""Infers a table's schema: the role that the options give each column, and what its cells say.

These are the rules for which columns are features. They are the same for every format.
"""

import json
import re
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from zscale.errors import InvalidData, listed, quoted
from zscale.io.batch import Batch, CellKind, ColumnType
from zscale.io.notation import is_multiplier
from zscale.options import FitOptions
from zscale.options.types import as_names
from zscale.schema.cell_types import sample_type
from zscale.schema.columns import column_names
from zscale.schema.names import find_names, select_features
from zscale.schema.profile import ColumnProfile, TextSample
from zscale.schema.schema import Column, Reason, Role
from zscale.schema.text_cells import MOST_UNITS, ColumnText

_FEW_KINDS_OF_TEXT = 5
_NEARLY_ALL = 0.9
_STRAY_SHARE = 0.005  # fewer codes than this among numbers may as well be typing errors
_IS_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*\.)?(?:id|zip|postcode)|.*[_ ]id)|.*[a-z](?:Id|ID)", re.DOTALL
).fullmatch
_IS_INDEX_NAME = re.compile(r"(?i:index)?|Unnamed: 0").fullmatch
_HAS_WORD_DATE = re.compile(r"(?:(?<![A-Za-z])(?i:date)|(?<=[a-z])Date)(?![a-z])").search
_IS_PROPER_NAME = re.compile(r"[A-Z](?:[a-z]{2,}.*)?").fullmatch  # as in 12 A or 10 Downing
_MAY_HOLD_NUMBERS = (None, "integer", "float", "text")
_LABEL_TYPES = ("text", "boolean", "category")


class SuggestiveNames:
    """The names that mark a column of whole numbers as identifiers, row numbers or dates."""

    def __contains__(self, name: object) -> bool:
        text = str(name).strip()
        return bool(_IS_IDENTIFIER_NAME(text) or _IS_INDEX_NAME(text) or _HAS_WORD_DATE(text))


class Categorical(NamedTuple):
    """What a fit's options say about categorical features."""

    for_all: bool  # `categorical` is given for all columns
    by_name: Mapping[str, bool]  # what `per_feature` says, under the columns' exact names

    def may_take(self, name: str, declared: ColumnType | None) -> bool:
        return self.by_name.get(name, self.for_all and declared in _LABEL_TYPES)


def candidate_columns(
    names: Sequence[str], first: Batch, options: FitOptions, categorical: Categorical
) -> tuple[Column, ...]:
    """The columns of a new fit. Every one that may still be a feature has that role.

    `names` starts with the columns of `first`, which is the data's first batch. A column
    whose type holds no numbers stays a candidate if it may be `categorical`.
    """
    groups = find_names("group_by", options.group_columns, names, "columns")
    weights = find_names("weight_column", as_names(options.weight_column), names, "columns")
    taken, index = {"group_by": groups, "weight_column": weights}, first.index_columns
    chosen = select_features(
        names, options.features, options.exclude, roles=taken, index_columns=index
    )
    if not chosen:
        raise InvalidData(f"No column is left to be a feature; the data has {listed(names)}.")
    roles: dict[int, Role] = dict.fromkeys(chosen, "feature")
    roles.update(dict.fromkeys(weights, "weight"))
    roles.update(dict.fromkeys(groups, "group"))
    width, columns = first.shape[-1], []
    types = [*first.declared_types(), *[None] * (len(names) - width)]
    for position, (name, declared) in enumerate(zip(names, types, strict=True)):
        role = roles.get(position, "passthrough")
        if role == "feature":
            is_chosen = options.features is not None or categorical.may_take(name, declared)
            reason = None if is_chosen else _reason_by_type(declared)
            columns.append(Column(name, declared, "passthrough" if reason else role, reason))
        elif role != "passthrough" or position not in index or not first.names:
            reason = None if role != "passthrough" else "index" if position in index else "excluded"
            cell_type = declared or (sample_type(first, position) if position < width else None)
            columns.append(Column(name, cell_type, role, reason))
    if not any(column.role == "feature" for column in columns):
        raise no_features_error(columns)
    return tuple(columns)


def describe_columns(
    names: Sequence[str], batch: Batch, given_names: list[str] | None
) -> list[Column]:
    """Some columns of a batch, as candidate features with the types that the format declares."""
    types = dict(zip(column_names(batch, given_names) or (), batch.declared_types(), strict=True))
    return [Column(name, types[name]) for name in names]


def no_features_error(columns: Sequence[Column]) -> InvalidData:
    """The refusal of a table in which every column passes through."""
    names = [column.name for column in columns if column.reason not in (None, "excluded")]
    message = f"No column holds numbers, so there is no feature among {listed(names)}."
    if any(column.type in _LABEL_TYPES and column.reason != "excluded" for column in columns):
        message += " To encode labels, give 'categorical'."
    if coded := [
        c.name for c in columns if c.reason in ("identifier", "categorical", "date", "index")
    ]:
        message += f" {listed(coded)} holds identifiers or codes; name it in 'features' to fit it."
    return InvalidData(message)


def settle_columns(
    columns: Sequence[Column],
    profiles: Sequence[ColumnProfile],
    *,
    is_listed: bool,
    fitted: Container[str] = (),
    categorical: Container[str] = (),
) -> tuple[Column, ...]:
    """Decide which candidates are features, and give each its type and unit.

    With `is_listed`, the caller named them in `features`, so they all stay, as do the `fitted`
    and the `categorical`. A column that stays may still have cells that `refuse_unclear` or its
    profile refuses.
    """
    settled = {column.name: column for column in columns}
    has_typed_numbers = _has_typed_numbers(columns, profiles, categorical)
    for profile in profiles:
        has_numbers = (profile.n_numbers > 0).tolist()
        is_plain = (profile.counts[1:].sum(axis=0) == 0).tolist()
        is_whole = profile.all_whole.tolist()
        for index, name in enumerate(profile.names):
            if (column := settled.get(name)) is None or name in fitted or name in categorical:
                continue
            reason = None if is_listed else _reason_by_type(column.type)
            if not (is_listed or reason) and (not is_plain[index] or index in profile.formatted):
                reason = _reason_by_cells(profile, index, has_typed_numbers)
            are_integers = is_whole[index] and has_numbers[index]
            if not (is_listed or reason) and is_whole[index]:  # also if it has no values yet
                reason = _reason_by_name(profile, index, is_first=name == columns[0].name)
            cell_type: ColumnType = "integer" if are_integers else "float"
            if reason == "not_numeric" or (reason and not (is_plain[index] and are_integers)):
                cell_type = column.type or profile.text_samples.get(index, TextSample()).type
            elif column.type not in (None, "text"):
                cell_type = column.type
            if reason is not None:
                settled[name] = Column(name, cell_type, "passthrough", reason)
            elif index in profile.formatted or cell_type != column.type:
                settled[name] = Column(name, cell_type, unit=unit_of(profile, index))
    return tuple(settled.values())


def label_columns(
    columns: Sequence[Column], profiles: Sequence[ColumnProfile], categorical: Container[str]
) -> list[str]:
    """The candidates that hold text, booleans or categories, but for the `categorical` ones."""
    settled = settle_columns(columns, profiles, is_listed=False, categorical=categorical)
    dates = {
        profile.names[index]
        for profile in profiles
        for index, sample in profile.text_samples.items()
        if sample.type in ("date", "timestamp")
    }
    return [
        column.name
        for candidate, column in zip(columns, settled, strict=True)
        if candidate.role == "feature"
        and column.reason in ("not_numeric", "categorical")
        and column.type in _LABEL_TYPES
        and (column.type == "category" or column.name not in dates)
    ]


def unit_of(profile: ColumnProfile, index: int) -> str | None:
    """The unit of a column's first cell that has one."""
    text = profile.formatted.get(index)
    return next(iter(text.units), None) if text else None


def refuse_unclear(profile: ColumnProfile, features: Container[str], *, is_listed: bool) -> None:
    """Refuse a new feature whose cells can be read in two ways. Naming it settles some of those."""
    for index, text in profile.formatted.items():
        name, unit = profile.names[index], unit_of(profile, index) or ""
        is_mixed = text.units[unit] < profile.n_numbers[index] and len(text.units) == 1
        if name in features and is_mixed and is_multiplier(unit):
            raise InvalidData(
                f"Column {quoted(name)} has numbers with {quoted(unit)} and without it, which may "
                "or may not be on one scale. Write them alike or, if they are, give the fit "
                f"'strip': {json.dumps([unit], ensure_ascii=False)}."
            )
    doubts = {index: message for index, (_, message) in profile.padded_at_top.items()}
    for index in profile.padded_below.nonzero()[0].tolist():
        doubts.pop(index, None)
        if profile.all_whole[index] and _has_stray_padding(profile, index):
            doubts[index] = (
                f"A few numbers in column {quoted(profile.names[index])} have leading zeros. If it "
                "holds codes, list it in 'exclude'; to scale it, name it in 'features'."
            )
    for index, message in sorted((doubts | profile.doubts).items()):
        if not is_listed and profile.names[index] in features:
            raise InvalidData(message)


def _reason_by_type(declared: ColumnType | None) -> Reason | None:
    if declared in _MAY_HOLD_NUMBERS:
        return None
    return "categorical" if declared == "category" else "not_numeric"


def _has_typed_numbers(
    columns: Sequence[Column], profiles: Sequence[ColumnProfile], categorical: Container[str]
) -> bool:
    """Whether the table's writer stored a column as numbers, and so chose to make others text."""
    if any(profile.is_csv for profile in profiles):
        return False
    for profile in profiles:
        plain = profile.counts[CellKind.PLAIN].copy()
        for index, text in profile.formatted.items():
            plain[index] -= text.n_formatted
        if any(profile.names[index] not in categorical for index in plain.clip(0).nonzero()[0]):
            return True
    return any(column.type in ("integer", "float") for column in columns)


def _reason_by_cells(profile: ColumnProfile, index: int, has_typed_numbers: bool) -> Reason | None:
    """Why a column with more than plain numbers is no feature. None if it is one, or is refused."""
    counts, is_whole = profile.counts[:, index], bool(profile.all_whole[index])
    n_texts = int(counts[CellKind.NOT_A_NUMBER])
    n_numbers = int(counts.sum()) - n_texts
    formatted = profile.formatted.get(index, ColumnText())
    units = list(formatted.units)
    if 0 < n_numbers == formatted.n_doubtful or len(units) > MOST_UNITS:
        return "not_numeric"
    if len(units) > 1 and all(map(_IS_PROPER_NAME, units)):
        return "not_numeric"
    if n_texts and _is_text(profile.text_samples.get(index), n_texts, n_numbers, is_whole):
        return "not_numeric"
    if is_whole and _is_zero_padded(profile, index) and not _has_stray_padding(profile, index):
        return "identifier"
    are_strings = not n_texts and 0 < n_numbers == counts[CellKind.NUMERIC_STRING]
    is_writers_choice = has_typed_numbers and not formatted.has_missing_word
    return "not_numeric" if are_strings and is_whole and is_writers_choice else None


def _is_text(sample: TextSample | None, n_texts: int, n_numbers: int, is_whole: bool) -> bool:
    """Whether a column holds words or codes, some of which may happen to be numbers."""
    if sample is None:  # a tensor, whose texts are not sampled
        return n_numbers < n_texts
    number_like = sample.n_money + (sample.n_qualified if n_numbers else 0)
    share = (n_numbers + n_texts * number_like / sample.size) / (n_numbers + n_texts)
    has_codes = is_whole and sample.n_codes > sample.size / 2
    if share < 0.5 or (has_codes and n_texts >= _STRAY_SHARE * n_numbers):
        return True
    return len(sample.shapes) > _FEW_KINDS_OF_TEXT and share < _NEARLY_ALL


def _is_zero_padded(profile: ColumnProfile, index: int) -> bool:
    """Whether leading zeros mark identifiers, and not a stray row of metadata below the header."""
    if profile.padded_below[index] or index not in profile.padded_at_top:
        return bool(profile.padded_below[index])
    value, _ = profile.padded_at_top[index]
    is_outlier = value == profile.codes.high[index] > profile.codes.low[index]
    return not (
        is_outlier and profile.n_numbers[index] > 2 * profile.counts[CellKind.ZERO_PADDED, index]
    )


def _has_stray_padding(profile: ColumnProfile, index: int) -> bool:
    """Whether too few of a column's numbers have leading zeros to show that it holds codes."""
    n_padded = profile.counts[CellKind.ZERO_PADDED, index]
    return bool(0 < n_padded < _STRAY_SHARE * profile.n_numbers[index])


def _reason_by_name(profile: ColumnProfile, index: int, *, is_first: bool) -> Reason | None:
    """Why a column of whole numbers is no measurement, if its name says so."""
    if not profile.is_watched[index]:
        return None
    name = profile.names[index].strip()
    if _IS_IDENTIFIER_NAME(name):
        return "identifier"
    if is_first and _IS_INDEX_NAME(name):
        return "index"
    return "date" if profile.all_dates[index] and _HAS_WORD_DATE(name) else None
