import json

import numpy as np
import pandas as pd
import pytest

from tests.serving import npy
from tests.web.steps import (
    csv,
    needs_curl,
    run,
    snippet,
    visit,
)

pytestmark = needs_curl

TABLE = {"a": [0.001, 0.002, 0.004, 0.016], "b": [1, 3, 10, 30]}
IMAGES = np.arange(48).reshape(4, 3, 2, 2)
LABELS = ["x&y", "x&y", "z", "z"]
KINDS = {
    "groups": (TABLE, {"groups": ["[0, 10)", "[0, 10)", "z", "z"]}),
    "label_like_a_list": (TABLE, {"groups": ["[0, 10]", "[0, 10]", "z", "z"]}),
    "categories": (TABLE | {"g": ["p"] * 4}, {"categorical": "ordinal"}),
    "group_by": (TABLE | {"g": LABELS}, {"group_by": "g"}),
    "two_group_columns": (TABLE | {"g": LABELS, "h": ["/\\"] * 4}, {"group_by": ["g", "h"]}),
    "recipes": (
        TABLE,
        {"pre_transform": "log", "per_feature": {"b": {"pre_transform": "yeo_johnson"}}},
    ),
    "empty_feature": (TABLE | {"c": [None] * 4}, {}),
    "two_axes": (IMAGES, {"feature_axis": [1, 2]}),
    "grouped_images": (IMAGES, {"feature_axis": -1, "groups": LABELS}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_snippet_runs(page, dataset, tmp_path, kind):
    data, options = KINDS[kind]
    dataset.fit(data, **options)
    name, content = ("npy", npy(data)) if data is IMAGES else ("csv", csv(**data))
    (tmp_path / f"data.{name}").write_bytes(content)
    visit(page, dataset, "/code")

    [record] = json.loads(run("sh", "-c", snippet(page, "curl, one record"), cwd=tmp_path))["data"]
    assert all(abs(value) < 0.01 for value in record.values() if isinstance(value, float))
    exec(snippet(page, "Python"), program := {})
    assert program["scaled"] == [record]
    run("sh", "-c", snippet(page, "curl, a file"), cwd=tmp_path)
    result = (np.load if data is IMAGES else pd.read_csv)(tmp_path / f"standardized.{name}")
    assert len(result) == 4


def test_the_snippet_for_a_vector_and_numbers_as_labels_runs(page, dataset):
    data = [{"action": [0.5, n], "size": n} for n in (1, 1, 4)]
    dataset.fit(data, per_feature={"size": {"categorical": "ordinal"}})
    visit(page, dataset, "/code")
    exec(snippet(page, "Python"), program := {})
    assert program["restored"] == [{"action[0]": 0.5, "action[1]": 2, "size": 1}]


def test_the_python_snippet_inverts_with_the_version_on_show_after_a_refit(page, dataset):
    dataset.fit({"a": [200, 400]})
    visit(page, dataset, "/code")
    code = snippet(page, "Python")
    dataset.fit({"a": [2000, 4000]})
    exec(code, program := {})
    assert program["restored"] == [{"a": 300}]


def test_a_refused_file_fails_loudly_and_leaves_no_result(page, dataset, tmp_path):
    dataset.fit(TABLE)
    (tmp_path / "data.csv").write_bytes(csv(other=[1, 2]))
    visit(page, dataset, "/code")
    complaint = run("sh", "-c", snippet(page, "curl, a file"), cwd=tmp_path, fails=True)
    assert "invalid_data" in complaint
    assert not (tmp_path / "standardized.csv").exists()
