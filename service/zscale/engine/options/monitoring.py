"""The options of monitors and baselines, which only a service has."""

from typing import Annotated, Literal

from pydantic import Field

from zscale.engine.options.base import Options
from zscale.engine.options.drift import DriftOptions, Threshold
from zscale.engine.options.transform import TransformOptions

BaselineName = Literal["rows", "partitions"]


class MonitorOptions(Options):
    """How a dataset's traffic is kept and judged."""

    period_seconds: Annotated[int, Field(ge=1, le=366 * 86400)] = 3600
    """How long a period is. Changing it deletes the traffic so far, and so needs `force`."""
    keep_periods: Annotated[int, Field(ge=1, le=100_000)] = 168
    """How many periods are kept, the running one included."""
    threshold: Threshold = 0.1
    """The smallest change that counts: in standard deviations, or as a fraction."""
    baseline: BaselineName = "rows"
    """As for drift. With `partitions`, a period should be as long as a partition."""
    force: bool = False
    """Make the change even if it deletes recorded traffic."""


class ServiceTransformOptions(TransformOptions):
    monitor: bool = True
    """Whether the rows count as traffic, if the dataset has a monitor."""


class ServiceDriftOptions(DriftOptions):
    baseline: BaselineName = "rows"
    """`rows` takes the data as a sample of the fitted rows. `partitions` takes it as one more
    of the version's partitions, of which it needs 8; use it for time series."""
