"""Routes that list, show, compare, export, point at and delete what is stored."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.errors import NotFound
from zscale.export.onnx import to_onnx
from zscale.export.sql import memory_for_sql, to_sql
from zscale.io.source import notices_as_json
from zscale.ops.histograms import histograms
from zscale.options import HistogramOptions
from zscale.registry import (
    Answer,
    Caller,
    DatasetItem,
    HistoryItem,
    Page,
    Version,
    VersionItem,
    Writer,
    promotion,
)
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
from zscale.server.preconditions import is_conditional, not_modified, tag_headers
from zscale.server.response import JSON_TYPE, Header, Response
from zscale.server.schemas import Notice, VersionRequest
from zscale.server.sizing import (
    Size,
    size_of_version,
    size_with_partitions,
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
    filled: NotRequired[list[int]]  # with `standardized`: the missing values that `fill` replaced
    exact: bool


class Results(TypedDict):
    """The extremes of a feature's standardized values, and the share that comes from `fill`."""

    min: float
    max: float
    filled: float


class Histograms(TypedDict):
    """A version's histograms, by feature."""

    dataset_id: str
    version: int
    features: dict[str, Histogram | None]
    results: NotRequired[dict[str, Results | None]]  # with `standardized`; needs no sketch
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
    found = histograms(
        version.fitted, options, coarse=not job.request.caller.may_fit(options.dataset_id)
    )
    names = {"dataset_id": options.dataset_id, "version": version.number}
    warnings = notices_as_json(found["warnings"])
    return Response.of_json({**names, **found, "warnings": warnings}, version.number)


def _exported_version(caller: Caller, options: schemas.ExportRequest) -> tuple[Ref, bool]:
    """The reference to the version that is exported, and whether its sketches are included."""
    ref = UNAMBIGUOUS if options.inverse and options.version is None else options.version
    may_fit = caller.may_fit(options.dataset_id)
    return ref, options.format == "json" and options.sketches and may_fit


def _export_headers(
    version: Version, options: schemas.ExportRequest, *, sketches: bool
) -> list[Header]:
    return tag_headers(version, dict(options) | {"version": None, "sketches": sketches})


async def _size_of_export(call: Call, options: schemas.ExportRequest) -> Size | Response:
    ref, sketches = _exported_version(call.caller, options)
    if is_conditional(call.request):
        current = await call.version(options.dataset_id, ref)
        headers = _export_headers(current, options, sketches=sketches)
        if response := not_modified(call.request, headers):
            call.job.count_use(current)  # the caller goes on using its copy
            return response
    sketches = sketches or options.has_range
    version = await version_if_light(call, options.dataset_id, ref, sketches=sketches)
    if version is None or (options.has_range and size_with_partitions(version) is Size.BULK):
        return Size.BULK
    return Size.of_memory(memory_for_sql(version.fitted)) if options.format == "sql" else Size.LIGHT


@router.operation(
    "GET /datasets/{dataset_id}/export",
    Permission.READ,
    schemas.ExportRequest,
    size=_size_of_export,
    json_response=dict[str, Any],
    media_types=(_ONNX_TYPE, _SQL_TYPE),
    has_etag=True,
)
def export(job: Job, options: schemas.ExportRequest) -> Response:
    """A version as a scaler document, an ONNX model or a SQL query

    Quantile sketches hold fitted values, so a document has them only for a key that may add
    versions. With `since` or `until`, it is the merge of those of the version's partitions.
    """
    ref, sketches = _exported_version(job.request.caller, options)
    version = job.version(options.dataset_id, ref, sketches=sketches or options.has_range)
    fitted = version.fitted
    if options.has_range:
        fitted = job.registry.merge_partitions(version, options.since, options.until)
    body, media_type = _exported(fitted if sketches else fitted.without_sketches(), options)
    job.count_use(version)
    return Response(body, media_type, _export_headers(version, options, sketches=sketches))


def _exported(fitted: FittedScaler, options: schemas.ExportRequest) -> tuple[bytes, str]:
    match options.format:
        case "json":
            return document.export(fitted), JSON_TYPE
        case "onnx":
            return to_onnx(fitted, options.dtype), _ONNX_TYPE
        case "sql":
            return to_sql(fitted, options.for_sql()).encode(), _SQL_TYPE


async def _size_of_pair(call: Call, dataset_id: str, base: Ref, version: Ref) -> Size:
    """The size of the diff of two versions."""
    if await size_of_version(call, dataset_id, base, sketches=True) is Size.BULK:
        return Size.BULK
    return await size_of_version(call, dataset_id, version)


async def _size_of_diff(call: Call, options: schemas.DiffRequest) -> Size:
    return await _size_of_pair(call, options.dataset_id, options.base, options.version)


@router.operation(
    "GET /datasets/{dataset_id}/diff",
    Permission.READ,
    schemas.DiffRequest,
    size=_size_of_diff,
    json_response=schemas.Diff,
    example={"base": "latest"},
)
def diff(job: Job, options: schemas.DiffRequest) -> Response:
    """How far results move if one version replaces another

    A feature's `max_change` is the largest difference of its results over the base's typical
    values, in any group that both have. The overall one is null if their outputs differ.
    """
    base = job.version(options.dataset_id, options.base, sketches=True)
    version = job.version(options.dataset_id, options.version)
    return Response.of_json(promotion.diff_versions(base, version), version.number)


async def _size_of_move(call: Call, options: schemas.MoveAliasRequest) -> Size:
    if options.max_change is None:
        return Size.LIGHT
    if options.rollback:
        return Size.BULK  # its target, and so its size, is not known yet
    with suppress(NotFound):
        return await _size_of_pair(call, options.dataset_id, options.alias, options.version)
    return Size.LIGHT


@router.operation(
    "PUT /datasets/{dataset_id}/aliases/{alias}",
    Permission.WRITE,
    schemas.MoveAliasRequest,
    BodyKind.OPTIONS,
    size=_size_of_move,
    json_response=schemas.Alias,
    example={"alias": "prod", "version": "latest"},
)
def set_alias(job: Job, options: schemas.MoveAliasRequest) -> Response:
    """Point an alias at a version, or roll it back

    The alias `default` is what calls get when they name no version.
    """
    answer = promotion.move_alias(
        job.registry,
        options.dataset_id,
        options.alias,
        options,
        job.request.caller,
        job.request.idempotency(),
        job.before_commit,
    )
    return replace(Response.of_answer(answer), log_fields={"alias": options.alias})


@router.operation(
    "DELETE /datasets/{dataset_id}/aliases/{alias}",
    Permission.WRITE,
    schemas.AliasRequest,
    example={"alias": "prod"},
)
async def delete_alias(call: Call, options: schemas.AliasRequest) -> Response:
    """Remove an alias"""
    response = await _delete(call, options, lambda writer: writer.delete_alias(options.alias))
    return replace(response, log_fields={"alias": options.alias})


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

    No later version gets its number, so there is no example: take one from the list of versions.
    """
    pending = await _pending_uses(call, options)
    return await _delete(
        call,
        options,
        lambda writer: writer.delete_version(options.version, force=options.force, pending=pending),
    )


def _description_headers(
    version: Version, aliases: Mapping[str, int], *, brief: bool
) -> list[Header]:
    own_aliases = [alias for alias, number in aliases.items() if number == version.number]
    return tag_headers(version, own_aliases, brief)


async def _size_of_description(call: Call, options: schemas.DescribeRequest) -> Size | Response:
    if is_conditional(call.request):
        current = await call.version(options.dataset_id, options.version)
        aliases = await call.run_io(lambda: call.registry.aliases(options.dataset_id))
        headers = _description_headers(current, aliases, brief=options.brief)
        if response := not_modified(call.request, headers):
            return response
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
    has_etag=True,
)
def describe(job: Job, options: schemas.DescribeRequest) -> Response:
    """A version's options and statistics"""
    version = job.version(options.dataset_id, options.version)
    aliases = job.registry.aliases(options.dataset_id)
    response = Response.of_answer(describe_version(version, aliases, brief=options.brief))
    return replace(response, headers=_description_headers(version, aliases, brief=options.brief))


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
