import pickle
import shutil
from pathlib import Path

import pytest

import zscale
from tests.fitting import fitted
from tests.registry.steps import publish
from zscale.registry import ANONYMOUS, Idempotency, Registry, restore

RELEASES = ["0.1.0"]
FOLDER = Path(__file__).with_name("releases")


def check_contents(database):
    with Registry.open(database) as registry:
        robust = registry.resolve("d", "prod", sketches=True).fitted
        assert (robust.center.item(), robust.scale.item()) == (2, 1.5)
        assert (robust + fitted([8, 9], method="robust")).center.item() == 4
        assert registry.replay(ANONYMOUS, Idempotency("key", "request")).version == 1
        assert publish(registry, dataset_id="deleted").number == 2
        assert [(key.name, key.write) for key in registry.keys.list()] == [("risk", ("risk.*",))]
        assert registry.keys.required()


@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_database_still_opens(release, tmp_path):
    check_contents(str(shutil.copy(FOLDER / f"{release}.sqlite", tmp_path)))


@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_backup_still_restores(release, database):
    restore(database, FOLDER / f"{release}.backup")
    check_contents(database)


@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_scaler_document_still_imports(release):
    scaler = zscale.Scaler.from_json((FOLDER / f"{release}.json").read_text())
    rows = {"store": list("abb"), "sales": [5, 30, -1]}
    assert scaler.transform(rows)["sales"] == [2, 2, None]
    assert (scaler + scaler).n_samples == 12


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_pickled_pipeline_still_transforms(release):
    pipeline = pickle.loads((FOLDER / f"{release}.pickle").read_bytes())
    assert pipeline.transform([[3, 10]]).tolist() == [[4, -2]]
