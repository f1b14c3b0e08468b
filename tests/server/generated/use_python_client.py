"""Drives the package `made`, which openapi-python-client generated, against the service."""

import io
import sys

from made import Client, models
from made.api.datasets import describe, list_versions
from made.api.fitting import fit
from made.api.scaling import transform
from made.types import File

url, dataset_id = sys.argv[1:]
client = Client(url, headers={"Accept": "application/json"})

body = models.FitJsonBody(dataset_id=dataset_id, data=[[0, 10], [2, 30]], gamma=2, fill=0)
assert fit.sync(client=client, body=body).statistics.mean == [1, 20]

# No default is sent, so the stored gamma and fill hold, in an append too.
append = models.FitJsonBodyModeType0.APPEND
body = models.FitJsonBody(dataset_id=dataset_id, data=[[0, 10], [2, 30]], mode=append)
assert fit.sync(client=client, body=body).n_samples == 4
body = models.TransformJsonBody(dataset_id=dataset_id, data=[[3, None]])
assert transform.sync(client=client, body=body).data == [[4, -4]]

file = File(io.BytesIO(b"x0,x1\n2,40\n"))
scaled = transform.sync(client=client, body=file, dataset_id=dataset_id, gamma=[1, 3])
assert scaled.data == [{"x0": 1, "x1": 6}], scaled.data

assert [item.version for item in list_versions.sync(dataset_id, client=client).items] == [2, 1]
assert describe.sync("no.such", client=client).code == "not_found"
