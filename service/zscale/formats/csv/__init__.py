"""CSV as people save it.

bytes --encoding, text--> UTF-8 --records--> cells --body--> batches --numbers--> float64

`delimiter`, `layout` (with `header`) and `marks` detect what these steps have to be told, unless
`overrides` says it. `reader` puts them in order, and `writer` makes CSV that reads back in.
"""

from zscale.formats.csv.reader import open_source
from zscale.formats.csv.writer import write, write_tabs

__all__ = ["open_source", "write", "write_tabs"]
