"""One recipe gives the same numbers on every surface. tests/test_spark.py has Spark's part."""

import io
import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import zscale
from tests.exact import assert_close
from tests.recipes import by_definition
from tests.serving import ZSCALE, clean_environment, ok
from zscale.sklearn import Standardizer

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.lognormal(size=(60, 3)), columns=["x0", "x1", "x2"])
TABLE = TABLE.mask(RNG.random(TABLE.shape) < 0.1)
PER_FEATURE = {
    "x0": {"pre_transform": "log", "fill": 0.5},
    "x1": {"pre_transform": "box_cox", "clip": [None, 1]},
    "x2": {"method": "quantile_normal", "fill": "median"},
}


def write_npy(frame, file):
    np.save(file, frame.to_numpy())


FORMATS = {
    "text/csv": lambda frame, file: frame.to_csv(file, index=False),
    "application/x-ndjson": lambda frame, file: file.writelines(
        json.dumps(row).encode() + b"\n" for row in frame.to_dict("records")
    ),
    "application/vnd.apache.parquet": pd.DataFrame.to_parquet,
    "application/vnd.apache.arrow.file": pd.DataFrame.to_feather,
    "application/x-npy": write_npy,
}


@pytest.fixture(scope="module")
def scaler():
    return zscale.fit(TABLE, per_feature=PER_FEATURE)


@pytest.fixture(scope="module")
def expected(scaler):
    power = {"power": scaler.statistics["power"][1]}
    columns = {name: TABLE[name].to_numpy() for name in TABLE}
    return np.transpose([by_definition(x, x, PER_FEATURE[n] | power) for n, x in columns.items()])


@pytest.mark.parametrize("media_type", FORMATS)
def test_over_http(dataset, scaler, expected, media_type):
    FORMATS[media_type](TABLE, file := io.BytesIO())
    body, headers = file.getvalue(), {"Content-Type": media_type, "Accept": "application/x-npy"}
    fitted = ok(dataset.upload("/fit", body, headers, per_feature=json.dumps(PER_FEATURE))).json()
    assert fitted["digest"] == scaler.digest
    answer = ok(dataset.upload("/transform", body, headers))
    assert_close(np.load(io.BytesIO(answer.content)), expected, 1e-10)


def test_in_the_client_and_a_pipeline(service, dataset, expected):
    client = zscale.Client(service.url)
    client.fit(dataset.id, TABLE, per_feature=PER_FEATURE)
    assert_close(client.transform(dataset.id, TABLE).to_numpy(), expected, 1e-10)
    pipeline = make_pipeline(Standardizer(dataset.id, url=service.url))
    assert_close(pipeline.fit_transform(TABLE), expected, 1e-10)


def test_on_the_command_line(service, dataset, expected, tmp_path):
    TABLE.to_parquet(tmp_path / "in.parquet")
    for words in (
        ["fit", "--per-feature", json.dumps(PER_FEATURE), "--clip", "false"],
        ["transform", "-o", "out.parquet"],
    ):
        command = [ZSCALE, words[0], dataset.id, "in.parquet", *words[1:]]
        subprocess.run(command, env=clean_environment(url=service.url), cwd=tmp_path, check=True)
    assert_close(pd.read_parquet(tmp_path / "out.parquet").to_numpy(), expected, 1e-10)
