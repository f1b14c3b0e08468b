"""Detects a file's text encoding, decodes it to chunks of UTF-8, and finds its line ends."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO, Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Notice, Unreadable, UnsupportedFormat, quoted
from zscale.limits import MIB

LF: Final = ord("\n")
CR: Final = ord("\r")
CHUNK_BYTES = MIB

_HEAD_LINES = 4  # `head` reads past a MiB until it has this many lines
_LONGEST_HEAD = 8 * MIB


def line_ends(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """True at the last byte of each line end: LF, CR LF, a lone CR, or CR CR LF."""
    feeds: NDArray[np.bool_] = data == LF
    returns = data == CR
    if not returns.any():
        return feeds
    before_feed = returns[:-1] & feeds[1:]
    returns[:-2] &= ~before_feed[1:]
    returns[:-1] &= ~before_feed
    ends: NDArray[np.bool_] = feeds | returns
    return ends


@dataclass(frozen=True, slots=True)
class DecodedFile:
    """The lines of a file from `start` up to `stop`, counted from 0, as UTF-8."""

    file: BinaryIO
    encoding: str
    start: int = 0
    stop: int | None = None

    def chunks(self) -> Iterator[bytes]:
        """The text in chunks of any length. No CR LF is cut in two, and the last line is ended."""
        line = 0
        for chunk in self._decoded():
            if line >= self.start and self.stop is None:
                yield chunk
                continue
            ends = np.flatnonzero(line_ends(np.frombuffer(chunk, np.uint8)))
            starts = np.concatenate(([0], ends + 1, [len(chunk)]))
            first = min(max(self.start - line, 0), len(ends) + 1)
            last = len(ends) + 1 if self.stop is None else min(self.stop - line, len(ends) + 1)
            if first < last:
                yield chunk[starts[first] : starts[last]]
            line += len(ends)
            if self.stop is not None and line >= self.stop:
                return

    def head(self) -> bytes:
        """About the first MiB, as whole lines unless the first is longer."""
        head = b""
        for chunk in self.chunks():
            head += chunk
            lines = max(head.count(b"\n"), head.count(b"\r"))
            if len(head) >= (MIB if lines >= _HEAD_LINES else _LONGEST_HEAD):
                return head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head + b"\n"
        return head

    def count_lines(self) -> int:
        """How many lines the whole file has, without the blank ones at its end."""
        line = count = 0
        for chunk in self._decoded():
            ends = line_ends(np.frombuffer(chunk, np.uint8))
            if filled := len(chunk.rstrip()):
                count = line + int(np.count_nonzero(ends[:filled])) + 1
            line += int(np.count_nonzero(ends))
        return count

    def _decoded(self) -> Iterator[bytes]:
        """The whole file as UTF-8, without a byte order mark, and with a final line end."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        offset, held, is_last = 0, b"", False
        while not is_last:
            self.file.seek(offset)  # another pass over the file may have moved it
            raw = self.file.read(CHUNK_BYTES)
            is_last = not self.file.read(1)
            chunk = held + self._decode(decoder, raw, offset, is_last)
            if offset == 0:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            offset += len(raw)
            if is_last:
                chunk = chunk.removesuffix(b"\x1a")  # the end-of-file byte of DOS
                yield chunk if chunk.endswith(b"\n") else chunk + b"\n"
            else:  # what a CR means depends on what follows
                cut = max(len(chunk.rstrip(b"\r")), len(chunk) - 2)
                held = chunk[cut:]
                yield chunk[:cut]

    def _decode(
        self, decoder: codecs.IncrementalDecoder, raw: bytes, offset: int, is_last: bool
    ) -> bytes:
        try:
            chunk = decoder.decode(raw, is_last).encode()
        except UnicodeError as error:
            raise Unreadable(
                f"The file is not valid {self.encoding} near byte "
                f"{offset + getattr(error, 'start', 0):,}. Set `encoding`, or save it as UTF-8."
            ) from None
        if 0 in chunk:
            raise Unreadable(
                f"The file holds a NUL near byte {offset + max(raw.find(0), 0):,}, so it is "
                f"damaged or not {self.encoding} text. Save it again, or set `encoding`."
            )
        return chunk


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


_BYTE_ORDER_MARKS = {  # UTF-32 first: its little-endian mark begins with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# The byte pairs of each encoding's punctuation and common characters. Text in another encoding
# may decode too, but then consists of rare ones. The first wins where nothing else decides.
_COMMON_CHARACTERS = {
    "gb18030": re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"),
    "cp932": re.compile(rb"[\x81-\x83\x88-\x98].", re.DOTALL),
    "cp949": re.compile(rb"[\xa1-\xa3\xb0-\xc8][\xa1-\xfe]"),
    "cp950": re.compile(rb"[\xa1\xa4-\xc6].", re.DOTALL),
}
_OTHER_LATIN = ["cp1250", "cp850", "mac_roman"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "euc_jp"]
_CONTROLS = bytes([*range(9), *range(14, 26), 27])  # without those that serve as separators
_NON_ASCII_WORD = re.compile(rb"(?<![@-\xff])[@-\x7f]*+[\x80-\xff][0-9@-\xff]*+")
_MAX_WORDS = 2_000
_KOREAN_EVIDENCE = 20  # distinct characters; so much Chinese would not all be valid Korean


def detect_encoding(file: BinaryIO) -> str:
    """The encoding, judged by the first MiB of the file that is not plain ASCII."""
    file.seek(0)
    sample = file.read(MIB)
    if wide := _detect_bom_or_utf16(sample):
        return wide
    if len(sample) - len(sample.translate(None, _CONTROLS)) > len(sample) / 50:
        raise UnsupportedFormat(
            "The data is not text, and in no binary format that zscale reads. Send CSV, JSON, "
            "NDJSON, Arrow, Parquet, npy or npz; save a workbook as CSV, and unpack an archive."
        )
    while sample and sample.isascii():
        sample = file.read(MIB)
    sample += file.readline(MIB)  # so that the sample does not end inside a character
    try:
        codecs.utf_8_decode(sample, "strict", not file.read(1))
    except UnicodeDecodeError:
        lines = (line for line in sample.splitlines() if not line.isascii())
        words = (word[0] for line in lines for word in _NON_ASCII_WORD.finditer(line))
        return _guess_legacy_encoding(b" ".join(islice(words, _MAX_WORDS)))
    return "utf-8"


def _detect_bom_or_utf16(sample: bytes) -> str | None:
    """The encoding that a byte order mark names, or UTF-16 without one, or None."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if sample.startswith(mark):
            return encoding
    # Digits and separators have a zero byte in UTF-16, always on the same side.
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) / 6, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _guess_legacy_encoding(words: bytes) -> str:
    """The encoding of these words, which are not UTF-8.

    charset-normalizer needs prose, and a table may hold a single accent. So it is asked only
    where the common encodings can be ruled out, or cannot be told apart.
    """
    if not re.search(rb"[\x80-\x9f]|[\x80-\xff]{2}", words):  # single accents, as in µg
        return "cp1252"
    shares = {encoding: _common_character_share(words, encoding) for encoding in _COMMON_CHARACTERS}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= 0.7:
        is_korean = shares["cp949"] == 1 and len(set(words.decode("cp949"))) > _KOREAN_EVIDENCE
        return "cp949" if is_korean else best
    as_utf8 = words.decode("utf-8", "replace")
    damaged = as_utf8.count("\ufffd")
    if sum(not character.isascii() for character in as_utf8) - damaged >= damaged:
        return "utf-8"  # with some bad bytes, which reading will point out
    is_latin = _is_latin(words)
    if is_latin and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", words):  # unused in cp1252
        return "cp1252"

    from charset_normalizer import from_bytes

    others = _OTHER_LATIN if is_latin else _OTHER_SCRIPTS
    guess = from_bytes(words, cp_isolation=[*others, *_COMMON_CHARACTERS]).best()
    if guess is None:
        raise Unreadable(
            "The data is not text in an encoding that could be recognised. "
            "If it is CSV, set `encoding` or save it as UTF-8."
        )
    return codecs.lookup(guess.encoding).name


def _common_character_share(words: bytes, encoding: str) -> float:
    """The share of the non-ASCII characters that are common ones, if read in this encoding."""
    try:
        text = words.decode(encoding)
    except UnicodeDecodeError:
        return 0
    # A lone character inside a Latin word is an accent or an apostrophe that took the next letter.
    kept = re.sub(r"(?<=[A-Za-z])[^\0-\x7f](?![^\0-\x7f])|(?<![^\0-\x7f]).(?=[a-z])", "", text)
    is_common = _COMMON_CHARACTERS[encoding].fullmatch
    count = sum(is_common(character.encode(encoding, "replace")) is not None for character in kept)
    return count / max(1, sum(not character.isascii() for character in text))


def _is_latin(words: bytes) -> bool:
    """Whether the words look Latin: accents among ASCII letters, not long runs of other bytes."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", words)]
    return sum(run for run in runs if run > 3) <= sum(runs) / 2
