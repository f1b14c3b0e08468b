"""Makes unique column names from one or more header rows."""

from collections import Counter
from collections.abc import Sequence


def column_names(header: Sequence[Sequence[str]], width: int) -> tuple[str, ...]:
    """A unique name for each column.

    The cells of several header rows are joined with `/`. A column without a name gets one such as
    `x2`, and a second `a` becomes `a.1`.
    """
    levels = [[cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in header]
    for upper, lower in zip(levels[-2::-1], levels[::-1], strict=False):
        _fill_merged_cells(upper, lower)
    joined = ["/".join(filter(None, parts)) for parts in zip(*levels, strict=True)]

    names, written = [], set(joined)
    seen = {""}
    repeats: Counter[str] = Counter()
    for column, own in enumerate(joined):
        name = stem = own or f"x{column}"
        if own in seen:
            while name in written:
                repeats[stem] += 1
                name = f"{stem}.{repeats[stem]}"
            written.add(name)
        seen.add(own)
        names.append(name)
    return tuple(names)


def _fill_merged_cells(upper: list[str], lower: list[str]) -> None:
    """Repeat a merged cell over its columns: a spreadsheet saves it only in the first."""
    for column in range(1, len(upper)):
        if not upper[column] and lower[column] and lower[column - 1]:
            upper[column] = upper[column - 1]
