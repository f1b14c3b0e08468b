"""Routes that list a version's partitions, and take one out. `/fit` sends them."""

from zscale.options.service import DescribeOptions, PartitionName, PublishOptions
from zscale.options.types import Names, Text
from zscale.registry import Page, PartitionItem
from zscale.registry.versions import LATEST
from zscale.schema.names import find_names
from zscale.server.access import Permission
from zscale.server.call import Call
from zscale.server.jobs.job import Job
from zscale.server.pipeline import Router
from zscale.server.response import Response
from zscale.server.schemas import (
    DatasetRequest,
    Description,
    NonNegative,
    PageRequest,
    VersionRequest,
)
from zscale.server.sizing import (
    Size,
    size_of_new_version,
    version_if_light,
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


async def _size_of_page(call: Call, options: PartitionsRequest) -> Size:
    version = await version_if_light(call, options.dataset_id, options.version)
    if version is None:
        return Size.BULK
    cells = min(options.limit, version.n_partitions) * len(version.fitted.features)
    return Size.of_memory(cells * _BYTES_PER_CELL)


async def _size_of_removal(call: Call, options: DeletePartitionRequest) -> Size:
    return await size_of_new_version(call, options.dataset_id, options, LATEST, inherits=True)


@router.operation(
    "GET /datasets/{dataset_id}/partitions",
    Permission.READ,
    PartitionsRequest,
    size=_size_of_page,
    json_response=Page[PartitionItem],
)
def list_partitions(job: Job, options: PartitionsRequest) -> Response:
    """A version's partitions with their own statistics, last first"""
    version = job.version(options.dataset_id, options.version)
    features = fitted = version.fitted.features
    if options.features is not None:
        indices = find_names("features", options.features, fitted, "fitted features")
        features = tuple(fitted[index] for index in indices)
    page = job.registry.partitions(version, features, options.limit, options.cursor)
    return Response.of_json(page, version.number)


@router.operation(
    "DELETE /datasets/{dataset_id}/partitions/{name}",
    Permission.WRITE,
    DeletePartitionRequest,
    size=_size_of_removal,
    json_response=Description,
)
def delete_partition(job: Job, options: DeletePartitionRequest) -> Response:
    """Make a version without one of the latest version's partitions

    Earlier versions keep it. To try it, fit twice with different names as `partition`, and give one
    of those here.
    """
    publishing = PublishOptions.parse(options.given("brief", "expected_version", "description"))
    publisher = job.publisher(options.dataset_id, publishing)
    return Response.of_answer(publisher.remove_partition(options.name))
