"""Decides where a request runs, before any of its work: on the event loop, a thread or a process.

Every estimate errs towards a job process, which costs a light request a few milliseconds.
"""

import gzip
import re
import zipfile
import zlib
from contextlib import suppress
from enum import Enum, auto
from io import BytesIO

from zscale.errors import InvalidInput, NotFound, Unavailable, UnsupportedFormat
from zscale.io.formats import GZIP_MAGIC, detect_binary_format
from zscale.limits import MIB
from zscale.options import ApplyOptions, Options
from zscale.registry import Version
from zscale.registry.versions import Ref
from zscale.scaler.fitted import FittedScaler
from zscale.server.call import Call
from zscale.server.upload import LIGHT_BODY_BYTES, ReceivedBody

LIGHT_MEMORY_BYTES = 2 * MIB  # of a version, or of other things that the work builds in memory

_UNKNOWN = LIGHT_BODY_BYTES + 1
_LIGHT_FIT_BYTES = MIB // 4
_MOST_ADDED_CELLS = 2**21
# A power takes milliseconds for each feature. Groups and sketches take up to a hundred times the
# work and memory of their values. With these options, only a body of this size is light.
_SLOW_FIT_OPTIONS = {
    1024: ("pre_transform", "per_feature"),
    16 * 1024: ("groups", "group_by", "group_gamma", "group_beta", "method", "quantiles", "fill"),
}
_JSON_STRING = re.compile(rb'"((?:[^"\\]++|\\.)*+)"?\s*(:?)', re.DOTALL)
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")


class Size(Enum):
    """How much work a request is, and so where it runs."""

    QUICK = auto()  # on the event loop, as a thread would cost more than the work
    LIGHT = auto()  # in a thread
    BULK = auto()  # in a job process

    @classmethod
    def of_memory(cls, size: int) -> "Size":
        """The size of work that is in proportion to this many bytes."""
        return cls.BULK if size > LIGHT_MEMORY_BYTES else cls.LIGHT


def measure(body: ReceivedBody) -> None:
    """Bound a small body's `decoded_size`. Any size past `LIGHT_BODY_BYTES` may stand for more."""
    assert body.content is not None
    content, body.decoded_size = body.content, body.size
    try:
        for _ in range(2):  # a gzipped file may also have a Content-Encoding
            if content.startswith(GZIP_MAGIC) and len(content) <= LIGHT_BODY_BYTES:
                content = gzip.GzipFile(fileobj=BytesIO(content)).read(_UNKNOWN)
        body.unpacked, body.decoded_size = content, max(body.size, len(content))
        if body.decoded_size <= LIGHT_BODY_BYTES:
            body.decoded_size = max(body.decoded_size, _size_in_format(content))
    except (InvalidInput, OSError, EOFError, zlib.error, zipfile.BadZipFile):
        pass  # opening it will fail just as quickly, with a message


def _size_in_format(content: bytes) -> int:
    if b"\0" not in content:
        return _size_of_records(content)
    try:
        name = detect_binary_format(content[:512])
    except UnsupportedFormat:
        name = None  # an archive, which a fit may still read
    match name:
        case "npy":
            return len(content)
        case "npz":
            return sum(member.file_size for member in zipfile.ZipFile(BytesIO(content)).infolist())
        case "arrow" | "arrow_file":
            from zscale.io.arrow import ipc

            return ipc.max_decoded_bytes(content)
        case "parquet":
            from zscale.io.arrow import parquet

            return parquet.max_decoded_bytes(content)
    return _UNKNOWN  # any other binary data, such as a workbook, may unpack to any size


def _size_of_records(text: bytes) -> int:
    """JSON records become a table with a cell in each row for every key of any record."""
    records = text.count(b"{")
    size = 8 * records * text.count(b":")
    if size > LIGHT_BODY_BYTES:
        return 8 * records * len({key for key, colon in _JSON_STRING.findall(text) if colon})
    return min(size, len(text))


def may_expand(body: ReceivedBody, fitted: FittedScaler) -> bool:
    """Whether a light body may stand for many more cells, through one-hot sets or null vectors."""
    added = body.decoded_size * (len(fitted.outputs) - len(fitted.features))
    if fitted.schema.nested:
        added += _most_nulls(body) * len(fitted.schema.nested_columns)
    return added > _MOST_ADDED_CELLS


def _most_nulls(body: ReceivedBody) -> int:
    """An upper bound of a column's null or absent cells. In JSON, they can be counted."""
    if not _is_json(text := body.unpacked):
        return body.decoded_size
    return text.count(b"null") + text.count(b"NaN") + text.count(b"{")


def _may_expand_unfitted(body: ReceivedBody) -> bool:
    """Whether a JSON body's nulls may stand for many cells, as wide as its own vectors."""
    if not _is_json(text := body.unpacked):
        return False  # the decoded size of other formats covers that
    most_items = _MOST_ADDED_CELLS // max(_most_nulls(body), 1)
    if text.count(b",") <= most_items:
        return False
    structure = _JSON_STRING.sub(rb"\2", text)
    return structure.count(b",") - structure.count(b":") > most_items  # those without a key


def _is_json(content: bytes) -> bool:
    return _JSON_START.match(content) is not None and b"\0" not in content


async def version_if_light(
    call: Call, dataset_id: str, ref: Ref, *, sketches: bool = False
) -> Version | None:
    """The version, or None if work on all of it is bulk. A large one is not loaded here."""
    registry = call.registry
    if registry.resolve_from_memory(dataset_id, ref, sketches=sketches) is None:
        with suppress(Unavailable):  # the cache may still serve it, as `call.version` finds out
            stored = await call.run_io(
                lambda: registry.stored_bytes(dataset_id, ref, sketches=sketches)
            )
            if stored > LIGHT_MEMORY_BYTES:
                return None
    version = await call.version(dataset_id, ref, sketches=sketches)
    return None if version.fitted.nbytes > LIGHT_MEMORY_BYTES else version


async def version_to_compare(
    call: Call, options: ApplyOptions, dataset_id: str, ref: Ref, *, sketches: bool = False
) -> Version | None:
    """As `version_if_light`, but also None if the call's data may expand once it is read."""
    version = await version_if_light(call, dataset_id, ref, sketches=sketches)
    body = call.request.body
    if version is None or options.absent == "missing":
        return None
    return None if body and may_expand(body, version.fitted) else version


async def size_of_version(call: Call, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Size:
    """The size of work that goes through a whole version, such as describing it."""
    version = await version_if_light(call, dataset_id, ref, sketches=sketches)
    return Size.BULK if version is None else Size.LIGHT


def size_with_partitions(version: Version | None) -> Size:
    """The size of work that reads each partition of a version, which is None if it is large."""
    if version is None:
        return Size.BULK
    # Decoding a partition takes a fraction of the work of building a version.
    return Size.of_memory(version.fitted.nbytes * (1 + version.n_partitions // 8))


async def size_of_new_version(
    call: Call, dataset_id: str, options: Options, parent: Ref, *, inherits: bool
) -> Size:
    """The size of making a version, which is built on `parent` or compared with it.

    With `inherits`, it takes that version's data or options.
    """
    given = {name for name in options.model_fields_set if getattr(options, name) is not None}
    body = call.request.body
    with suppress(NotFound):
        version = await version_if_light(call, dataset_id, parent, sketches=inherits)
        if version is None or (inherits and size_with_partitions(version) is Size.BULK):
            return Size.BULK
        if inherits and body and may_expand(body, version.fitted):
            return Size.BULK
        if inherits:
            given.update(_options_in_use(version))
    if body and _may_expand_unfitted(body):
        return Size.BULK
    limits = [limit for limit, names in _SLOW_FIT_OPTIONS.items() if given.intersection(names)]
    size = body.decoded_size if body else 0
    return Size.BULK if size > min(limits, default=_LIGHT_FIT_BYTES) else Size.LIGHT


def _options_in_use(version: Version) -> list[str]:
    """Names from `_SLOW_FIT_OPTIONS` that stand for the slow parts of the version's recipe."""
    fitted = version.fitted
    recipes = fitted.recipe.feature_sets(fitted.features)
    in_use = {
        "pre_transform": any(recipe.pre_transform for recipe in recipes),
        "groups": bool(fitted.label_rows),
        "quantiles": any(fitted.sketched),
    }
    return [name for name, is_used in in_use.items() if is_used]
