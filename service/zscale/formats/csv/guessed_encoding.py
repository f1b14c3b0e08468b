"""What is said about text that is not Unicode, and whose encoding had to be guessed."""

import re
from dataclasses import replace

from zscale.errors import Notice, quoted
from zscale.formats.csv.decode import DecodedFile

_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_CELL_END = re.compile(r'[,;|"\t\r\n]')
_CONTEXT = 25  # characters on either side


def guess_notice(encoding: str, fitted_encoding: str | None) -> Notice | None:
    """A warning, unless the text is Unicode or was read as the fit's was."""
    if _is_unicode(encoding) or encoding == fitted_encoding:
        return None
    return Notice("encoding_guessed", _describe_guess(encoding, "a guess", fitted_encoding))


def guess_caveat(table: DecodedFile, fitted_encoding: str | None) -> str:
    """The warning's text for a refusal, which is never stored and so may quote a cell."""
    example = _first_foreign_cell(table) or _first_foreign_cell(replace(table, start=0, stop=None))
    return _describe_guess(table.encoding, f"a guess that gives {quoted(example)}", fitted_encoding)


def _describe_guess(encoding: str, guess: str, fitted_encoding: str | None) -> str:
    remedy = advice_from_fit(fitted_encoding) or "Set `encoding`, or save the file as UTF-8."
    return f"The text is not Unicode, and was read as {encoding}, by {guess}. {remedy}"


def advice_from_fit(encoding: str | None) -> str | None:
    """A sentence that names the fit's encoding, if that was not Unicode."""
    if encoding is None or _is_unicode(encoding):
        return None
    return f"The version was fitted on {encoding}: if this is alike, send that as `encoding`."


def _is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


def _first_foreign_cell(lines: DecodedFile) -> str:
    """The first cell that has a character beyond ASCII, or the empty text."""
    for chunk in lines.chunks():
        if not chunk.isascii() and (found := _NOT_ASCII.search(text := chunk.decode())):
            at = found.start()
            before, after = text[max(at - _CONTEXT, 0) : at], text[at : at + _CONTEXT]
            return (_CELL_END.split(before)[-1] + _CELL_END.split(after)[0]).strip()
    return ""
