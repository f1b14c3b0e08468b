"""Arrow tables and record batches."""

from zscale.io.frames.source import TableSource

open_frame = TableSource
