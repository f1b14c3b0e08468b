"""Decodes a file to chunks of UTF-8, and finds its line ends."""

import codecs
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Unreadable, UnsupportedFormat
from zscale.limits import MIB

LF: Final = ord("\n")
CR: Final = ord("\r")
CHUNK_BYTES = MIB

_HEAD_LINES = 4  # `head` reads past a MiB until it has this many lines
_LONGEST_HEAD = 8 * MIB
_BINARY_PROBE_BYTES = 2**16
_CONTROLS = bytes([*range(9), *range(14, 26), 27])  # without those that serve as separators
_COMMON_ENCODINGS = (
    "cp1252 (Western European), cp1250 (Central European), cp1251 (Cyrillic), gb18030 (Chinese), "
    "cp932 (Japanese) or cp949 (Korean)"
)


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
    fitted_encoding: str | None = None  # only for advice: another file may have another encoding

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
            unread = (
                len(error.object) - error.start
                if isinstance(error, UnicodeDecodeError)
                else len(raw)
            )
            raise self._decoding_error(offset + len(raw) - unread) from None
        if 0 in chunk:
            raise Unreadable(
                f"The file holds a NUL near byte {offset + max(raw.find(0), 0):,}, so it is "
                f"damaged or not {self.encoding} text. Save it again, or set `encoding`."
            )
        return chunk

    def _decoding_error(self, position: int) -> Unreadable:
        """The error for an invalid byte at this position of the file."""
        self.file.seek(0)
        blocks = (self.file.read(min(MIB, position - start)) for start in range(0, position, MIB))
        feeds = returns = 0
        with suppress(UnicodeError):  # a missing byte order mark is an error even with "replace"
            for text in codecs.iterdecode(blocks, self.encoding, "replace"):
                feeds, returns = feeds + text.count("\n"), returns + text.count("\r")
        fitted = self.fitted_encoding
        is_other = fitted and fitted != self.encoding and not fitted.startswith("utf")
        return Unreadable(
            f"The text in line {(feeds or returns) + 1:,} is not valid {self.encoding}. Save the "
            f"file as UTF-8, or set `encoding`, such as {_COMMON_ENCODINGS}."
            + (f" The version was fitted on {fitted}." if is_other else "")
        )


def unicode_encoding(file: BinaryIO) -> str:
    """UTF-8, UTF-16 or UTF-32, by the file's first bytes. Refuses binary data."""
    file.seek(0)
    head = file.read(_BINARY_PROBE_BYTES)
    encoding = json.detect_encoding(head).removesuffix("-sig")
    if encoding == "utf-8" and len(head) - len(head.translate(None, _CONTROLS)) > len(head) / 50:
        raise UnsupportedFormat(
            "The data is not text, and in no binary format that zscale reads. Send CSV, JSON, "
            "NDJSON, Arrow, Parquet, npy, npz or an Excel workbook."
        )
    return encoding
