"""Detects a file's text encoding. The guess at legacy encodings is kept only for compatibility."""

import codecs
import re
from itertools import islice
from typing import BinaryIO

from zscale.errors import Unreadable, UnsupportedFormat
from zscale.limits import MIB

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
