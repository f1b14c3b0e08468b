"""Routes that tell who uses a dataset, and whether the served data still looks like the fit."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from time import time
from typing import Annotated

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import Field
from typing_extensions import TypedDict  # pydantic cannot read the standard one before 3.12

from zscale.errors import Conflict, InvalidOption, Unavailable
from zscale.ops import traffic
from zscale.ops.traffic import MOST_MONITORED_CELLS, monitored_cells
from zscale.options.service import BaselineName, MonitorOptions, ReportOptions
from zscale.options.types import Names
from zscale.registry import Answer, Caller, Page, Version, Writer, drift_reports, monitors
from zscale.registry.activity import Delivery
from zscale.registry.answers import json_answer
from zscale.registry.drift_reports import TrafficItem
from zscale.registry.usage import KEPT_DAYS, UsageItem, Uses
from zscale.registry.versions import LATEST
from zscale.schema.names import find_names
from zscale.server.access import Permission, authorize
from zscale.server.call import Call
from zscale.server.jobs.job import BodyKind, Job
from zscale.server.pipeline import Router
from zscale.server.response import Response
from zscale.server.schemas import DatasetPageRequest, DatasetRequest, Ref, VersionRequest
from zscale.server.sizing import Size, version_to_compare

_CLOCK_SKEW_SECONDS = 60

router = Router("Monitoring")


class UsageRequest(DatasetPageRequest):
    """Selects a page of a dataset's usage."""

    days: Annotated[int, Field(ge=1, le=KEPT_DAYS)] = 30
    """How many days to look back."""


class MonitorRequest(MonitorOptions, DatasetRequest):
    """Sets a dataset's monitor."""


class TrafficRequest(DatasetPageRequest):
    """Selects a page of a dataset's traffic."""

    version: Ref | None = None
    """This version only: a number, an alias or `latest`. By default, all."""
    features: Names | None = None
    """Show these features only. A period's verdict is still about them all."""


class ReportRequest(ReportOptions, VersionRequest):
    """The options for data that was served elsewhere."""


class SummaryRequest(DatasetRequest):
    """What a pulled scaler has done since its last report."""

    version: Annotated[int, Field(ge=1, le=2**63 - 1)]
    """The number of the version that was pulled."""
    digest: str
    """That version's digest."""
    reporter: Annotated[str, Field(min_length=1, max_length=64)]
    """A random name of the sender."""
    sequence: Annotated[int, Field(ge=0, le=2**63 - 1)]
    """The number of this report. One that repeats the sender's last is ignored."""
    calls: Annotated[int, Field(ge=0, le=10**12)]
    """How many calls to count as usage."""
    summary: str | None = None
    """The sums of the transformed rows, in base64. Their layout is private to zscale."""


class Reported(TypedDict):
    """What was recorded, and the start of the period that it counts in."""

    dataset_id: str
    version: int
    start: datetime
    n_samples: int


class Monitor(TypedDict):
    """How a dataset's traffic is kept and judged."""

    period_seconds: int
    keep_periods: int
    threshold: float
    baseline: BaselineName


@router.operation(
    "GET /datasets/{dataset_id}/usage", Permission.READ, UsageRequest, json_response=Page[UsageItem]
)
async def list_usage(call: Call, options: UsageRequest) -> Response:
    """Which keys called which versions: transform, inverse, drift and export"""

    def work() -> Response:
        _flush(call)
        usage = call.registry.activity.usage
        return Response.of_json(
            usage(options.dataset_id, options.days, options.limit, options.cursor)
        )

    return await call.compute(work)


@router.operation(
    "PUT /datasets/{dataset_id}/monitor",
    Permission.WRITE,
    MonitorRequest,
    BodyKind.OPTIONS,
    json_response=Monitor,
    example={"period_seconds": 3600},
)
async def set_monitor(call: Call, options: MonitorRequest) -> Response:
    """Summarize the rows of each transform from now on

    An option that is left out keeps its value, or in a new monitor gets its default. No row is
    stored.
    """
    _check_size(await call.version(options.dataset_id, LATEST))
    await call.run_io(lambda: _flush(call))  # traffic that is still in memory could be lost too
    return await _change(
        call, options, lambda writer: json_answer(_described(writer.set_monitor(options)))
    )


@router.operation(
    "GET /datasets/{dataset_id}/monitor", Permission.READ, DatasetRequest, json_response=Monitor
)
async def get_monitor(call: Call, options: DatasetRequest) -> Response:
    """A dataset's monitor; 404 if it has none"""
    monitor = await call.run_io(lambda: call.registry.activity.monitor(options.dataset_id))
    return Response.of_json(_described(monitor))


@router.operation(
    "GET /datasets/{dataset_id}/traffic",
    Permission.READ,
    TrafficRequest,
    json_response=Page[TrafficItem],
)
async def list_traffic(call: Call, options: TrafficRequest) -> Response:
    """The drift of the served rows, by period and version, newest first"""
    version = await call.version(
        options.dataset_id, LATEST if options.version is None else options.version
    )
    number, features = None if options.version is None else version.number, None
    if options.features is not None:
        fitted = version.fitted.features
        features = {
            fitted[i] for i in find_names("features", options.features, fitted, "fitted features")
        }

    def work() -> Response:
        _flush(call)
        page = drift_reports.traffic_page(
            call.registry,
            call.caller,
            options.dataset_id,
            number,
            features,
            options.limit,
            options.cursor,
        )
        return Response.of_json(page)

    return await call.compute(work)


def _sender_id(caller: Caller, name: str) -> str:
    """The id under which deliveries count once. No key can pass for another, or for a worker."""
    return hashlib.sha256(f"{caller.identity}\n{name}".encode(errors="replace")).hexdigest()


async def _size_of_report(call: Call, options: ReportRequest) -> Size:
    version = await version_to_compare(call, options, options.dataset_id, options.version)
    return Size.BULK if version is None else Size.LIGHT


@router.operation(
    "POST /datasets/{dataset_id}/traffic",
    Permission.READ,
    ReportRequest,
    BodyKind.DATA,
    size=_size_of_report,
    json_response=Reported,
    example={"data": [[51, 3], [53, 5]]},
)
def report_traffic(job: Job, options: ReportRequest) -> Response:
    """Record data that was served elsewhere

    It counts as traffic and usage, as a transform of it would. No row is stored. The dataset
    needs a monitor, and `at` needs a key that may write. With an `Idempotency-Key`, the rows of a
    repeated request count once.
    """
    if options.at is not None:
        authorize(job.request.caller, Permission.WRITE, options.dataset_id)
    version = job.version(options.dataset_id, options.version)
    monitor = job.registry.activity.monitor(options.dataset_id)
    _check_size(version)
    at = time() if options.at is None else _kept_time(datetime.fromisoformat(options.at), monitor)
    sink = job.collector.sink(version, monitor, at)
    comparison = traffic.compare_reported(
        version.fitted, job.data.source, options, job.limits, sink
    )
    if idempotency := job.request.idempotency():
        sender = _sender_id(job.request.caller, idempotency.key + idempotency.fingerprint)
        job.registry.activity.add(
            sender, 0, Delivery({}, {monitor.key_of(version, at): comparison})
        )
    else:
        sink.add_comparison(comparison)
    job.count_use(version)
    start = datetime.fromtimestamp(monitor.period_at(at), UTC)
    names = {"dataset_id": options.dataset_id, "version": version.number}
    return Response.of_json(
        {**names, "start": start, "n_samples": comparison.n_samples}, version.number
    )


@router.operation(
    "POST /datasets/{dataset_id}/traffic/summaries",
    Permission.READ,
    SummaryRequest,
    BodyKind.OPTIONS,
    example={"version": 1, "digest": "sha256:...", "reporter": "7f3a", "sequence": 0, "calls": 5},
)
async def report_summary(call: Call, options: SummaryRequest) -> Response:
    """Record the usage and traffic of a pulled scaler

    A scaler from `client.pull(report=True)` calls this. Without a monitor, only the usage counts.
    """
    version = await call.version(options.dataset_id, options.version)

    def work() -> None:
        if options.digest != version.fitted.digest:
            raise Conflict(f"Version {version.number} has another 'digest'. Pull it again.")
        delivery, activity, now = Delivery({}, {}), call.registry.activity, time()
        if options.calls:
            key = options.dataset_id, version.number, call.caller.name
            delivery.uses[key] = Uses(options.calls, now)
        if options.summary is not None:
            _check_size(version)
            comparison = traffic.read_summary(version.fitted, options.summary)
            if monitor := activity.find_monitor(options.dataset_id):
                delivery.comparisons[monitor.key_of(version, now)] = comparison
        activity.add(_sender_id(call.caller, options.reporter), options.sequence, delivery)

    await call.compute(work)
    return Response.of_answer(Answer(204, b""))


@router.operation("DELETE /datasets/{dataset_id}/monitor", Permission.WRITE, DatasetRequest)
async def delete_monitor(call: Call, options: DatasetRequest) -> Response:
    """Stop monitoring a dataset, and delete its traffic"""

    def delete(writer: Writer) -> Answer:
        writer.delete_monitor()
        return Answer(204, b"")

    return await _change(call, options, delete)


@router.operation("GET /metrics/drift", Permission.ANY_KEY, media_types=("text/plain",))
async def drift_metrics(call: Call, _: None) -> Response:
    """Prometheus gauges of the current traffic, for the datasets that the key may read"""
    gauges = _DriftGauges(call)
    return Response(await call.compute(lambda: generate_latest(gauges)), CONTENT_TYPE_PLAIN_0_0_4)


class _DriftGauges(Collector):
    def __init__(self, call: Call) -> None:
        self._call = call

    def collect(self) -> Iterable[Metric]:
        labels = ["dataset_id", "version"]
        by_version = GaugeMetricFamily(
            "zscale_drifted", "1 if a version's current traffic has drifted, else 0.", labels=labels
        )
        by_feature = GaugeMetricFamily(
            "zscale_feature_drifted",
            "1 for each feature that has drifted.",
            labels=[*labels, "feature"],
        )
        for dataset_id, item in drift_reports.current_traffic(
            self._call.registry, self._call.caller
        ):
            names = [dataset_id, str(item.version)]
            if item.drifted is not None:
                by_version.add_metric(names, int(item.drifted))
            for name, feature in item.features.items():
                if feature["drifted"]:
                    by_feature.add_metric([*names, name], 1)
        return by_version, by_feature


def _check_size(version: Version) -> None:
    if (cells := monitored_cells(version.fitted)) > MOST_MONITORED_CELLS:
        raise InvalidOption(
            f"A monitor takes up to {MOST_MONITORED_CELLS:,} groups times features, and version "
            f"{version.number} has {cells:,}. Send its data to /drift instead."
        )


def _kept_time(at: datetime, monitor: monitors.Monitor) -> float:
    """The Unix time of `at`, which must lie in a period that the monitor keeps."""
    now = time()
    oldest = monitor.oldest_kept(now)
    if not oldest <= at.timestamp() <= now + _CLOCK_SKEW_SECONDS:
        since = datetime.fromtimestamp(max(oldest, 0), UTC).isoformat()
        raise InvalidOption(
            f"'at' is {at.isoformat()}, but the monitor keeps the periods from {since} until now. "
            "For older data, raise its 'keep_periods'."
        )
    return min(at.timestamp(), now)


def _described(monitor: monitors.Monitor) -> dict[str, object]:
    return {name: getattr(monitor, name) for name in Monitor.__annotations__}


async def _change(
    call: Call, options: DatasetRequest, action: Callable[[Writer], Answer]
) -> Response:
    """Change a monitor. This worker follows at once, and the others at their next poll."""
    response = await call.write(options.dataset_id, action)
    with suppress(Unavailable):  # the change is made, and the poller will see it
        await call.run_io(call.registry.activity.reload_monitors)
    return response


def _flush(call: Call) -> None:
    """Write this worker's counts first, so that a caller finds its own calls."""
    with suppress(Unavailable):  # a database that takes no writes may still answer
        call.resources.recorder.flush()
