"""Folders, lists of files and streams of batches, in process and through the client."""

import gzip
import io
import tarfile
import warnings

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from scipy import sparse
from scipy.stats import boxcox_normmax

import zscale
from tests.serving import ok, refused

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "income": RANDOM.lognormal(3, 1, 600),
        "age": RANDOM.integers(18, 90, 600),
        "city": np.repeat(["Bern", "Oslo", "São/Paulo"], 200),
    }
)
FEATURES = ["income", "age"]
KINDS = {
    "folder": lambda lake: lake,
    "folder as text": str,
    "LazyFrame": lambda _: pl.from_pandas(TABLE).lazy(),
    "DuckDB": lambda _: duckdb.connect().from_df(TABLE),
    "dataset": lambda lake: pyarrow.dataset.dataset(lake, partitioning="hive"),
    "reader": lambda _: pa.table(TABLE).to_reader(70),
    "list of frames": lambda _: list(in_pieces(TABLE)),
    "frames": lambda _: in_pieces(TABLE),
    "records": lambda _: (piece.to_dict("records") for piece in in_pieces(TABLE)),
}
READ_ONCE = ("reader", "frames", "records")


def in_pieces(rows, size=70):
    return (rows[start : start + size] for start in range(0, len(rows), size))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def lake(tmp_path):
    TABLE.to_parquet(tmp_path / "lake", partition_cols=["city"])
    return write(tmp_path / "lake", {"_SUCCESS": "", ".a.crc": "x", "_temporary/0.csv": "age\n1\n"})


@pytest.fixture
def client(service):
    with zscale.Client(service.url, api_key="") as connected:
        yield connected


@pytest.fixture(params=["in process", "client"])
def fit(request, dataset):
    """Makes a scaler, in either place."""
    if request.param == "in process":
        return zscale.fit
    client = request.getfixturevalue("client")
    return lambda data, **o: client.pull(dataset.id, client.fit(dataset.id, data, **o)["version"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_rows_give_the_same_scaler_as_one_table(fit, lake, kind):
    scaler = fit(KINDS[kind](lake), group_by="city")
    assert scaler == zscale.fit(TABLE, group_by="city")
    for city, rows in TABLE.groupby("city"):
        np.testing.assert_allclose(scaler.groups[city]["std"], rows[FEATURES].std(ddof=0), 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_drift_is_that_of_one_table(client, dataset, lake, kind):
    scaler = zscale.fit(TABLE[::2])
    client.push(dataset.id, scaler)
    expected = scaler.drift(TABLE)
    for report in (scaler.drift(KINDS[kind](lake)), client.drift(dataset.id, KINDS[kind](lake))):
        assert report["n_samples"] == 600
        assert report["features"]["age"] == pytest.approx(expected["features"]["age"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_power_is_estimated_on_all_the_data_or_refused(lake, kind):
    options = {"features": "income", "pre_transform": "box_cox"}
    if kind in READ_ONCE:
        with pytest.raises(zscale.InvalidOption, match="'power'"):
            zscale.fit(KINDS[kind](lake), **options)
        assert zscale.fit(KINDS[kind](lake), **options, power=0.5).n_samples == 600
    else:
        (power,) = zscale.fit(KINDS[kind](lake), **options).statistics["power"]
        assert power == pytest.approx(boxcox_normmax(TABLE["income"], method="mle"), abs=0.02)


def test_a_stream_that_changes_between_two_passes_is_refused():
    class Shrinking:
        table = pa.table(TABLE)

        def __arrow_c_stream__(self, requested_schema=None):
            self.table = self.table[1:]
            return self.table.__arrow_c_stream__(requested_schema)

    with pytest.raises(zscale.InvalidData, match="599 rows"):
        zscale.fit(Shrinking(), features="income", pre_transform="box_cox")


def test_files_may_differ_in_format_dialect_and_order(fit, tmp_path):
    write(
        tmp_path, {"1.csv": "a,b\n1,10\n", "2.csv": "B;a\n20,5;2\n", "_3.jsonl": '{"b":30,"a":3}'}
    )
    write(tmp_path, {"4.json": '{"columns": ["b", "a"], "data": [[40, 4]]}', "5.csv": "a,b\n"})
    (tmp_path / "6.csv.gz").write_bytes(gzip.compress(b"a,b\n5,50\n"))
    (tmp_path / "7.csv.gz").write_bytes(gzip.compress(b"a,b\n6,6\n"))
    np.save(tmp_path / "8.npy", [[7, 70]])
    pd.DataFrame({"b": [80], "a": 8}).to_feather(tmp_path / "9.arrow")
    for paths in (sorted(tmp_path.iterdir()), tmp_path.glob("*.*")):
        expected = np.std([range(1, 9), [10, 20.5, 30, 40, 50, 6, 70, 80]], axis=1)
        np.testing.assert_allclose(fit(paths).statistics["std"], expected, 1e-12)


def test_folders_are_typed_columns_but_not_for_listed_files(fit, tmp_path):
    files = {
        "year=2025/m=01/a.csv": "x\n1\n",
        "year=2027/m=__HIVE_DEFAULT_PARTITION__/a.csv": "x\n3\n",
    }
    write(tmp_path, files | {"year=2027/empty.csv": ""})
    scaler = fit(tmp_path, features=["x", "year"], group_by="m", unseen_group="pooled")
    assert (scaler.statistics["mean"].tolist(), list(scaler.groups)) == ([2, 2026], ["01"])
    assert fit([tmp_path / name for name in files]).features == ["x"]


def test_what_is_left_out_is_told(fit, tmp_path):
    write(tmp_path, {"1.csv": "a\n1\n", "2.csv": "a,late\n3,4\n", "notes.md": "7"})
    pd.DataFrame({"a": [5]}).to_parquet(tmp_path / "a_000000")
    with pytest.warns(zscale.DataWarning) as caught:
        assert fit(tmp_path).statistics["mean"].tolist() == [3]
    said = dict(str(warning.message).split(": ", 1) for warning in caught)
    assert "notes.md" in said["skipped_file"]
    assert "'late'" in said["new_column"]


def test_the_first_file_may_have_no_group_label(fit, tmp_path):
    write(tmp_path, {"1.csv": "x,g\n1,\n3,\n", "2.csv": "x,g\n10,a\n30,a\n"})
    scaler = fit(tmp_path, group_by="g", unseen_group="pooled")
    assert (scaler.statistics["mean"][0], scaler.groups["a"]["mean"][0]) == (11, 20)
    with pytest.raises(zscale.InvalidData, match=r"1\.csv: The group of row 1: its label is"):
        fit(tmp_path, group_by="g")


def test_each_file_may_bring_its_own_groups_and_hold_features_on_axis_0(fit, tmp_path):
    np.savez(tmp_path / "1.npz", data=[1, 3], groups=["a", "b"])
    np.savez(tmp_path / "2.npz", data=[5, 11], groups=["b", "a"])
    assert [own["mean"][0] for own in fit(tmp_path).groups.values()] == [6, 4]
    (tmp_path / "3.json").write_text('{"data": [7, 9], "groups": [1, "a"]}')
    assert [own["mean"][0] for own in fit(tmp_path).groups.values()] == [7, 7, 4]
    images = RANDOM.normal(size=(5, 3, 4, 4))
    scaler = fit(iter(images), feature_axis=0)
    np.testing.assert_allclose(scaler.statistics["std"], images.std(axis=(0, 2, 3)), 1e-12)


@pytest.mark.parametrize(
    ("files", "kind", "said"),
    [
        ({"2.csv": "a\n1\n"}, zscale.InvalidData, r"2\.csv: It lacks the feature 'b'"),
        ({"2.csv": "a,b\n1,2\n1,inf\n"}, zscale.InvalidData, r"2\.csv: Column 'b' of row 2 "),
        ({"2.parquet": "PAR1"}, zscale.Unreadable, r"2\.parquet: "),
        ({"2.json": "[1, 2]"}, zscale.InvalidData, r"2\.json: It has the shape \[2\]"),
        ({"2.json": '{"data": [[1, 2]], "ddof": 1}'}, zscale.InvalidOption, "'ddof'"),
        ({"2.dat": "a,b\n7,8\n"}, zscale.UnsupportedFormat, r"2\.dat: .*Rename"),
        ({"2.csv.bz2": "BZh91AY&SY"}, zscale.UnsupportedFormat, r"2\.csv\.bz2: .*Unpack"),
    ],
)
def test_a_faulty_file_is_named_and_nothing_is_stored(fit, dataset, tmp_path, files, kind, said):
    with pytest.raises(kind, match=said):
        fit(write(tmp_path, {"1.csv": "a,b\n1,2\n3,4\n5,6\n", **files}))
    refused(dataset.http.get(dataset.path), 404, "not_found")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("s3://bucket/loans/", "not a URL"),
        ("file:///loans.csv", "not a URL"),
        ("C:/loans.csv", "Check the path"),
    ],
)
def test_a_url_is_told_from_a_path_that_does_not_exist(fit, path, said):
    with pytest.raises(zscale.Unreadable, match=said):
        fit(path)


@pytest.mark.parametrize(
    ("batches", "said"),
    [
        ([], "no rows"),
        ([[1, 2], [3, 4]], "Batch 1: It is flat"),
        (np.ones((3, 2)), "Batch 1: It is flat"),
        ([(np.ones((3, 2)), np.ones((3, 2)))], "Batch 1: .* inputs and targets"),
        ([[[1]], [[1, 2]]], "Batch 2: It has the shape"),
        ([{"a": [1]}, {"a": [1], "b": [2]}], "Batch 2: .* the columns 'b'"),
        ([{"a": [1]}, {"a": [1, np.inf]}], "Batch 2: Column 'a' of row 2"),
    ],
)
def test_batches_that_can_be_read_two_ways_or_do_not_match_are_refused(fit, batches, said):
    if fit is not zscale.fit and "row 2" in said:  # JSON cannot carry infinity
        batches = map(pd.DataFrame, batches)
    with pytest.raises(zscale.InvalidData, match=said):
        fit(iter(batches))


def test_names_of_files_are_paths_only_beside_a_path(fit, tmp_path):
    write(tmp_path, {"1.csv": "a\n1\n", "2.csv": "a\n3\n"})
    first, second = tmp_path / "1.csv", tmp_path / "2.csv"
    for mixed in ([str(first), second], [first, str(second)]):
        assert fit(mixed).statistics["mean"].tolist() == [2]
    with pytest.raises(zscale.InvalidData, match="pathlib"):
        fit([str(first), str(second)])
    assert fit(["1.5", "2.5"], features="x0").statistics["mean"].tolist() == [2]


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_dict_of_series_is_refused_with_its_remedy(fit, series):
    with pytest.raises(zscale.InvalidData, match=r"DataFrame\(data\)"):
        fit({"a": [1, 3], "b": series([10, 30])})


def test_a_dict_of_tensors_is_a_table(fit, torch):
    table = {"a": torch.tensor([1.0, 3.0], requires_grad=True), "b": [10, 30]}
    assert fit(table).statistics["mean"].tolist() == [2, 20]
    scaled = fit(table).transform(table)
    assert [list(column) for column in scaled.values()] == [[-1, 1], [-1, 1]]


def test_what_would_count_wrongly_is_refused(fit, lake, tmp_path):
    with pytest.raises(zscale.InvalidOption, match="twice"):
        fit([lake, next(lake.rglob("*.parquet"))])
    with pytest.raises(zscale.InvalidOption, match="'weights'"):
        fit(lake, weights=np.ones(600))
    (tmp_path / "none").mkdir()
    with pytest.raises(zscale.InvalidData, match="no data files"):
        fit(tmp_path / "none")


@pytest.mark.parametrize("wrap", [np.asarray, lambda rows: pd.DataFrame(rows, copy=False)])
@pytest.mark.parametrize("options", [{}, {"method": "robust"}])
def test_an_iterator_may_fill_one_buffer_again_and_again(wrap, options):
    values, buffer = RANDOM.normal(size=(700, 1)), np.empty((70, 1))

    def batches():
        for piece in in_pieces(values):
            buffer[:] = piece
            yield wrap(buffer)

    expected = np.median(values) if options else values.mean()
    assert zscale.fit(batches(), **options).statistics["center"][0] == pytest.approx(expected)


def test_a_data_loader_is_read_by_its_batches(fit, torch):
    images, data = torch.randn(20, 3, 4, 4, dtype=torch.float64), torch.utils.data
    for held in (images, data.TensorDataset(images)):
        scaler = fit(data.DataLoader(held, batch_size=8), feature_axis=1)
        np.testing.assert_allclose(scaler.statistics["mean"], images.mean((0, 2, 3)), 1e-12)
    assert fit(data.DataLoader([1.0, 2.0, 6.0], batch_size=2)).statistics["mean"].tolist() == [3]
    assert fit(data.DataLoader([{"a": 1}, {"a": 3}, {"a": 8}], 2)).statistics["mean"].tolist() == [
        4
    ]


@pytest.mark.parametrize("kind", ["folder", "frames"])
def test_the_client_appends_adds_features_and_replaces_partitions(client, dataset, lake, kind):
    client.fit(dataset.id, {"income": [1.0, 2.0]}, partition="1")
    for _ in range(2):
        with warnings.catch_warnings(action="ignore"):
            stored = client.fit(dataset.id, KINDS[kind](lake), partition="2", new_features="add")
        assert (stored["version"], stored["statistics"]["count"]) == (2, [602, 600])
    client.fit(dataset.id, TABLE, mode="new")
    for _ in range(2):
        stored = client.fit(
            dataset.id, KINDS[kind](lake), mode="append", idempotency_key=dataset.id
        )
        assert (stored["version"], stored["n_samples"]) == (4, 1200)


def test_an_iterator_that_fails_makes_no_version(client, dataset):
    with pytest.raises(ZeroDivisionError):
        client.fit(dataset.id, ([[1 / n]] for n in (2, 1, 0)))
    assert client.datasets(dataset.id) == []


def test_the_service_takes_a_whole_and_plain_tar_archive_for_fit_and_drift(service, dataset, lake):
    def packed(*more):
        with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
            archive.add(lake, ".")
            for member in more:
                archive.addfile(member)
        return out.getvalue()

    def post(path, body):
        headers, params = {"Content-Type": "application/x-tar"}, {"dataset_id": dataset.id}
        return service.http.post(path, content=body, headers=headers, params=params)

    whole, link = packed(tarfile.TarInfo("empty.csv")), tarfile.TarInfo("link.csv")
    link.type, link.linkname = tarfile.SYMTYPE, "other.csv"
    stored = ok(post("/fit", gzip.compress(whole))).json()
    assert (stored["n_samples"], stored["ignored"]) == (600, ["city"])
    refused(post("/transform", whole), 415, "unsupported_format")
    refused(post("/fit", packed(link)), 422, "invalid_data")
    refused(post("/fit", whole * 2), 400, "unreadable", "end marker")
    refused(post("/fit", whole[:2048] + bytes(1024) + whole[3072:]), 400, "unreadable")
    for size in range(0, len(whole.rstrip(b"\0")), 1024):
        refused(post("/fit", whole[:size]), 400, "unreadable")


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_a_table_with_a_log_is_refused_however_it_is_passed(dataset, tmp_path, log, name):
    write(tmp_path, {log: "{}", "data/k=1/0.csv": "a\n1\n3\n"})
    for folder in (tmp_path, tmp_path / "data/k=1"):
        with pytest.raises(zscale.UnsupportedFormat, match=f"{name}.*Polars"):
            zscale.fit(folder)
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        archive.add(tmp_path, "table")
    headers, params = {"Content-Type": "application/x-tar"}, {"dataset_id": dataset.id}
    answer = dataset.http.post("/fit", content=out.getvalue(), headers=headers, params=params)
    refused(answer, 415, "unsupported_format", name)


def test_a_sparse_matrix_is_refused_with_its_conversion(fit, tmp_path):
    sparse.save_npz(tmp_path / "m.npz", matrix := sparse.csr_array(np.eye(3)))
    for data in (matrix, matrix.todok(), tmp_path / "m.npz"):
        with pytest.raises(zscale.UnsupportedFormat, match=r"SciPy sparse.*toarray"):
            fit(data)


def test_a_sparse_tensor_is_refused_with_its_conversion(fit, torch):
    with pytest.raises(zscale.UnsupportedFormat, match="to_dense"):
        fit(torch.eye(3).to_sparse())


def test_a_data_loader_without_a_batch_size_may_yield_samples_or_batches(fit, torch):
    batches = torch.arange(12.0).reshape(2, 2, 3)
    loader = torch.utils.data.DataLoader(batches, batch_size=None)
    with pytest.raises(zscale.InvalidData, match=r"batch_size.*iter\(loader\)"):
        fit(loader)
    assert fit(iter(loader)).statistics["mean"].tolist() == [4.5, 5.5, 6.5]


def test_an_object_of_rows_comes_back_as_one(client, dataset):
    people = {"ann": {"h": 170, "w": 60}, "bo": {"w": 80, "h": 180}}
    expected = {"ann": {"h": -1, "w": -1}, "bo": {"h": 1, "w": 1}}
    assert zscale.fit(people, orient="index").transform(people) == expected
    client.fit(dataset.id, people, orient="index")
    assert client.transform(dataset.id, people, orient="index") == expected


def test_a_folder_from_another_path_is_the_same_request(service, dataset, tmp_path):
    with zscale.Client(service.url) as client:
        for place in ("first", "second"):
            write(tmp_path / place, {"day=1/a.csv": "x\n1\n3\n"})
            stored = client.fit(dataset.id, tmp_path / place, idempotency_key=dataset.id)
            assert stored["version"] == 1
