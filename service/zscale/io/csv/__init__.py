"""CSV and other delimited text, as people and programs save it.

`read` first has `sniff` detect the file's `dialect`, apart from what the caller's options set.
Then the file goes through these steps, a chunk at a time:

    bytes --decode--> UTF-8 --tokenize--> cells --rows--> batch --numbers--> float64

`write` makes CSV that reads back with no options.
"""

from zscale.io.csv.read import open_source
from zscale.io.csv.write import write_csv, write_tsv

__all__ = ["open_source", "write_csv", "write_tsv"]
