"""Routes that make a version: from data, or from what is already known."""

from zscale.errors import Conflict, InvalidOption
from zscale.options import DeriveOptions
from zscale.registry import Answer
from zscale.registry.versions import LATEST
from zscale.scaler import document
from zscale.scaler.known_statistics import from_statistics
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.pipeline import BodyKind, Router
from zscale.server.response import Response
from zscale.server.schemas import Description, FitRequest, ImportRequest

router = Router("Fitting")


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
    if options.appends:
        await call.expect_version(options.dataset_id, LATEST)

    def work() -> Answer:
        return call.publisher(options.dataset_id, options).fit(call.data.source, options)

    return Response.of_answer(await call.compute(work))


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
    if options.appends and options.scaler is None:
        raise Conflict(f"Only a 'scaler' can be appended; {sources[0]!r} brings no data to merge.")
    if options.scaler is not None and (others := options.given(*DeriveOptions.model_fields)):
        raise InvalidOption(
            f"A 'scaler' brings its own options, so {next(iter(others))!r} cannot go with it. "
            "Import it, and then change it with 'from_version'."
        )
    if options.appends or options.from_version is not None:
        await call.expect_version(options.dataset_id, options.from_version or LATEST)

    def work() -> Answer:
        publisher = call.publisher(options.dataset_id, options)
        if options.scaler is not None:
            return publisher.push(
                document.imported(options.scaler, call.limits), options.new_features
            )
        if options.mean is not None:
            return publisher.push(from_statistics(options, call.limits), None)
        return publisher.derive(options.from_version, options)

    return Response.of_answer(await call.compute(work))
