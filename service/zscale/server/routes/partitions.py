"""Routes that list a version's partitions, and take one out. `/fit` sends them."""

from zscale.options.service import DescribeOptions, PartitionName, PublishOptions
from zscale.options.types import Names, Text
from zscale.registry import Answer, Page, PartitionItem
from zscale.registry.versions import LATEST
from zscale.schema.names import find_names
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.pipeline import Router
from zscale.server.response import Response
from zscale.server.schemas import (
    DatasetRequest,
    Description,
    NonNegative,
    PageRequest,
    VersionRequest,
)

_BYTES_PER_CELL = 500  # one feature of one listed partition: its moments, objects and text

router = Router("Partitions")


class PartitionsRequest(PageRequest, VersionRequest):
    """Selects a page of a version's partitions."""

    features: Names | None = None
    """These features only."""


class DeletePartitionRequest(DescribeOptions, DatasetRequest):
    """Names a partition of the latest version."""

    name: PartitionName
    """The partition's name."""
    expected_version: NonNegative | None = None
    """Refuse, unless this is the latest version."""
    description: Text | None = None
    """Free text for the new version. By default, that of the latest."""


@router.operation(
    "GET /datasets/{dataset_id}/partitions",
    Permission.READ,
    PartitionsRequest,
    json_response=Page[PartitionItem],
)
async def list_partitions(call: Call, options: PartitionsRequest) -> Response:
    """A version's partitions with their own statistics, last first"""
    version = await call.version(options.dataset_id, options.version)

    def work() -> Response:
        features = fitted = version.fitted.features
        if options.features is not None:
            indices = find_names("features", options.features, fitted, "fitted features")
            features = tuple(fitted[index] for index in indices)
        call.expect_memory(min(options.limit, version.n_partitions) * len(fitted) * _BYTES_PER_CELL)
        page = call.registry.partitions(version, features, options.limit, options.cursor)
        return Response.of_json(page, version.number)

    return await call.compute(work)


@router.operation(
    "DELETE /datasets/{dataset_id}/partitions/{name}",
    Permission.WRITE,
    DeletePartitionRequest,
    json_response=Description,
)
async def delete_partition(call: Call, options: DeletePartitionRequest) -> Response:
    """Make a version without one of the latest version's partitions

    Earlier versions keep it. To try it, fit twice with different names as `partition`, and give one
    of those here.
    """
    await call.expect_version(options.dataset_id, LATEST)
    publishing = PublishOptions.parse(options.given("brief", "expected_version", "description"))

    def work() -> Answer:
        return call.publisher(options.dataset_id, publishing).remove_partition(options.name)

    return Response.of_answer(await call.compute(work))
