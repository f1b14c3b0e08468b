"""Routes that make a version: from data, or from what is already known."""

from functools import partial

from zscale.engine.fit.build import build_scaler, differences_from_previous, reads_data_alike
from zscale.engine.fit.summarize import SummarizedData, check_summary_size, summarize
from zscale.engine.options import DeriveOptions
from zscale.engine.scaler import derive, document
from zscale.engine.scaler.describe import describe
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import Conflict, InvalidOption, NotFound, Notice
from zscale.formats.source import notices_as_json
from zscale.registry import Answer, Version, Writer
from zscale.registry.listings import PublishAction
from zscale.server.access import Permission
from zscale.server.schemas.requests import FitRequest, ImportRequest, PublishRequest
from zscale.server.schemas.responses import Description
from zscale.server.transport.call import Call
from zscale.server.transport.operation import BodyKind
from zscale.server.transport.response import Response, json_answer
from zscale.server.transport.router import Router

router = Router("Fitting")


class _BaseChanged(Exception):
    """While the data was read, a version with other features or options became the latest."""


@router.operation(
    "POST /fit",
    Permission.WRITE,
    FitRequest,
    BodyKind.DATA,
    json_response=Description,
    example={"data": [[50, 2], [52, 4], [54, 6], [56, 8]]},
)
async def fit(call: Call, options: FitRequest) -> Response:
    """Fit statistics, and store them as a new version"""
    return Response.of_answer(await call.compute(lambda: _fit(call, options)))


def _fit(call: Call, options: FitRequest) -> Answer:
    """Read the data outside the dataset's lock, and only merge inside it."""
    registry, idempotency = call.registry, call.idempotency()
    if idempotency and (answer := registry.replay(call.caller, idempotency)):
        return answer
    while True:
        base = _latest(call, options.dataset_id) if options.mode == "append" else None
        found = summarize(call.data.source, options, call.limits, base)
        commit = partial(_commit_fit, call, options, found, base)
        try:
            return registry.write(options.dataset_id, call.caller, commit, idempotency)
        except _BaseChanged:
            continue


def _latest(call: Call, dataset_id: str) -> FittedScaler | None:
    try:
        return call.registry.resolve(dataset_id, "latest").fitted
    except NotFound:
        return None


def _commit_fit(
    call: Call,
    options: FitRequest,
    found: SummarizedData,
    read_for: FittedScaler | None,
    writer: Writer,
) -> Answer:
    latest = _check_and_load_latest(writer, options)
    parent = latest if options.mode == "append" else None
    base = parent.fitted if parent else None
    if not reads_data_alike(base, read_for):
        raise _BaseChanged
    fitted, notices = build_scaler(found, options, call.limits, base)
    return _publish(writer, options, fitted, notices, latest, parent, "fit")


@router.operation(
    "POST /datasets/{dataset_id}/versions",
    Permission.WRITE,
    ImportRequest,
    BodyKind.OPTIONS,
    json_response=Description,
    example={"from_version": 1, "gamma": 2},
)
async def add_version(call: Call, options: ImportRequest) -> Response:
    """Make a version without data

    Give one of: `scaler`, an exported document, which `mode=append` merges into the latest
    version; `from_version`, with the options to change; or `mean` with `std` or `var`.
    """
    sources = list(options.given("scaler", "from_version", "mean"))
    if len(sources) != 1:
        raise InvalidOption("Give exactly one of 'scaler', 'from_version' and 'mean'.")
    if options.mode == "append" and options.scaler is None:
        raise Conflict(f"Only a 'scaler' can be appended; {sources[0]!r} brings no data to merge.")
    if options.scaler is not None and (others := options.given(*DeriveOptions.model_fields)):
        raise InvalidOption(
            f"A 'scaler' brings its own options, so {next(iter(others))!r} cannot go with it. "
            "Import it, and then change it with 'from_version'."
        )
    imported = await call.compute(lambda: _scaler_in_request(call, options))
    return await call.write(options.dataset_id, partial(_commit_import, call, options, imported))


def _scaler_in_request(call: Call, options: ImportRequest) -> FittedScaler | None:
    """The scaler that the request itself holds. Checking it needs no lock."""
    if options.scaler is not None:
        return document.imported(options.scaler, call.limits)
    return None if options.mean is None else derive.from_statistics(options, call.limits)


def _commit_import(
    call: Call, options: ImportRequest, fitted: FittedScaler | None, writer: Writer
) -> Answer:
    latest, parent = _check_and_load_latest(writer, options), None
    if fitted is None:
        parent = writer.resolve(options.from_version, sketches=True)
        fitted = derive.from_scaler(parent.fitted, options)
    if options.mode == "append":
        fitted.check_mergeable()
        if latest is not None:
            fitted, parent = latest.fitted + fitted, latest
            check_summary_size(fitted.whole_summary().nbytes, call.limits)
    return _publish(writer, options, fitted, fitted.notices(), latest, parent, "import")


def _check_and_load_latest(writer: Writer, options: PublishRequest) -> Version | None:
    if options.expected_version is not None:
        writer.expect_latest(options.expected_version)
    return writer.latest(sketches=options.mode == "append")


def _publish(
    writer: Writer,
    options: PublishRequest,
    fitted: FittedScaler,
    notices: list[Notice],
    latest: Version | None,
    parent: Version | None,
    action: PublishAction,
) -> Answer:
    """`parent` is the version that this one builds on, if any."""
    text = options.description
    if parent is not None:
        text = parent.description if text is None else text
        action = "append" if options.mode == "append" else action
    elif latest is not None:
        notices = [*notices, *differences_from_previous(latest.fitted, fitted)]
    version = writer.publish(fitted, description=text, warnings=notices, action=action)
    return description_of(version, aliases=[])


def description_of(version: Version, aliases: list[str]) -> Answer:
    fields = {
        "dataset_id": version.dataset_id,
        "version": version.number,
        "created_at": version.created_at,
        "created_by": version.created_by,
        "aliases": aliases,
        "description": version.description,
        **describe(version.fitted),
        "warnings": notices_as_json(version.warnings),
    }
    return json_answer(fields, version.number)
