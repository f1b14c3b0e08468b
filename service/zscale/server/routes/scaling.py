"""Routes that take data and store none of it."""

import gzip
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any, BinaryIO

from zscale.errors import Notice
from zscale.io.batch import Result
from zscale.io.formats import FORMATS, JSON, NPY, NPZ, Format, negotiate
from zscale.io.source import AnswerContext, notices_as_json
from zscale.limits import MIB
from zscale.ops import drift as drifting
from zscale.ops import normalize as norms
from zscale.ops.transform import Transformation
from zscale.options import DenormalizeOptions, NormalizeOptions, NormOptions, ScaleOptions
from zscale.registry.drift_reports import baseline_of
from zscale.registry.versions import UNAMBIGUOUS
from zscale.server import schemas
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.pipeline import BodyKind, Router
from zscale.server.response import Header, Response, version_header, warning_headers
from zscale.server.schemas import DriftRequest, InverseRequest, TransformRequest

_QUICK_CELLS = 2**22  # a small body of empty records can still ask for many cells
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)


_ALL_FORMATS = tuple(each.media_type for each in FORMATS)

router = Router("Scaling")


@router.operation(
    "POST /transform",
    Permission.READ,
    TransformRequest,
    BodyKind.DATA,
    json_response=schemas.ScaledData,
    media_types=_ALL_FORMATS,
    example={"data": [[56, 2]], "gamma": [5, 2], "beta": [10, 3]},
)
async def transform(call: Call, options: TransformRequest | InverseRequest) -> Response:
    """Standardize data with a fitted version

    The answer has the request's format, unless `Accept` asks for another. In JSON, it is a valid
    body for `/inverse`.
    """
    answer_format = negotiate(call.header(b"accept"), call.data.format)
    ref = options.version
    if ref is None and type(options) is InverseRequest:
        ref = UNAMBIGUOUS
    version = await call.version(options.dataset_id, ref)

    def work(out: BinaryIO) -> Response:
        recorder, recording = call.resources.recorder, None
        if type(options) is TransformRequest and options.monitor:
            recording = recorder.recording(version)
        scaling = Transformation(version.fitted, options)
        fields = {"dataset_id": options.dataset_id, "version": version.number, **scaling.echo()}
        results = scaling.results(call.data.source, call.limits, recording)
        headers = [version_header(version.number)]
        response = _respond(
            call, answer_format, options, results, fields, scaling.notices, out, headers
        )
        recorder.count_use(version, call.caller.name)
        if recording is not None:
            recording.finish()
        return response

    body, width = call.body, len(version.fitted.features)
    is_quick = body and body.is_quick and body.size * width < _QUICK_CELLS
    if is_quick and answer_format in (JSON, NPY):
        return work(BytesIO())
    return await call.compute(lambda: work(call.spool.new_file()))


@router.operation(
    "POST /inverse",
    Permission.READ,
    InverseRequest,
    BodyKind.DATA,
    json_response=schemas.ScaledData,
    media_types=_ALL_FORMATS,
    example={"version": "latest", "data": [[1.0, -1.0]]},
)
async def inverse(call: Call, options: InverseRequest) -> Response:
    """Bring standardized data back to its own units

    Give the `version` that scaled the data. It may be left out only if the alias `default` is set,
    or if all the dataset's versions give the same results.
    """
    return await transform(call, options)


@router.operation(
    "POST /drift",
    Permission.READ,
    DriftRequest,
    BodyKind.DATA,
    json_response=schemas.DriftReport,
    example={"data": [[51, 3], [53, 5], [55, 7]]},
)
async def drift(call: Call, options: DriftRequest) -> Response:
    """Compare data with what a version was fitted on"""
    version = await call.version(options.dataset_id, options.version, sketches=True)
    call.expect_memory(version.fitted.nbytes)

    def work() -> Response:
        baseline = baseline_of(call.registry, version, options.baseline, sketches=True)
        report = drifting.drift(version.fitted, call.data.source, options, call.limits, baseline)
        call.resources.recorder.count_use(version, call.caller.name)
        index = {"dataset_id": options.dataset_id, "version": version.number}
        warnings = notices_as_json(report["warnings"])
        return Response.of_json({**index, **report, "warnings": warnings}, version.number)

    return await call.compute(work)


@router.operation(
    "POST /normalize",
    Permission.ANY_KEY,
    NormalizeOptions,
    BodyKind.IN_MEMORY_DATA,
    json_response=schemas.NormalizedData,
    media_types=_ALL_FORMATS,
    example={"kind": "layer", "data": [[90, 60, 75]]},
)
async def normalize(call: Call, options: NormalizeOptions) -> Response:
    """Batch, layer, instance, group or RMS norm, by the data's own statistics

    Nothing is stored. The answer, in JSON or npz, is a valid body for `/denormalize`.
    """
    sent = call.data.format
    answer_format = negotiate(call.header(b"accept"), NPZ if sent is NPY else sent)
    return await _respond_with_norm(
        call,
        answer_format,
        options,
        lambda: norms.normalize(call.data.source, options, call.limits),
    )


@router.operation(
    "POST /denormalize",
    Permission.ANY_KEY,
    DenormalizeOptions,
    BodyKind.IN_MEMORY_DATA,
    json_response=schemas.Data,
    media_types=_ALL_FORMATS,
    example={"kind": "layer", "data": [[1, -1, 0]], "center": [[75]], "scale": [[15]]},
)
async def denormalize(call: Call, options: DenormalizeOptions) -> Response:
    """Undo /normalize"""
    answer_format = negotiate(call.header(b"accept"), call.data.format)
    return await _respond_with_norm(
        call,
        answer_format,
        options,
        lambda: norms.denormalize(call.data.source, options, call.limits),
    )


async def _respond_with_norm(
    call: Call,
    answer_format: Format,
    options: NormOptions,
    apply: Callable[[], tuple[Result, dict[str, Any]]],
) -> Response:
    def work() -> Response:
        if call.data.gzipped:
            subject = "The size in bytes of the data, packed and unpacked, which is held whole,"
            call.limits.check("max_whole_bytes", call.spool.size, subject)
        result, fields = apply()
        out = call.spool.new_file()
        return _respond(call, answer_format, options, [result], fields, fields["warnings"], out, [])

    return await call.compute(work)


def _respond(
    call: Call,
    answer_format: Format,
    options: ScaleOptions | NormOptions,
    results: Iterable[Result],
    fields: Mapping[str, Any],
    notices: Sequence[Notice],
    out: BinaryIO,
    headers: list[Header],
) -> Response:
    """Write the whole answer first, so that a fault in the last row is still a clean error.

    `notices` may grow until the last result has been made.
    """

    def all_fields() -> dict[str, Any]:
        return {**fields, "warnings": notices_as_json(notices)}

    context = AnswerContext(
        call.data.source, all_fields, call.spool.new_file, options.escape_formulas
    )
    answer_format.write(results, context, out)
    headers += warning_headers(notices)
    # Most clients accept gzip by default, and on a fast network it would only slow them down.
    if call.data.gzipped and _ACCEPTS_GZIP.search(call.header(b"accept-encoding") or ""):
        out = _gzipped(out, call.spool.new_file())
        headers.append((b"content-encoding", b"gzip"))
    media_type = answer_format.media_type
    if media_type.startswith("text/"):
        media_type += "; charset=utf-8"
    return Response(out.getvalue() if isinstance(out, BytesIO) else out, media_type, headers)


def _gzipped(plain: BinaryIO, out: BinaryIO) -> BinaryIO:
    plain.seek(0)
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=out, mtime=0) as packed:
        shutil.copyfileobj(plain, packed, MIB)
    return out
