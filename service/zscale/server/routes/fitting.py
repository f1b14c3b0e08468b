"""Routes that make a version: from data, or from what is already known."""

from functools import partial

from zscale.errors import Conflict, InvalidOption, NotFound
from zscale.ops.fit.build import contribution, is_append_compatible
from zscale.ops.fit.one_pass import SummarizedData
from zscale.ops.fit.partition import summarize_partition
from zscale.ops.fit.summarize import summarize
from zscale.options import DeriveOptions
from zscale.registry import Answer, Writer
from zscale.scaler import derive, document
from zscale.scaler.fitted import FittedScaler
from zscale.server.access import Permission
from zscale.server.publisher import Publisher, refuse_fold_options
from zscale.server.schemas.requests import FitRequest, ImportRequest
from zscale.server.schemas.responses import Description
from zscale.server.transport.call import Call
from zscale.server.transport.operation import BodyKind
from zscale.server.transport.response import Response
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
    """Fit statistics, and store them as a new version

    With `partition`, the data is added to the latest version under that name, or replaces the
    partition that has it.
    """
    if options.partition is None:
        refuse_fold_options(options)
    return Response.of_answer(await call.compute(lambda: _fit(call, options)))


def _fit(call: Call, options: FitRequest) -> Answer:
    """Read the data outside the dataset's lock, and only merge inside it."""
    registry, idempotency = call.registry, call.idempotency()
    if idempotency and (answer := registry.replay(call.caller, idempotency)):
        return answer
    read = summarize if options.partition is None else summarize_partition
    while True:
        base = _latest(call, options.dataset_id) if options.appends else None
        call.expect_memory(base.nbytes if base else 0)
        found = read(call.data.source, options, call.limits, base)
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
    publisher = Publisher(writer, options, call)
    if not is_append_compatible(publisher.base, read_for):
        raise _BaseChanged
    version = publisher.publish_data(contribution(found, options, call.limits, publisher.base))
    return publisher.answer(version, also_ignored=found.new_columns)


@router.operation(
    "POST /datasets/{dataset_id}/versions",
    Permission.WRITE,
    ImportRequest,
    BodyKind.OPTIONS,
    json_response=Description,
    example={"from_version": "latest", "gamma": 2},
)
async def add_version(call: Call, options: ImportRequest) -> Response:
    """Make a version without data

    Give one of: `scaler`, an exported document, which `mode=append` merges into the latest
    version, and which may be a `partition`; `from_version`, with the options to change; or
    `mean` with `std` or `var`.
    """
    sources = list(options.given("scaler", "from_version", "mean"))
    if len(sources) != 1:
        raise InvalidOption("Give exactly one of 'scaler', 'from_version' and 'mean'.")
    if options.partition is not None and options.scaler is None:
        raise InvalidOption(f"Only a 'scaler' can be a 'partition'; {sources[0]!r} brings no data.")
    if options.new_features is not None and options.scaler is None:
        raise InvalidOption("'new_features' only applies to a 'scaler'. Leave it out.")
    if options.partition is None and options.from_version is None:
        refuse_fold_options(options)
    if options.appends and options.scaler is None:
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
    publisher = Publisher(writer, options, call)
    if fitted is None:
        return publisher.answer(publisher.publish_derived(options.from_version, options))
    return publisher.answer(*publisher.publish_scaler(fitted, options))
