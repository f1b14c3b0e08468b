"""Routes that list, show, export, point at and delete what is stored."""

from collections.abc import Callable
from typing import Any

from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.export.onnx import to_onnx
from zscale.export.sql import memory_for_sql, to_sql
from zscale.io.source import notices_as_json
from zscale.ops.histograms import histograms
from zscale.options import HistogramOptions
from zscale.registry import Answer, Caller, DatasetItem, HistoryItem, Page, VersionItem, Writer
from zscale.registry.answers import describe_version, json_answer
from zscale.registry.usage import UseKey
from zscale.registry.versions import UNAMBIGUOUS, Ref
from zscale.scaler import document
from zscale.scaler.fitted import FittedScaler
from zscale.server import schemas
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.jobs.job import BodyKind, Job
from zscale.server.pipeline import Router
from zscale.server.response import JSON_TYPE, Response, version_header
from zscale.server.schemas import Notice, VersionRequest
from zscale.server.sizing import (
    Size,
    size_of_version,
    version_if_light,
)

_ONNX_TYPE = "application/octet-stream"
_SQL_TYPE = "text/plain; charset=utf-8"

router = Router("Datasets")


@router.operation(
    "GET /datasets", Permission.ANY_KEY, schemas.CatalogueRequest, json_response=Page[DatasetItem]
)
async def list_datasets(call: Call, options: schemas.CatalogueRequest) -> Response:
    """The datasets that the key may read, by id"""
    page = await call.run_io(
        lambda: call.registry.datasets(options.prefix, options.limit, options.cursor, call.caller)
    )
    return Response.of_json(page)


@router.operation(
    "GET /datasets/{dataset_id}/versions",
    Permission.READ,
    schemas.DatasetPageRequest,
    json_response=Page[VersionItem],
)
async def list_versions(call: Call, options: schemas.DatasetPageRequest) -> Response:
    """A dataset's versions, newest first"""
    page = await call.run_io(
        lambda: call.registry.versions(options.dataset_id, options.limit, options.cursor)
    )
    return Response.of_json(page)


@router.operation(
    "GET /datasets/{dataset_id}/history",
    Permission.READ,
    schemas.DatasetPageRequest,
    json_response=Page[HistoryItem],
)
async def history(call: Call, options: schemas.DatasetPageRequest) -> Response:
    """Who fitted, deleted or moved an alias, newest first"""
    page = await call.run_io(
        lambda: call.registry.history(options.dataset_id, options.limit, options.cursor)
    )
    return Response.of_json(page)


class HistogramRequest(HistogramOptions, VersionRequest):
    """The options for a version's histograms."""


class Histogram(TypedDict):
    """A bin holds its lower edge, and the last its upper too. Unless `exact`, counts are close."""

    edges: list[float]
    counts: list[int]
    exact: bool


class Histograms(TypedDict):
    """A version's histograms, by feature."""

    dataset_id: str
    version: int
    features: dict[str, Histogram | None]
    warnings: list[Notice]


async def _size_of_histograms(call: Call, options: HistogramRequest) -> Size:
    return await size_of_version(call, options.dataset_id, options.version, sketches=True)


@router.operation(
    "GET /datasets/{dataset_id}/histograms",
    Permission.READ,
    HistogramRequest,
    size=_size_of_histograms,
    json_response=Histograms,
)
def get_histograms(job: Job, options: HistogramRequest) -> Response:
    """Histograms of the fitted values, from a version's quantile sketch

    A feature's is null if it has no values, or no sketch. A fit with `quantiles` keeps one of each.
    """
    version = job.version(options.dataset_id, options.version, sketches=True)
    found = histograms(version.fitted, options)
    names = {"dataset_id": options.dataset_id, "version": version.number}
    warnings = notices_as_json(found["warnings"])
    return Response.of_json({**names, **found, "warnings": warnings}, version.number)


def _exported_version(caller: Caller, options: schemas.ExportRequest) -> tuple[Ref, bool]:
    """The reference to the version that is exported, and whether its sketches are included."""
    ref = UNAMBIGUOUS if options.inverse and options.version is None else options.version
    may_write = caller.may_write(options.dataset_id)
    return ref, options.format == "json" and options.sketches and may_write


async def _size_of_export(call: Call, options: schemas.ExportRequest) -> Size:
    ref, sketches = _exported_version(call.caller, options)
    version = await version_if_light(call, options.dataset_id, ref, sketches=sketches)
    if version is None:
        return Size.BULK
    return Size.of_memory(memory_for_sql(version.fitted)) if options.format == "sql" else Size.LIGHT


@router.operation(
    "GET /datasets/{dataset_id}/export",
    Permission.READ,
    schemas.ExportRequest,
    size=_size_of_export,
    json_response=dict[str, Any],
    media_types=(_ONNX_TYPE, _SQL_TYPE),
)
def export(job: Job, options: schemas.ExportRequest) -> Response:
    """A version as a scaler document, an ONNX model or a SQL query

    Quantile sketches hold fitted values, so a document has them only for a key that may write.
    """
    ref, sketches = _exported_version(job.request.caller, options)
    version = job.version(options.dataset_id, ref, sketches=sketches)
    fitted = version.fitted if sketches else version.fitted.without_sketches()
    body, media_type = _exported(fitted, options)
    job.count_use(version)
    return Response(body, media_type, [version_header(version.number)])


def _exported(fitted: FittedScaler, options: schemas.ExportRequest) -> tuple[bytes, str]:
    match options.format:
        case "json":
            return document.export(fitted), JSON_TYPE
        case "onnx":
            return to_onnx(fitted, options.dtype), _ONNX_TYPE
        case "sql":
            return to_sql(fitted, options.for_sql()).encode(), _SQL_TYPE


@router.operation(
    "PUT /datasets/{dataset_id}/aliases/{alias}",
    Permission.WRITE,
    schemas.MoveAliasRequest,
    BodyKind.OPTIONS,
    json_response=schemas.Alias,
    example={"alias": "prod", "version": "latest"},
)
async def set_alias(call: Call, options: schemas.MoveAliasRequest) -> Response:
    """Point an alias at a version

    The alias `default` is what calls get when they name no version.
    """

    def move(writer: Writer) -> Answer:
        number = writer.set_alias(options.alias, options.version, options.expected_version)
        return json_answer({**options.given("dataset_id", "alias"), "version": number}, number)

    return await call.write(options.dataset_id, move)


@router.operation(
    "DELETE /datasets/{dataset_id}/aliases/{alias}",
    Permission.WRITE,
    schemas.AliasRequest,
    example={"alias": "prod"},
)
async def delete_alias(call: Call, options: schemas.AliasRequest) -> Response:
    """Remove an alias"""
    return await _delete(call, options, lambda writer: writer.delete_alias(options.alias))


@router.operation(
    "DELETE /datasets/{dataset_id}/versions",
    Permission.WRITE,
    schemas.PruneRequest,
    json_response=schemas.Pruned,
    example={"keep": 10},
)
async def prune(call: Call, options: schemas.PruneRequest) -> Response:
    """Delete old versions, except those that have an alias or were recently in use"""
    pending = await _pending_uses(call, options)
    days, dry_run = options.unused_days, options.dry_run
    return await _delete(
        call,
        options,
        lambda writer: writer.prune(
            options.keep, unused_days=days, dry_run=dry_run, pending=pending
        ),
    )


@router.operation(
    "DELETE /datasets/{dataset_id}/versions/{version}",
    Permission.WRITE,
    schemas.DeleteVersionRequest,
)
async def delete_version(call: Call, options: schemas.DeleteVersionRequest) -> Response:
    """Delete a version that no alias points at

    Its number is never used again, so there is no example: take one from the list of versions.
    """
    pending = await _pending_uses(call, options)
    return await _delete(
        call,
        options,
        lambda writer: writer.delete_version(options.version, force=options.force, pending=pending),
    )


async def _size_of_description(call: Call, options: schemas.DescribeRequest) -> Size:
    if not options.brief:
        return await size_of_version(call, options.dataset_id, options.version)
    fitted = (await call.version(options.dataset_id, options.version)).fitted
    return Size.of_memory(fitted.nbytes // len(fitted.center))


@router.operation(
    "GET /datasets/{dataset_id}",
    Permission.READ,
    schemas.DescribeRequest,
    size=_size_of_description,
    json_response=schemas.Description,
)
def describe(job: Job, options: schemas.DescribeRequest) -> Response:
    """A version's options and statistics"""
    version = job.version(options.dataset_id, options.version)
    aliases = job.registry.aliases(options.dataset_id)
    return Response.of_answer(describe_version(version, aliases, brief=options.brief))


@router.operation("DELETE /datasets/{dataset_id}", Permission.WRITE, schemas.DeleteRequest)
async def delete_dataset(call: Call, options: schemas.DeleteRequest) -> Response:
    """Delete every version of a dataset that has no alias"""
    pending = await _pending_uses(call, options)
    return await _delete(
        call, options, lambda writer: writer.delete_dataset(force=options.force, pending=pending)
    )


async def _pending_uses(call: Call, options: schemas.DatasetRequest) -> list[UseKey]:
    return await call.run_io(lambda: call.resources.recorder.pending_uses(options.dataset_id))


async def _delete(
    call: Call, options: schemas.DatasetRequest, delete: Callable[[Writer], list[int] | None]
) -> Response:
    def action(writer: Writer) -> Answer:
        numbers = delete(writer)
        return Answer(204, b"") if numbers is None else json_answer({"deleted": numbers})

    return await call.write(options.dataset_id, action)
