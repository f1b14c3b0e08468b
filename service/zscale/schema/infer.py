"""Infers a table's schema: the role that the options give each column, and what its cells say."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, Notice, listed
from zscale.io.batch import Batch, CellKind, ColumnType
from zscale.options import FitOptions
from zscale.options.types import as_names
from zscale.schema.advice import ColumnAdvice
from zscale.schema.cell_types import sample_type
from zscale.schema.columns import column_names
from zscale.schema.names import find_names, flagged, select_features
from zscale.schema.profile import ColumnProfile
from zscale.schema.samples import HEADER_REMEDY
from zscale.schema.schema import Column, Reason, Role

_NUMBERS_NEEDED = 0.9  # of a column's cells that are not missing
_SENTENCES_SHOWN = 8
# A fit stores its warnings for every reader to see, so only a refusal quotes the cell.
MIXED_REMEDY = (
    "Name it in 'features' to see its first cell that is not a number. 'missing_values', "
    "'formatted_numbers' or 'strip' may read such cells, and in CSV 'header', 'skip_rows' or "
    "'skip_footer' may leave them out."
)
NEW_COLUMN_REMEDY = (
    "A new column also needs new_features='add', and a stored option is set first with "
    "'from_version'. Naming the column in 'exclude' silences this."
)


def candidate_columns(
    names: Sequence[str], first: Batch, options: FitOptions
) -> tuple[Column, ...]:
    """The columns of a new fit. Every one that the options leave free has the role of a feature.

    `names` starts with the columns of `first`, which is the data's first batch.
    """
    groups = find_names("group_by", options.group_columns, names, "columns")
    weights = find_names("weight_column", as_names(options.weight_column), names, "columns")
    taken = {"group_by": groups, "weight_column": weights}
    index = first.index_columns
    chosen = select_features(
        names, options.features, options.exclude, roles=taken, index_columns=index
    )
    if not chosen:
        raise InvalidData(f"No column is left to be a feature; the data has {listed(names)}.")
    roles: dict[int, Role] = dict.fromkeys(chosen, "feature")
    roles.update(dict.fromkeys(weights, "weight"))
    roles.update(dict.fromkeys(groups, "group"))
    types = [*first.declared_types(), *[None] * (len(names) - first.shape[-1])]
    columns = []
    for position, (name, declared) in enumerate(zip(names, types, strict=True)):
        role = roles.get(position, "passthrough")
        if role == "feature":  # its profile will tell its type
            columns.append(Column(name, declared))
        elif role != "passthrough" or position not in index or not first.names:
            reason: Reason = "index" if position in index else "excluded"
            sampled = declared or (
                sample_type(first, position) if position < first.shape[-1] else None
            )
            columns.append(Column(name, sampled, role, reason if role == "passthrough" else None))
    return tuple(columns)


def describe_columns(
    names: Sequence[str], batch: Batch, given_names: list[str] | None
) -> list[Column]:
    """Some columns of a batch, as candidate features with the types that the format declares."""
    types = dict(zip(column_names(batch, given_names) or (), batch.declared_types(), strict=True))
    return [Column(name, types[name]) for name in names]


def settle_columns(
    columns: Sequence[Column], profiles: Sequence[ColumnProfile], *, is_listed: bool
) -> tuple[tuple[Column, ...], list[Notice]]:
    """Decide which candidates are features, and give each its type. Also returns the warnings.

    With `is_listed`, the caller named the candidates in `features`, so they all stay.
    """
    settled, notices = {column.name: column for column in columns}, []
    for profile in profiles:
        is_candidate = np.array([name in settled for name in profile.names], np.bool_)
        reasons: dict[int, Reason] = {}
        if not is_listed:
            reasons, warnings = _reasons_to_pass_through(profile, is_candidate)
            notices += warnings
        for index in np.flatnonzero(is_candidate).tolist():
            column = settled[profile.names[index]]
            if index in reasons:
                cell_type = column.type or profile.text_types.get(index, "text")
                settled[column.name] = Column(column.name, cell_type, "passthrough", reasons[index])
            elif column.type not in ("integer", "float", "category"):
                settled[column.name] = column._replace(type=_number_type(profile, index))
    return tuple(settled.values()), notices


def _number_type(profile: ColumnProfile, index: int) -> ColumnType:
    return "integer" if profile.all_whole[index] and profile.counts[:, index].any() else "float"


def _reasons_to_pass_through(
    profile: ColumnProfile, is_candidate: NDArray[np.bool_]
) -> tuple[dict[int, Reason], list[Notice]]:
    """Why each column without measurements is left out, and warnings about near misses."""
    counts, names = profile.counts * is_candidate, profile.names
    spelled, foreign = counts[CellKind.NUMERIC_STRING], counts[CellKind.NOT_A_NUMBER]
    cells, padded = counts.sum(axis=0), counts[CellKind.ZERO_PADDED]
    identifiers = padded > 0
    mostly_text = cells - foreign < _NUMBERS_NEEDED * cells * (1 - 1e-15)
    only_strings = (spelled > 0) & (spelled + foreign == cells)
    padded_only_at_top = identifiers & (padded == profile.padded_at_top) & (cells > 2 * padded)
    notices = []
    if (mixed := mostly_text & profile.has_numbers).any():
        message = f"Ignored, as under 90% are numbers: {flagged(names, mixed)}."
        notices.append(Notice("mixed_column", f"{message} {MIXED_REMEDY}"))
    for code, flags, reason in (
        ("numbers_as_text", only_strings & ~mostly_text, "the numbers are all strings"),
        ("identifier_column", identifiers & ~mostly_text, "leading zeros mark an identifier"),
    ):
        if flags.any():
            message = f"Ignored, as {reason}: {flagged(names, flags)}."
            remedy = "Name it in 'features' to fit it."
            if (flags & padded_only_at_top).any():
                remedy += f" But only its first rows have them.{HEADER_REMEDY}"
            notices.append(Notice(code, f"{message} {remedy}"))
    reasons: dict[int, Reason] = dict.fromkeys(np.flatnonzero(identifiers).tolist(), "identifier")
    reasons |= dict.fromkeys(np.flatnonzero(mostly_text | only_strings).tolist(), "not_numeric")
    notices += _advice_notices(profile, mostly_text)
    coded = sorted(index for index in profile.categorical if index not in reasons)
    if fitted := [names[i] for i in coded if is_candidate[i] and profile.has_numbers[i]]:
        message = (
            "Fitted as amounts, though their type says that they are categories: "
            f"{listed(fitted)}. List them in 'exclude' or, if they are amounts, in 'features'."
        )
        notices.append(Notice("categorical_feature", message))
    return reasons, notices


def _advice_notices(profile: ColumnProfile, is_ignored: NDArray[np.bool_]) -> list[Notice]:
    """One warning for each kind of ignored column that has advice."""
    by_advice: dict[ColumnAdvice, list[str]] = {}
    for column, advice in sorted(profile.advice.items()):
        if is_ignored[column]:
            by_advice.setdefault(advice, []).append(profile.names[column])
    sentences: dict[str, list[str]] = {}
    for (code, reason, remedy), names in by_advice.items():
        sentences.setdefault(code, []).append(f"Ignored, as {reason}: {listed(names)}. {remedy}")
    return [Notice(code, " ".join(texts[:_SENTENCES_SHOWN])) for code, texts in sentences.items()]
