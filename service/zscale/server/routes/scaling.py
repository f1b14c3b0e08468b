"""Routes that take data and store none of it."""

import gzip
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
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
from zscale.registry.versions import UNAMBIGUOUS, Ref
from zscale.server import schemas
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.jobs.job import BodyKind, Job
from zscale.server.pipeline import Router
from zscale.server.response import Header, Response, version_header, warning_headers
from zscale.server.schemas import DriftRequest, InverseRequest, TransformRequest
from zscale.server.sizing import (
    Size,
    may_expand,
    size_with_partitions,
    version_to_compare,
)

_QUICK_CELLS = 2**22  # of the body's bytes times the version's outputs
_NOT_RECORDED = nullcontext()
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)


_ALL_FORMATS = tuple(each.media_type for each in FORMATS)

router = Router("Scaling")


def _version_to_apply(options: TransformRequest | InverseRequest) -> Ref:
    is_unnamed_inverse = options.version is None and type(options) is InverseRequest
    return UNAMBIGUOUS if is_unnamed_inverse else options.version


async def _size_of_transform(call: Call, options: TransformRequest | InverseRequest) -> Size:
    """Even a large version is loaded here, so that single records are served from memory."""
    answer_format = negotiate(call.request.header(b"accept"), call.job.data.format)
    version = await call.version(options.dataset_id, _version_to_apply(options))
    body = call.request.body
    assert body is not None
    if may_expand(body, version.fitted):
        return Size.BULK
    if body.decoded_size * len(version.fitted.outputs) < _QUICK_CELLS:
        return Size.QUICK if body.is_quick and answer_format in (JSON, NPY) else Size.LIGHT
    # With these, a few bytes stand for a whole row of features.
    adds_cells = options.absent == "missing" or options.group_gamma or options.group_beta
    return Size.BULK if adds_cells else Size.LIGHT


async def _size_of_drift(call: Call, options: DriftRequest) -> Size:
    version = await version_to_compare(
        call, options, options.dataset_id, options.version, sketches=True
    )
    return size_with_partitions(version)


async def _size_of_norm(call: Call, options: NormOptions) -> Size:
    return Size.LIGHT  # the work is in proportion to the body, which is light


@router.operation(
    "POST /transform",
    Permission.READ,
    TransformRequest,
    BodyKind.DATA,
    size=_size_of_transform,
    json_response=schemas.ScaledData,
    media_types=_ALL_FORMATS,
    example={"data": [[56, 2]], "gamma": [5, 2], "beta": [10, 3]},
)
def transform(job: Job, options: TransformRequest | InverseRequest) -> Response:
    """Standardize data with a fitted version

    The answer has the request's format, unless `Accept` asks for another. In JSON, it is a valid
    body for `/inverse`.
    """
    answer_format = negotiate(job.request.header(b"accept"), job.data.format)
    version = job.version(options.dataset_id, _version_to_apply(options))
    is_monitored = type(options) is TransformRequest and options.monitor
    recording = job.collector.recording(version) if is_monitored else None
    scaling = Transformation(version.fitted, options)

    def fields() -> dict[str, Any]:
        return {"dataset_id": options.dataset_id, "version": version.number, **scaling.echo()}

    headers = [version_header(version.number)]
    with recording or _NOT_RECORDED:
        results = scaling.results(job.data.source, job.limits, recording)
        response = _respond(job, answer_format, options, results, fields, scaling.notices, headers)
    job.count_use(version)
    return response


@router.operation(
    "POST /inverse",
    Permission.READ,
    InverseRequest,
    BodyKind.DATA,
    size=_size_of_transform,
    json_response=schemas.ScaledData,
    media_types=_ALL_FORMATS,
    example={"version": "latest", "data": [[1.0, -1.0]]},
)
def inverse(job: Job, options: InverseRequest) -> Response:
    """Bring standardized data back to its own units

    Give the `version` that scaled the data. It may be left out only if the alias `default` is set,
    or if all the dataset's versions give the same results.
    """
    return transform(job, options)


@router.operation(
    "POST /drift",
    Permission.READ,
    DriftRequest,
    BodyKind.DATA,
    size=_size_of_drift,
    json_response=schemas.DriftReport,
    example={"data": [[51, 3], [53, 5], [55, 7]]},
)
def drift(job: Job, options: DriftRequest) -> Response:
    """Compare data with what a version was fitted on"""
    version = job.version(options.dataset_id, options.version, sketches=True)
    baseline = baseline_of(job.registry, version, options.baseline, sketches=True)
    report = drifting.drift(version.fitted, job.data.source, options, job.limits, baseline)
    job.count_use(version)
    names = {"dataset_id": options.dataset_id, "version": version.number}
    warnings = notices_as_json(report["warnings"])
    return Response.of_json({**names, **report, "warnings": warnings}, version.number)


@router.operation(
    "POST /normalize",
    Permission.ANY_KEY,
    NormalizeOptions,
    BodyKind.IN_MEMORY_DATA,
    size=_size_of_norm,
    json_response=schemas.NormalizedData,
    media_types=_ALL_FORMATS,
    example={"kind": "layer", "data": [[90, 60, 75]]},
)
def normalize(job: Job, options: NormalizeOptions) -> Response:
    """Batch, layer, instance, group or RMS norm, by the data's own statistics

    Nothing is stored. The answer, in JSON or npz, is a valid body for `/denormalize`.
    """
    sent = job.data.format
    answer_format = negotiate(job.request.header(b"accept"), NPZ if sent is NPY else sent)
    _check_unpacked_size(job)
    result, fields = norms.normalize(job.data.source, options, job.limits)
    return _respond(job, answer_format, options, [result], lambda: fields, fields["warnings"], [])


@router.operation(
    "POST /denormalize",
    Permission.ANY_KEY,
    DenormalizeOptions,
    BodyKind.IN_MEMORY_DATA,
    size=_size_of_norm,
    json_response=schemas.Data,
    media_types=_ALL_FORMATS,
    example={"kind": "layer", "data": [[1, -1, 0]], "center": [[75]], "scale": [[15]]},
)
def denormalize(job: Job, options: DenormalizeOptions) -> Response:
    """Undo /normalize"""
    answer_format = negotiate(job.request.header(b"accept"), job.data.format)
    _check_unpacked_size(job)
    result, fields = norms.denormalize(job.data.source, options, job.limits)
    return _respond(job, answer_format, options, [result], lambda: fields, fields["warnings"], [])


def _check_unpacked_size(job: Job) -> None:
    if job.data.gzipped:
        subject = "The unpacked size in bytes of the data, which is held whole,"
        job.limits.check("max_whole_bytes", job.spool.size, subject)


def _respond(
    job: Job,
    answer_format: Format,
    options: ScaleOptions | NormOptions,
    results: Iterable[Result],
    fields: Callable[[], Mapping[str, Any]],
    notices: Sequence[Notice],
    headers: list[Header],
) -> Response:
    """Write the whole answer first, so that a fault in the last row is still a clean error.

    `fields` and `notices` are read only after the last result, until which they may change.
    """

    def all_fields() -> dict[str, Any]:
        return {**fields(), "warnings": notices_as_json(notices)}

    context = AnswerContext(
        job.data.source, all_fields, job.spool.new_file, options.escape_formulas
    )
    out: BinaryIO = BytesIO() if job.is_quick else job.spool.new_file()
    answer_format.write(results, context, out)
    headers += warning_headers(notices)
    # Most clients accept gzip by default, and on a fast network it would only slow them down.
    if job.data.gzipped and _ACCEPTS_GZIP.search(job.request.header(b"accept-encoding") or ""):
        out = _gzipped(out, job.spool.new_file())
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
