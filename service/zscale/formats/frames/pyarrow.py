"""Arrow tables and record batches."""

from zscale.formats.frames.source import TableSource

open_frame = TableSource
