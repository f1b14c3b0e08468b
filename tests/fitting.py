"""Shortcuts to the engine, for tests that need a scaler and not a service."""

import numpy as np

from zscale.io.array_batch import ArrayBatch
from zscale.io.source import Source
from zscale.ops.fit import fit
from zscale.options import FitOptions


class Parts(Source):
    """Arrays as the batches of one stream."""

    def __init__(self, *arrays):
        self.arrays = arrays

    def batches(self, hints):
        return (ArrayBatch(np.asarray(array)) for array in self.arrays)


def fitted(data, **options):
    return fit(Parts(data), FitOptions.parse(options))[0]
