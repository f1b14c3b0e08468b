from dataclasses import astuple
from functools import partial

import orjson
import pytest
from pydantic import TypeAdapter

from tests.fitting import fitted
from tests.registry.steps import change, every_page, outcome, publish, sql, store_version
from zscale.errors import InvalidOption, NotFound
from zscale.registry import ANONYMOUS, Caller, DatasetItem, Page, Registry

IDS = ["a.b", "A", "a_b", "aXb", "a-b", "a", "B", "0", "az", "b"]


def ids(registry, prefix="", limit=100, caller=ANONYMOUS):
    pages = every_page(lambda cursor: registry.datasets(prefix, limit, cursor, caller))
    return [[item.dataset_id for item in page] for page in pages]


def fill(registry, dataset_ids=IDS):
    for dataset_id in dataset_ids:
        publish(registry, dataset_id=dataset_id)


def test_datasets_come_in_byte_order_and_pages_miss_none(registry):
    fill(registry)
    assert ids(registry, limit=5) == [sorted(IDS)[:5], sorted(IDS)[5:]]


def test_the_order_does_not_follow_the_servers_locale(postgres):
    url = postgres.create_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    with Registry.open(url) as registry:
        fill(registry)
        assert ids(registry) == [sorted(IDS)]


def test_a_prefix_is_plain_case_sensitive_text(registry):
    fill(registry)
    for prefix in ("a", "A", "a_", "a.", "%", "_", "a%", "\0", "\ud800", "é", "a" * 500):
        assert ids(registry, prefix) == [sorted(i for i in IDS if i.startswith(prefix))]


def test_a_list_shows_only_what_the_caller_may_read(registry):
    fill(registry, [f"n{n:02}" for n in range(30)])
    caller = Caller("k", "k", read=("n?7",))
    assert ids(registry, limit=1, caller=caller) == [["n07"], ["n17"], ["n27"]]
    assert registry.datasets("", 1, None, caller).next_cursor == "n07"


def test_items_describe_the_latest_version_without_its_document(registry, database):
    publish(registry)
    scaler = fitted([[1, 2], [3, 4], [5, 7]], method="minmax")
    author = Caller("risk", "1")
    version = change(registry, lambda w: store_version(w, scaler, description="new"), caller=author)
    change(registry, lambda writer: (writer.set_alias("prod", 1), writer.set_alias("old", 1)))
    sql(database, "UPDATE versions SET document = 'spoilt'")
    facts = (3, 2, "minmax", version.created_at, "risk")

    page = registry.datasets("", 10, None, ANONYMOUS)
    assert page == Page([DatasetItem("d", 2, "new", {"old": 1, "prod": 1}, 2, *facts)], None)
    assert TypeAdapter(Page[DatasetItem]).validate_json(orjson.dumps(page)) == page
    newest, oldest = registry.versions("d", 10, None).items
    assert astuple(newest) == (2, scaler.digest, "new", [], *facts)
    assert oldest.aliases == ["old", "prod"]


def test_versions_come_newest_first(registry):
    fill(registry, "ddddd")
    change(registry, lambda writer: writer.delete_version(3))
    pages = every_page(partial(registry.versions, "d", 2))
    assert [[item.version for item in page] for page in pages] == [[5, 4], [2, 1]]
    assert registry.versions("d", 2, "1") == Page([], None)
    assert registry.datasets("", 1, None, ANONYMOUS).items[0].n_versions == 4


def test_history_tells_who_did_what_and_outlives_the_dataset(registry):
    for action in ("fit", "append", "import"):
        publish(registry, action=action)
    for step in (
        lambda w: w.set_alias("prod", 1),
        lambda w: w.set_alias("prod", 3),
        lambda w: w.set_alias("prod", 3),
        lambda w: w.delete_version(2),
        lambda w: w.prune(1, unused_days=0),
        lambda w: w.delete_alias("prod"),
        lambda w: w.delete_dataset(),
    ):
        change(registry, step, caller=Caller("ops", "1"))
    items = [item for page in every_page(partial(registry.history, "d", 4)) for item in page]
    assert [(*astuple(item)[:4], item.created_by) for item in items] == [
        ("delete_dataset", None, None, None, "ops"),
        ("delete_alias", None, "prod", 3, "ops"),
        ("prune", 1, None, None, "ops"),
        ("delete_version", 2, None, None, "ops"),
        ("set_alias", 3, "prod", 1, "ops"),
        ("set_alias", 1, "prod", None, "ops"),
        ("import", 3, None, None, None),
        ("append", 2, None, None, None),
        ("fit", 1, None, None, None),
    ]
    assert ids(registry) == [[]]
    assert outcome(registry.versions, "d", 1, None) is NotFound
    assert outcome(registry.history, "never", 1, None) is NotFound


@pytest.mark.parametrize("listing", ["datasets", "versions", "history"])
def test_a_bad_cursor_is_refused(registry, listing):
    publish(registry)
    fetch = partial(getattr(registry, listing), "d")
    if listing == "datasets":
        fetch = partial(fetch, caller=ANONYMOUS)
    for cursor in ("\0", "\ud800", "-1", "%", "9" * 5000):
        assert outcome(fetch, 1, cursor) is InvalidOption
