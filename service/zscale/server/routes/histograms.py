"""The route that gives histograms."""

from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.io.source import notices_as_json
from zscale.ops.histograms import histograms
from zscale.options import HistogramOptions
from zscale.server.access import Permission
from zscale.server.schemas.requests import VersionRequest
from zscale.server.schemas.responses import Notice
from zscale.server.transport.call import Call
from zscale.server.transport.response import Response
from zscale.server.transport.router import Router

router = Router("Datasets")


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


@router.operation(
    "GET /datasets/{dataset_id}/histograms",
    Permission.READ,
    HistogramRequest,
    json_response=Histograms,
)
async def get_histograms(call: Call, options: HistogramRequest) -> Response:
    """Histograms of the fitted values, from a version's quantile sketch

    A feature's is null if it has no values, or no sketch. A fit with `quantiles` keeps one of each.
    """
    version = await call.version(options.dataset_id, options.version, sketches=True)
    call.expect_memory(version.fitted.nbytes)

    def work() -> Response:
        found = histograms(version.fitted, options)
        names = {"dataset_id": options.dataset_id, "version": version.number}
        warnings = notices_as_json(found["warnings"])
        return Response.of_json({**names, **found, "warnings": warnings}, version.number)

    return await call.compute(work)
