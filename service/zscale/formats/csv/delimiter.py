"""Which delimiter a file has, if any."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from zscale.errors import InvalidData, Notice, quoted
from zscale.formats.csv.outline import GAP, NUMBER, Row, outline
from zscale.formats.csv.overrides import WHITESPACE, Overrides, is_delimiter
from zscale.formats.csv.records import split
from zscale.formats.source import ReadHints

_CANDIDATES = ["\t", ";", "|", ",", WHITESPACE]  # the rarer in ordinary text, the earlier
_DECLARATION = re.compile(r'"?sep=(\\t|[^\r\n])"?[,;\t ]*[\r\n]', re.IGNORECASE)
_UNUSED = "\x1f"  # parts nothing, so that each line is one cell
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 400


class Choice(NamedTuple):
    delimiter: str
    notice: Notice | None = None


@dataclass(frozen=True)
class _Trial:
    """How well a delimiter parts the text."""

    delimiter: str
    run: list[Row]  # the most consecutive rows of one width

    @cached_property
    def digits(self) -> int:
        """How much of the run reads as numbers."""
        return sum(len("".join(row.texts(NUMBER))) for row in self.run)


def declared_delimiter(head: bytes) -> str | None:
    """What a first line of `sep=;` says."""
    match = _DECLARATION.match(head[:4096].decode(errors="ignore"))
    delimiter = match[1].replace("\\t", "\t") if match else ""
    return delimiter if is_delimiter(delimiter) else None


def detect_delimiter(head: bytes, overrides: Overrides, hints: ReadHints) -> Choice:
    """The delimiter that makes the best table. One column gets one that does not occur."""
    head = _shortened(head)
    own = str((hints.fitted_source or {}).get("delimiter"))
    candidates = dict.fromkeys([*_CANDIDATES, *([own] if is_delimiter(own) else [])])
    trials = [trial for candidate in candidates if (trial := _try(head, candidate)).run]
    if not trials:
        return Choice(",")
    best = _best(trials)
    lines = [row for row in outline([split(head, _UNUSED)]) if not row.is_comment]
    numbers = [row for row in lines if row.shape in (NUMBER, GAP)]
    whole = {row.line for row in numbers}
    if len(numbers) <= sum(NUMBER in row.shape and row.line not in whole for row in best.run):
        return Choice(best.delimiter)
    above = [row for row in lines if row.next_line == numbers[0].line]
    heading = above[0].source if above and overrides.header != 0 else None
    return _column_or_table(numbers, heading, best, overrides, hints)


def _shortened(head: bytes) -> bytes:
    """The head without its opening comments, and cut to what an outline takes."""
    lines = head.splitlines(keepends=True)
    first = next((i for i, line in enumerate(lines) if line.strip()[:1] not in b"#"), 0)
    sample = lines[first : first + _SAMPLE_LINES]
    has_long_cells = any(line.count(b'"') % 2 for line in sample)  # which go on in the next line
    if has_long_cells and sum(map(len, sample)) < _SAMPLE_BYTES:
        sample = lines[first : first + _SAMPLE_BYTES]
    return b"".join(sample)


def _try(head: bytes, delimiter: str) -> _Trial:
    if not any(mark.encode() in head for mark in (" \t" if delimiter == WHITESPACE else delimiter)):
        return _Trial(delimiter, [])
    rows = outline([split(head, delimiter)])
    runs = [rows[:1]]
    for above, row in pairwise(rows):
        # Trailing separators may be on some rows only.
        if len(row.cells) == len(above.cells) or len(row.shape) == len(above.shape) > 1:
            runs[-1].append(row)
        else:
            runs.append([row])
    trials = [_Trial(delimiter, run) for run in runs if run and len(run[0].cells) > 1]
    return max(trials, key=_merit, default=_Trial(delimiter, []))


def _merit(trial: _Trial) -> tuple[bool, int, int]:
    return trial.digits > 0, len(trial.run), trial.digits


def _best(trials: list[_Trial]) -> _Trial:
    # Spaces also stand inside cells, so it takes more than some more numbers for them to win.
    spaced = next((trial for trial in trials if trial.delimiter == WHITESPACE), None)
    if spaced and any(_outweighs_spaces(trial, spaced) for trial in trials):
        trials = [trial for trial in trials if trial is not spaced]
    best = max(trials, key=_merit)
    if best.delimiter == ",":
        for rival in trials:
            # The commas may be decimal marks, and have won only by a title that holds one.
            if len(rival.run) == len(best.run) - 1 and _keeps_numbers_whole(rival, best):
                raise InvalidData(
                    f"The cells of {quoted(rival.run[-1].source)} may be parted by ',' or by "
                    f"{rival.delimiter!r}. Set `delimiter`."
                )
    return best


def _outweighs_spaces(trial: _Trial, spaced: _Trial) -> bool:
    if trial is spaced or len(trial.run) < len(spaced.run):
        return False
    if {row.line for row in trial.run} > {row.line for row in spaced.run}:
        return True
    if trial.delimiter == ",":
        return trial.digits >= spaced.digits
    return trial.digits > 0 or not spaced.digits


def _keeps_numbers_whole(rival: _Trial, commas: _Trial) -> bool:
    has_commas = any("," in cell for row in rival.run for cell in row.texts(NUMBER))
    return has_commas and rival.digits > commas.digits


def _column_or_table(
    numbers: list[Row],
    heading: str | None,
    best: _Trial,
    overrides: Overrides,
    hints: ReadHints,
) -> Choice:
    """Decide for lines that are each a number as a whole, as `1,5` and `1 200` are too."""
    bare = [row.source.strip() for row in numbers if '"' not in row.source]
    has_commas = any("," in line for line in bare)
    heading = heading and re.sub(r'"[^"]*"', "name", heading)
    column = Choice(";" if has_commas or "," in (heading or "") else ",")
    table = Choice(best.delimiter)
    if best.delimiter not in (",", WHITESPACE):
        return table
    if not has_commas:
        is_table = _spaces_part_cells(bare, heading, overrides)
        return table if is_table or re.search(r",(?! )|[0-9], [0-9]", heading or "") else column
    if overrides.decimal == "," or (overrides.thousands == "," and "," not in (heading or "")):
        return column
    if heading and "," in heading:
        return table
    if heading and best.delimiter == WHITESPACE and len(heading.split()) == len(bare[0].split()):
        return table
    is_even = all("," in line for line in bare)
    if heading:
        return Choice(column.delimiter, _notice("one column", "delimiter=,") if is_even else None)
    return _without_heading(bare, table, hints)


def _spaces_part_cells(bare: list[str], heading: str | None, overrides: Overrides) -> bool:
    if overrides.thousands == " ":
        return False
    counts = {len(line.split(" ")) for line in bare}
    if heading is None:
        return max(counts, default=1) > 1
    return len(heading.split()) > 1 and counts == {len(heading.split())}


def _without_heading(bare: list[str], table: Choice, hints: ReadHints) -> Choice:
    """Lines such as `1,5` and nothing else: two integers, unless something speaks against it."""
    decimal, columns = (hints.fitted_source or {}).get("decimal"), len(hints.fitted_names)
    if columns > 1 and columns == bare[0].count(",") + 1 and decimal != ",":
        return table
    if columns == 1 and decimal == ",":
        return Choice(";")
    may_be_fractions = all(line.count(",") < 2 and "." not in line for line in bare)
    suits_the_fit = may_be_fractions and (decimal == "," or (columns == 1 and decimal is None))
    if suits_the_fit or any(re.search(r",0[0-9]|^-0,", line) for line in bare):
        example = next(line for line in bare if "," in line)
        raise InvalidData(
            f"A line such as {quoted(example)} may be one number or several. "
            "Set `decimal` or `thousands` to ',' for one, or `delimiter` to ',' for several."
        )
    if all(re.fullmatch(r"[+-]?[0-9]+,[0-9]+", line) for line in bare):
        return Choice(table.delimiter, _notice("two columns", "decimal=,"))
    return table


def _notice(reading: str, option: str) -> Notice:
    return Notice(
        "delimiter_assumed",
        f"The commas may be part of the numbers or stand between them. The file was read as "
        f"{reading}; if that is wrong, send `{option}`.",
    )
