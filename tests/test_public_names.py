"""Public names are kept once released, so each is a decision."""

import subprocess
import sys

import pytest

import zscale
from zscale import errors


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_package_offers_these_names():
    kinds = {
        name
        for name, kind in vars(errors).items()
        if isinstance(kind, type) and issubclass(kind, errors.Error)
    }
    others = {"Client", "AsyncClient"}
    others |= {"Scaler", "fit", "normalize", "denormalize", "DataWarning", "__version__"}
    assert set(zscale.__all__) == kinds | others
    assert all(getattr(zscale, name) for name in zscale.__all__)
    with pytest.raises(AttributeError):
        zscale.transform  # noqa: B018


def test_a_scaler_offers_these_names():
    assert public(zscale.Scaler) == {
        *("features", "n_samples", "digest", "options", "statistics", "groups"),
        *("schema", "outputs", "categories", "dataset_id", "version", "refit", "close"),
        *("transform", "inverse", "drift", "diff", "derive", "from_statistics"),
        *("to_json", "from_json", "to_onnx", "to_sql", "to_sklearn", "from_sklearn"),
    }


def test_a_client_offers_these_names():
    assert public(zscale.Client) == {
        *("fit", "transform", "inverse", "drift", "normalize", "denormalize"),
        *("pull", "push", "add_version", "export"),
        *("describe", "datasets", "versions", "history"),
        *("diff", "rollback"),
        *("set_alias", "delete_alias", "delete_version", "delete_dataset", "prune"),
        *("partitions", "delete_partition"),
        *("usage", "traffic", "report", "monitor", "set_monitor", "delete_monitor"),
        *("health", "readiness", "metrics", "close"),
    }


@pytest.mark.parametrize(
    ("use", "also_unloaded"),
    [("", {"numpy", "httpx"}), ("zscale.Client; zscale.fit([1, 2]).transform([3])", set())],
)
def test_only_what_is_used_is_loaded(use, also_unloaded):
    heavy = {"zscale.server", "sqlalchemy", "pyarrow", "pandas", "polars", *also_unloaded}
    probe = f"import sys, zscale\n{use}\nsys.exit(sorted({heavy} & set(sys.modules)) or None)"
    ran = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
