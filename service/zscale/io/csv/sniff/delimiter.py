"""Detects the delimiter, by trying the usual ones and seeing which makes the best table."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from zscale.errors import InvalidData, quoted
from zscale.io.csv.dialect import WHITESPACE, DialectOverrides, is_delimiter
from zscale.io.csv.sniff.sample import MISSING_WORD, NUMBER, SampleRow, over_same_lines, sample_rows
from zscale.io.csv.tokenize import tokenize
from zscale.io.source import ReadHints

_USUAL_DELIMITERS = ["\t", ";", "|", ",", WHITESPACE]  # rarest in text first, to win ties
_DECLARATION = re.compile(r'"?sep=(\\t|[^\r\n])"?[,;\t ]*[\r\n]', re.IGNORECASE)
_UNUSED = "\x1f"  # a delimiter that splits nothing, so that each line is one cell
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 400


@dataclass(frozen=True)
class _Candidate:
    """A delimiter that was tried, and the best stretch of table that it gave."""

    delimiter: str
    run: list[SampleRow]  # the most consecutive rows of one width

    @cached_property
    def digits(self) -> int:
        """How many characters of `run` are in cells that are numbers."""
        return sum(len("".join(row.texts(NUMBER))) for row in self.run)


def declared_delimiter(head: bytes) -> str | None:
    """The delimiter that a first line such as Excel's `sep=;` declares, or None."""
    match = _DECLARATION.match(head[:4096].decode(errors="ignore"))
    delimiter = match[1].replace("\\t", "\t") if match else ""
    return delimiter if is_delimiter(delimiter) else None


def detect_delimiter(head: bytes, overrides: DialectOverrides, hints: ReadHints) -> str:
    """The delimiter that makes the best table. A single column gets one that splits nothing."""
    head = _sample_lines(head)
    fitted_delimiter = str((hints.fitted_source or {}).get("delimiter"))
    delimiters = dict.fromkeys(
        [*_USUAL_DELIMITERS, *([fitted_delimiter] if is_delimiter(fitted_delimiter) else [])]
    )
    styled = ReadHints(number_style=hints.number_style)
    samples = over_same_lines([_split_with(head, delimiter, styled) for delimiter in delimiters])
    tried = map(_best_run, delimiters, samples)
    candidates = [candidate for candidate in tried if candidate.run]
    if not candidates:
        return ","
    best = _best_candidate(candidates)
    lines = [row for row in sample_rows([tokenize(head, _UNUSED)], styled) if not row.is_comment]
    numbers = [row for row in lines if row.kinds in (NUMBER, MISSING_WORD)]
    number_lines = {row.line for row in numbers}
    if len(numbers) <= sum(
        NUMBER in row.kinds and row.line not in number_lines for row in best.run
    ):
        return best.delimiter
    above = [row for row in lines if row.next_line == numbers[0].line]
    heading = above[0].source if above and overrides.header != 0 else None
    return _column_or_table(numbers, heading, best, overrides, hints)


def _sample_lines(head: bytes) -> bytes:
    """The first few hundred lines, without the comments at the top."""
    lines = head.splitlines(keepends=True)
    first = next((i for i, line in enumerate(lines) if line.strip()[:1] not in b"#"), 0)
    sample = lines[first : first + _SAMPLE_LINES]
    has_long_cells = any(line.count(b'"') % 2 for line in sample)  # over several lines
    if has_long_cells and sum(map(len, sample)) < _SAMPLE_BYTES:
        sample = lines[first : first + _SAMPLE_BYTES]
    return b"".join(sample)


def _split_with(head: bytes, delimiter: str, hints: ReadHints) -> list[SampleRow]:
    """The sample that this delimiter gives; empty if the text does not have it."""
    if not any(mark.encode() in head for mark in (" \t" if delimiter == WHITESPACE else delimiter)):
        return []
    return sample_rows([tokenize(head, delimiter)], hints)


def _best_run(delimiter: str, rows: list[SampleRow]) -> _Candidate:
    """The best run of consecutive rows of one width."""
    runs = [rows[:1]]
    for above, row in pairwise(rows):
        # Trailing separators may be on some rows only.
        if len(row.cells) == len(above.cells) or len(row.kinds) == len(above.kinds) > 1:
            runs[-1].append(row)
        else:
            runs.append([row])
    candidates = [_Candidate(delimiter, run) for run in runs if run and len(run[0].cells) > 1]
    return max(candidates, key=_score, default=_Candidate(delimiter, []))


def _score(candidate: _Candidate) -> tuple[bool, int, int]:
    """Higher is better: having numbers counts first, then more rows, then more digits."""
    return candidate.digits > 0, len(candidate.run), candidate.digits


def _best_candidate(candidates: list[_Candidate]) -> _Candidate:
    """The candidate with the best score. Refuses if its commas may as well be decimal marks."""
    # Spaces also occur inside cells, so finding a few more numbers is not enough for them to win.
    spaced = next(
        (candidate for candidate in candidates if candidate.delimiter == WHITESPACE), None
    )
    if spaced and any(_outweighs_spaces(candidate, spaced) for candidate in candidates):
        candidates = [candidate for candidate in candidates if candidate is not spaced]
    best = max(candidates, key=_score)
    if best.delimiter == ",":
        for rival in candidates:
            # The commas may be decimal marks, and have won only by a title that holds one.
            if len(rival.run) == len(best.run) - 1 and _keeps_numbers_whole(rival, best):
                raise InvalidData(
                    f"The cells of {quoted(rival.run[-1].source)} may be parted by ',' or by "
                    f"{rival.delimiter!r}. Set `delimiter`."
                )
    return best


def _outweighs_spaces(candidate: _Candidate, spaced: _Candidate) -> bool:
    """Whether this candidate is to be preferred to splitting at white space."""
    if candidate is spaced or len(candidate.run) < len(spaced.run):
        return False
    if {row.line for row in candidate.run} > {row.line for row in spaced.run}:
        return True
    if candidate.delimiter == ",":
        return candidate.digits >= spaced.digits
    return candidate.digits > 0 or not spaced.digits


def _keeps_numbers_whole(rival: _Candidate, commas: _Candidate) -> bool:
    """Whether `rival` finds numbers with commas in them, which splitting at commas would break."""
    has_commas = any("," in cell for row in rival.run for cell in row.texts(NUMBER))
    return has_commas and rival.digits > commas.digits


def _column_or_table(
    numbers: list[SampleRow],
    heading: str | None,
    best: _Candidate,
    overrides: DialectOverrides,
    hints: ReadHints,
) -> str:
    """Decide if lines such as `1,5` or `1 200` are one number each, or several cells."""
    bare = [row.source.strip() for row in numbers if '"' not in row.source]
    has_commas = any("," in line for line in bare)
    heading = heading and re.sub(r'"[^"]*"', "name", heading)
    column = ";" if has_commas or "," in (heading or "") else ","
    table = best.delimiter
    if best.delimiter not in (",", WHITESPACE):
        return table
    if not has_commas:
        is_table = _spaces_separate_cells(bare, heading, overrides)
        return table if is_table or re.search(r",(?! )|[0-9], [0-9]", heading or "") else column
    if overrides.decimal == "," or (overrides.thousands == "," and "," not in (heading or "")):
        return column
    if "," in (heading or "") or (heading is None and overrides.header):
        return table
    if heading and best.delimiter == WHITESPACE and len(heading.split()) == len(bare[0].split()):
        return table
    return column if heading else _split_headerless(bare, table, hints)


def _spaces_separate_cells(
    bare: list[str], heading: str | None, overrides: DialectOverrides
) -> bool:
    """Whether the spaces in lines such as `1 200` separate cells, and not thousands."""
    if overrides.thousands == " ":
        return False
    counts = {len(line.split(" ")) for line in bare}
    if heading is None:
        return max(counts, default=1) > 1
    return len(heading.split()) > 1 and counts == {len(heading.split())}


def _split_headerless(bare: list[str], table: str, hints: ReadHints) -> str:
    """Read lines such as `1,5`, with no header, as several cells, unless there is doubt.

    The fit's columns and decimal mark may settle it. Otherwise lines that could all be
    fractions are refused.
    """
    decimal, columns = (hints.fitted_source or {}).get("decimal"), len(hints.fitted_names)
    if columns > 1 and columns == bare[0].count(",") + 1 and decimal != ",":
        return table
    if columns == 1 and decimal == ",":
        return ";"
    may_be_fractions = all(line.count(",") < 2 and "." not in line for line in bare)
    suits_the_fit = may_be_fractions and (decimal == "," or (columns == 1 and decimal is None))
    has_leading_zeros = any(re.search(r",0[0-9]|^-0,", line) for line in bare)
    if suits_the_fit or has_leading_zeros or _look_like_fractions(bare):
        example = next(line for line in bare if "," in line)
        raise InvalidData(
            f"A line such as {quoted(example)} may be one number or several. "
            "Set `decimal` or `thousands` to ',' for one, or `delimiter` to ',' for several."
        )
    return table


def _look_like_fractions(lines: list[str]) -> bool:
    """Whether all lines are like `1,5`, with a fixed number of decimals or no trailing zeros."""
    if not all(re.fullmatch(r"[+-]?[0-9]+,[0-9]+", line) for line in lines):
        return False
    decimals = [line.partition(",")[2] for line in lines]
    return len(set(map(len, decimals))) == 1 or not any(part.endswith("0") for part in decimals)
