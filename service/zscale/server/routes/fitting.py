"""Routes that make a version: from data, or from what is already known."""

from zscale.registry.versions import LATEST
from zscale.scaler import document
from zscale.scaler.known_statistics import from_statistics
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.jobs.job import BodyKind, Job
from zscale.server.pipeline import Router
from zscale.server.response import Response
from zscale.server.schemas import Description, FitRequest, ImportRequest
from zscale.server.sizing import Size, size_of_new_version

router = Router("Fitting")


async def _size_of_fit(call: Call, options: FitRequest) -> Size:
    inherits = options.appends or options.mode == "refit"
    return await size_of_new_version(call, options.dataset_id, options, LATEST, inherits=inherits)


async def _size_of_import(call: Call, options: ImportRequest) -> Size:
    parent = options.from_version or LATEST
    inherits = options.appends or options.from_version is not None
    return await size_of_new_version(call, options.dataset_id, options, parent, inherits=inherits)


@router.operation(
    "POST /fit",
    Permission.FIT,
    FitRequest,
    BodyKind.DATA,
    size=_size_of_fit,
    json_response=Description,
    example={"data": [[50, 2], [52, 4], [54, 6], [56, 8]]},
)
def fit(job: Job, options: FitRequest) -> Response:
    """Fit statistics, and store them as a new version

    With `partition`, the data is added to the latest version under that name, or replaces the
    partition that has it.
    """
    publisher = job.publisher(options.dataset_id, options)
    return Response.of_answer(publisher.fit(job.data.source, options))


@router.operation(
    "POST /datasets/{dataset_id}/versions",
    Permission.FIT,
    ImportRequest,
    BodyKind.OPTIONS,
    size=_size_of_import,
    json_response=Description,
    example={"from_version": "latest", "gamma": 2},
)
def add_version(job: Job, options: ImportRequest) -> Response:
    """Make a version without data

    Give one of: `scaler`, an exported document, which `mode=append` merges into the latest
    version, and which may be a `partition`; `from_version`, with the options to change; or
    `mean` with `std` or `var`.
    """
    options.check_source()
    publisher = job.publisher(options.dataset_id, options)
    if options.scaler is not None:
        answer = publisher.push(document.imported(options.scaler, job.limits), options.new_features)
    elif options.mean is not None:
        answer = publisher.push(from_statistics(options, job.limits), None)
    else:
        answer = publisher.derive(options.from_version, options)
    return Response.of_answer(answer)
