"""Removes the cells that release 0.2.0 quoted in the warnings that it stored with a version."""

import re

# These patterns describe the messages of 0.2.0, and must not follow later changes of wording.
_REMEDY = "Fit again to read it, or to see its first cell that is not a number."
_QUOTED = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_MIXED_COLUMNS = re.compile(
    rf"Ignored, as under 90% are numbers: {_QUOTED}(?:, {_QUOTED})*(?: and [0-9,]+ more)?\."
)
_REPLACEMENTS = {
    "total_row": (rf"is labelled {_QUOTED}, and was read", "is labelled as a total, and was read"),
    "lines_skipped": (rf", such as {_QUOTED}, were skipped", " were skipped"),
    "encoding_guessed": (rf"by a guess that gives {_QUOTED}\.", "by a guess."),
}


def without_quoted_cells(code: str, message: str) -> str:
    """A stored warning's message without the cells that it quotes. Others are returned as is."""
    if code == "mixed_column":
        # Only the names are kept, because the advice after a cell can repeat a part of it.
        return " ".join([*_MIXED_COLUMNS.findall(message), _REMEDY])
    if code in _REPLACEMENTS:
        pattern, replacement = _REPLACEMENTS[code]
        return re.sub(pattern, replacement, message)
    return message
