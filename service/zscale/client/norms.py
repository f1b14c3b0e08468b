"""Normalize over HTTP, with the answer that the call in process gives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from zscale.client import narrowing
from zscale.client.connection import Connection
from zscale.client.upload import Upload
from zscale.local.calls import warn
from zscale.local.data import Array, Frame, InMemory, Values

_ARRAYS = {"center": float, "scale": float, "gamma": float, "beta": float, "mask": bool}


def normalize(
    connection: Connection, data: InMemory | Path, output: Path | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    with Upload(connection, data, options) as upload:
        if isinstance(data, Array | Values):
            fields = upload.fields("/normalize")
            scaled = upload.rebuilt(fields["data"])
        else:
            scaled = upload.scaled("/normalize", output)
    if isinstance(data, Frame | Path):  # a table's formats have no room for the statistics
        if isinstance(data, Frame):
            options = {"features": data.rewritten, **options}
            narrowing.keep(data, data.rewritten)
        with Upload(connection, data, options) as again:
            fields = again.fields("/normalize")
    warn(upload.notices)
    del fields["warnings"]
    arrays = {
        name: np.array(fields[name], kind) for name, kind in _ARRAYS.items() if name in fields
    }
    echoed = {name: options[name] for name in ("columns", "index") if name in options}
    return fields | arrays | echoed | {"data": scaled}
