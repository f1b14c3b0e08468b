"""Routes that list a version's partitions, find bad ones, and take one out. `/fit` sends them."""

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.drift.outliers import outlying_measures
from zscale.drift.partition_rule import FEWEST_PARTITIONS
from zscale.options.service import DescribeOptions, ExpectedVersion, PartitionName, PublishOptions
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
    PageRequest,
    VersionRequest,
)
from zscale.server.sizing import (
    Size,
    size_of_new_version,
    size_with_partitions,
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
    expected_version: ExpectedVersion | None = None
    """Refuse, unless this is the latest version."""
    description: Text | None = None
    """Free text for the new version. By default, that of the latest."""


class Outliers(TypedDict):
    """By partition and feature, the measures that are outliers: `mean`, `spread`, `missing_rate`.

    `partitions` is null if the version has fewer than `min_partitions`.
    """

    dataset_id: str
    version: int
    min_partitions: int
    partitions: dict[str, dict[str, list[str]]] | None


async def _size_of_outliers(call: Call, options: VersionRequest) -> Size:
    return size_with_partitions(await version_if_light(call, options.dataset_id, options.version))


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
    "GET /datasets/{dataset_id}/outliers",
    Permission.READ,
    VersionRequest,
    size=_size_of_outliers,
    json_response=Outliers,
)
def find_outliers(job: Job, options: VersionRequest) -> Response:
    """A version's partitions that are far from its others, such as a day in the wrong unit"""
    version = job.version(options.dataset_id, options.version)
    found: dict[str, dict[str, list[str]]] | None = None
    if version.n_partitions >= FEWEST_PARTITIONS:
        names, statistics = job.registry.partition_statistics(version)
        found, features = {}, version.fitted.features
        for measure, flags in outlying_measures(statistics).items():
            for row, index in np.argwhere(flags).tolist():
                found.setdefault(names[row], {}).setdefault(features[index], []).append(measure)
    answer = Outliers(
        dataset_id=options.dataset_id,
        version=version.number,
        min_partitions=FEWEST_PARTITIONS,
        partitions=found,
    )
    return Response.of_json(answer, version.number)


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
