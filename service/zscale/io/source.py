"""The interface that every format implements: a `Source` to read, and a `Writer` for answers."""

import codecs
import io
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from zscale.errors import InvalidInput, InvalidOption, Notice, quoted
from zscale.io.batch import Batch, Result
from zscale.io.nested import Nested
from zscale.io.notation import NumberStyle
from zscale.limits import MIB

BATCH_BYTES = 2 * MIB  # small enough to stay in the cache, large enough to hide Python's overhead
PER_SAMPLE_OPTIONS = ("mask", "groups", "weights")  # they match the data by position
# Python counts these as text encodings, but they are ways to escape text, not to save it.
_ESCAPES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


@dataclass(frozen=True, slots=True)
class ReadHints:
    """What the call and the earlier fit say about how to read a file."""

    # The call's `CsvOptions`, such as `delimiter` and `sheet`. They override detection.
    dialect: Mapping[str, Any] = field(default_factory=dict)
    fitted_names: Sequence[str] = ()  # a first row of these is a header
    fitted_source: Mapping[str, Any] | None = None  # the dialect that the fit detected
    missing_texts: frozenset[str] = frozenset()  # cells that the caller declared missing
    number_style: NumberStyle = NumberStyle()  # noqa: RUF009 (it is immutable)
    declares_header: bool | None = None  # as `Source.declares_header`
    fitted_labels: Sequence[str] = ()  # the version's groups, which may look like escaped cells
    fitted_nested: Sequence[Nested] = ()  # they tell one record from a table of columns
    fitted_percentages: Sequence[str] = ()  # the features whose unit is the percent sign


def text_encoding(value: str | None) -> str | None:
    """The standard name for a value of the option `encoding`. Raises if it is no text encoding."""
    if value is None:
        return None
    try:
        io.TextIOWrapper(io.BytesIO(), value)  # refuses codecs such as zlib
        name = codecs.lookup(value).name
    except (LookupError, ValueError):
        name = None
    if name is None or name in _ESCAPES:
        raise InvalidOption(
            f"`encoding` is {quoted(value)}, but must be a text encoding, such as 'cp1252'."
        )
    return name


class Source(ABC):
    """Data that has been opened, and can be read any number of times if `can_reread`."""

    options: Mapping[str, Any] = {}  # options that came with the data: JSON fields, npz arrays
    notices: Sequence[Notice] = ()  # complete once the batches have been read
    declares_header: bool | None = None  # what the media type's parameter `header` says
    can_reread = True
    reads_escapes = False  # `escape_formulas` applies to reading it
    # For data in several parts, once it has been read: each set of column names that some part
    # has, and the name of the first such part.
    columns_of_parts: Mapping[tuple[str, ...], str] = {}

    @abstractmethod
    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        """The data, cut along axis 0 into batches of a few MiB. There is always at least one.

        Unnamed numbers come as an `ArrayBatch`, of any rank; every other batch has rank 2.
        """

    def describe(self) -> dict[str, Any] | None:
        """What was detected, such as a CSV's delimiter, for a fit to report and store."""
        return None

    def explain(self, refusal: InvalidInput) -> None:  # noqa: B027 (most sources have one part)
        """Add to an error's message which part of the data was being read, if it has parts."""

    @contextmanager
    def explaining_refusals(self) -> Iterator[None]:
        """`explain` a refusal in this block."""
        try:
            yield
        except InvalidInput as refusal:
            self.explain(refusal)
            raise


class InMemorySource(Source):
    """Data that is all in memory, as one batch."""

    def __init__(self, batch: Batch, options: Mapping[str, Any]) -> None:
        self.batch, self.options = batch, options

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        return iter((self.batch,))


@dataclass(slots=True)
class AnswerContext:
    """What a writer needs beside the results."""

    source: Source  # so that an answer in the request's format can keep its dialect or orientation
    # The other fields of the answer, for formats that can hold them. Values may be NumPy
    # arrays. Call it after the last result, when the warnings are known.
    fields: Callable[[], Mapping[str, Any]]
    spool: Callable[[], BinaryIO] = tempfile.TemporaryFile  # for a writer that needs two passes
    escape_formulas: bool | None = None  # as the call gave it; CSV escapes unless it is False


def notices_as_json(notices: Iterable[Notice]) -> list[dict[str, str]]:
    """Warnings as JSON objects with a `code` and a `message`."""
    return [notice._asdict() for notice in notices]


Writer = Callable[[Iterable[Result], AnswerContext, BinaryIO], None]
"""Writes at least one result to a file, which is empty and seekable."""
