import pickle
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

import zscale
from tests.fitting import fitted
from tests.registry.steps import publish
from tests.serving import Service
from zscale.registry import ANONYMOUS, Idempotency, Registry, answers, restore

RELEASES = ["0.1.0", "0.2.0", "0.3.0"]
SINCE_0_2, SINCE_0_3 = RELEASES[1:], RELEASES[2:]
FOLDER = Path(__file__).with_name("releases")
FOR_EVER = 36_500  # days


@pytest.fixture(autouse=True)
def _keep_old_answers(monkeypatch):
    """The files are older than the day for which an idempotent answer is kept."""
    monkeypatch.setattr(answers, "_KEPT_FOR", timedelta(days=FOR_EVER))


def check_feed(registry):
    feed = registry.resolve("feed", "latest", sketches=True)
    assert (feed.number, feed.fitted.center.item(), feed.fitted.scale.item()) == (3, 3, 3)
    [usage] = registry.activity.usage("feed", FOR_EVER, 10, None).items
    assert (usage.version, usage.calls) == (3, 1)
    monitor = registry.activity.monitor("feed")
    assert monitor.period_seconds == 86400
    monitor = replace(monitor, keep_periods=FOR_EVER)
    [period] = registry.activity.periods("feed", monitor, 3, 10, None)
    assert registry.activity.comparison(period).n_samples == 2


def check_whole_table(registry):
    scaler = zscale.Scaler(registry.resolve("table", "prod").fitted)
    record = {"kind": "b", "price": "$4", "pose": [0.5, 7.0], "temp": {"high": 20}}
    assert list(scaler.transform(record, passthrough=False).values()) == [0, 1, 2, 0, -1, 2, 0]
    with pytest.raises(zscale.InvalidData, match="€"):
        scaler.transform(record | {"price": "€4"})
    assert registry.history("table", 1, None).items[0].note == "Day 2"
    monitor = replace(registry.activity.monitor("table"), keep_periods=FOR_EVER)
    [period] = registry.activity.periods("table", monitor, 2, 10, None)
    assert registry.activity.comparison(period).n_samples == 2


def check_contents(database, release):
    with Registry.open(database) as registry:
        if release in SINCE_0_2:
            check_feed(registry)
        keys = {
            key.name: (key.write, key.fit, bool(key.expires_at)) for key in registry.keys.list()
        }
        if release in SINCE_0_3:
            check_whole_table(registry)
            assert keys.pop("nightly") == ((), ("risk.*",), True)
        assert keys == {"risk": (("risk.*",), (), False)}
        robust = registry.resolve("d", "prod", sketches=True).fitted
        assert (robust.center.item(), robust.scale.item()) == (2, 1.5)
        assert robust.extended(fitted([8, 9], method="robust")).center.item() == 4
        assert registry.replay(ANONYMOUS, Idempotency("key", "request")).version == 1
        assert publish(registry, dataset_id="deleted").number == 2
        assert {item.note for item in registry.history("d", 10, None).items} == {None}
        assert registry.keys.required()


@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_database_still_opens(release, tmp_path):
    check_contents(str(shutil.copy(FOLDER / f"{release}.sqlite", tmp_path)), release)


@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_backup_still_restores(release, database):
    restore(database, FOLDER / f"{release}.backup")
    check_contents(database, release)


@pytest.mark.parametrize("release", RELEASES)
def test_every_releases_scaler_document_still_imports(release):
    scaler = zscale.Scaler.from_json((FOLDER / f"{release}.json").read_text())
    rows = {"store": list("abb"), "sales": [5, 30, -1]}
    assert scaler.transform(rows)["sales"] == [2, 2, None]
    assert (scaler + scaler).n_samples == 12


@pytest.mark.parametrize("release", SINCE_0_2)
def test_every_releases_recipes_still_import(release):
    scaler = zscale.Scaler.from_json((FOLDER / f"{release}.recipes.json").read_text())
    scaled = scaler.transform({"area": [16, None], "price": ["$1", "$100"], "rank": [15, 35]})
    expected = {"area": [2, 0], "price": [-1, 2], "rank": [0.25, 0.75]}
    assert scaled == {name: pytest.approx(values) for name, values in expected.items()}
    assert (scaler + scaler).n_samples == 6


@pytest.mark.parametrize("release", SINCE_0_2)
def test_every_releases_partitions_still_fold(release, tmp_path):
    with Registry.open(str(shutil.copy(FOLDER / f"{release}.sqlite", tmp_path))) as registry:
        key = registry.keys.create("feed", write=["feed"])
    with Service(tmp_path / f"{release}.sqlite") as service:
        service.http.headers["Authorization"] = f"Bearer {key}"
        answer = service.dataset("feed").fit([8, 10], partition="day-4")
    assert (answer["n_partitions"], answer["statistics"]["mean"]) == (2, [7])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", [*RELEASES, *(f"{release}.local" for release in SINCE_0_2)])
def test_every_releases_pickled_pipeline_still_transforms(name):
    pipeline = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    assert pipeline.transform([[3, 10]]).tolist() == [[4, -2]]


@pytest.mark.parametrize("release", SINCE_0_2)
def test_every_releases_state_dict_still_loads(release, torch):
    layer = zscale.torch.Standardize(zscale.fit([[5, 5], [6, 6]]))
    layer.load_state_dict(torch.load(FOLDER / f"{release}.pt"))
    assert layer(torch.tensor([[3.0, 10]])).tolist() == [[4, -2]]
