"""Files of any size, made quickly by repeating one table, and read back by other libraries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet


@dataclass(frozen=True)
class FileFormat:
    name: str
    media_type: str
    write: Callable  # (file, table, repeats)
    read: Callable  # (file) -> DataFrame

    def save(self, path, table, repeats=1):
        with path.open("wb") as file:
            self.write(file, table, repeats)
        return path


def _write_npy(file, table, repeats):
    shape = (table.num_rows * repeats, table.num_columns)
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines([np.column_stack(table.columns).tobytes()] * repeats)


def _write_csv(file, table, repeats):
    csv.write_csv(table, text := pa.BufferOutputStream())
    header, rows = text.getvalue().to_pybytes().split(b"\n", 1)
    file.writelines([header + b"\n", *[rows] * repeats])


def _write_arrow(file, table, repeats):
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(pa.concat_tables([table] * repeats))


def _write_parquet(file, table, repeats):
    """In pyarrow's default row groups. A dictionary would shrink the repeats away."""
    parquet.write_table(pa.concat_tables([table] * repeats), file, use_dictionary=False)


NPY = FileFormat("npy", "application/x-npy", _write_npy, lambda file: pd.DataFrame(np.load(file)))
CSV = FileFormat("CSV", "text/csv", _write_csv, lambda file: pd.read_csv(file, engine="pyarrow"))
ARROW = FileFormat(
    "Arrow",
    "application/vnd.apache.arrow.stream",
    _write_arrow,
    lambda file: pa.ipc.open_stream(file).read_pandas(),
)
PARQUET = FileFormat("Parquet", "application/vnd.apache.parquet", _write_parquet, pd.read_parquet)
