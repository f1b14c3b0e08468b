"""What new data is compared with: a fit, and perhaps the partitions that it was merged from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zscale.drift.categories import FittedLabels
from zscale.stats.moments import Floats, Moments
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Sketches

LARGE_GROUP = 100  # values, from which a group's own standard deviation is reliable


@dataclass(frozen=True, slots=True)
class PartitionHistory:
    """How a version's partitions differ from each other."""

    signals: Moments  # [signals, rows, features], over the partitions; see `partition_rule`
    means: Floats  # [partitions, features], in order and in fitted standard deviations
    label_shares: Mapping[str, Floats]  # by categorical feature: [partitions, bins]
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
    categories: Mapping[str, FittedLabels] = field(default_factory=dict)  # by feature

    @property
    def categorical(self) -> dict[int, FittedLabels]:
        """The labels of each categorical feature, by its index."""
        names = enumerate(self.features if self.categories else ())
        return {index: self.categories[name] for index, name in names if name in self.categories}

    def group_scales(self) -> Floats:
        """The unit in which groups are pooled: a large group's standard deviation, or the fit's."""
        std = self.statistics.std
        return np.where((self.statistics.count >= LARGE_GROUP) & (std > 0), std, std[0])

    def select(self, indices: Sequence[int]) -> "Baseline":
        """The baseline of the features at these indices, in this order."""
        partitions = self.partitions
        if partitions is not None:
            signals = Moments(partitions.signals.state.take(indices, axis=-1))
            partitions = replace(partitions, signals=signals, means=partitions.means[:, indices])
        return replace(
            self,
            features=[self.features[index] for index in indices],
            statistics=self.statistics.select(indices),
            sketches=self.sketches and [tuple(row[i] for i in indices) for row in self.sketches],
            samples=None if self.samples is None else self.samples.take(indices),
            partitions=partitions,
        )
