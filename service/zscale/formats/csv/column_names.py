"""Header rows to column names."""

from collections import Counter
from collections.abc import Sequence


def column_names(header: Sequence[Sequence[str]], width: int) -> tuple[str, ...]:
    """Unique names: stacked cells joined with `/`, `x2` for none, and `a.1` for a second `a`."""
    levels = [[cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in header]
    for upper, lower in zip(levels[-2::-1], levels[::-1], strict=False):
        _spread(upper, lower)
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


def _spread(upper: list[str], lower: list[str]) -> None:
    """A merged cell is saved in its first column only. Repeat it over the others."""
    for column in range(1, len(upper)):
        if not upper[column] and lower[column] and lower[column - 1]:
            upper[column] = upper[column - 1]
