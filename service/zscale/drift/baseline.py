"""What new data is compared with: a fit, and perhaps the partitions that it was merged from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Sketches


@dataclass(frozen=True, slots=True)
class PartitionHistory:
    """The statistics of each partition, shaped `[partitions, features]`, with ddof 0."""

    statistics: Statistics
    n_samples: Floats  # of each partition


@dataclass(frozen=True, slots=True)
class Baseline:
    """What was fitted. As in a summary, row 0 pools all the data and each label has a row."""

    features: Sequence[str]
    statistics: Statistics
    ddof: int
    labels: Sequence[str]
    sketches: Sequence[Sketches] | None
    samples: Floats | None  # how many each feature had; None for known statistics
    tensor: bool = False  # a sample held many values of each feature
    masked: bool = False
    partitions: PartitionHistory | None = None  # if given, data is judged as one more of them

    def select(self, indices: Sequence[int]) -> "Baseline":
        """The baseline of the features at these indices, in this order."""
        partitions = self.partitions
        if partitions is not None:
            partitions = replace(partitions, statistics=partitions.statistics.select(indices))
        return replace(
            self,
            features=[self.features[index] for index in indices],
            statistics=self.statistics.select(indices),
            sketches=self.sketches and [tuple(row[i] for i in indices) for row in self.sketches],
            samples=None if self.samples is None else self.samples.take(indices),
            partitions=partitions,
        )
