"""One feature's part of a query."""

from dataclasses import dataclass

import numpy as np

from zscale.export.sql.groups import Groups
from zscale.export.sql.query import Query, Value
from zscale.stats.moments import Floats


@dataclass(frozen=True)
class Feature:
    """What translations build with. A step's arrays are cut to this feature: one entry a group."""

    query: Query
    groups: Groups
    is_missing: Value  # whether its cell was missing, as opposed to refused

    def formula(self, formula: str, **values: Value | Floats | float) -> Value:
        """`Query.formula`, in which a value may also be an array of a step."""
        return self.query.formula(
            formula,
            **{
                name: self.groups.number(value) if isinstance(value, np.ndarray) else value
                for name, value in values.items()
            },
        )

    def add(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.add, x=x, k=k)

    def subtract(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.subtract, x=x, k=k)

    def multiply(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.multiply, x=x, k=k)

    def divide(self, x: Value, k: Value | Floats) -> Value:
        return self.formula(self.query.dialect.divide, x=x, k=k)
