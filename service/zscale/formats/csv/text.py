"""A file as a stream of UTF-8, and the lines in it."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Final

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Unreadable
from zscale.limits import MIB

LF: Final = ord("\n")
CR: Final = ord("\r")
CHUNK_BYTES = MIB

_HEAD_LINES = 4  # a head is longer than a MiB if it takes that to hold so many
_LONGEST_HEAD = 8 * MIB


def line_ends(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """True at the last byte of each LF, CR LF, lone CR, or the CR CR LF of a doubled conversion."""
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
class Text:
    """The lines of a file from `start` up to `stop`, counted from 0."""

    file: BinaryIO
    encoding: str
    start: int = 0
    stop: int | None = None

    def chunks(self) -> Iterator[bytes]:
        """Pieces of any length. None ends inside a line end, and the last one ends a line."""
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
        decoder = codecs.getincrementaldecoder(self.encoding)()
        offset, held, is_line_open = 0, b"", False
        while True:
            self.file.seek(offset)  # another pass over the file may have moved it
            raw = self.file.read(CHUNK_BYTES)
            chunk = held + self._decode(decoder, raw, offset)
            if offset == 0:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            if not raw:
                break
            offset += len(raw)
            # What a CR or the end-of-file byte of DOS means depends on what follows.
            cut = len(chunk) - 2 + len(chunk[-2:].rstrip(b"\r\x1a")) if chunk[1:] else 0
            chunk, held = chunk[:cut], chunk[cut:]
            if chunk:
                is_line_open = not chunk.endswith(b"\n")
                yield chunk
        chunk = chunk.removesuffix(b"\x1a")
        if chunk or is_line_open:
            yield chunk if chunk.endswith(b"\n") else chunk + b"\n"

    def _decode(self, decoder: codecs.IncrementalDecoder, raw: bytes, offset: int) -> bytes:
        try:
            chunk = decoder.decode(raw, final=not raw).encode()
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
