from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import (
    column,
    names,
    open_tab,
    point,
    visit,
)


def test_versions_and_history_reach_back_to_the_first_and_can_be_filtered(page, dataset):
    for _ in range(22):
        dataset.fit([1, 2], mode="append")
    for version in (1, 2):
        point(dataset, "prod", version)
    ok(dataset.http.delete(f"{dataset.path}/versions/3"))
    visit(page, dataset, "/versions")
    expect(names(page, "History").first).to_have_text("Deleted v3")
    page.get_by_role("button", name="Next").first.click()
    expect(names(page, "Versions")).to_have_text(["v1"])
    page.get_by_label("Filter history").fill("prod")
    expect(names(page, "History")).to_have_text(["Moved prod from v1 to v2", "Pointed prod at v1"])

    page.goto(f"./#{dataset.path}?version=3")
    expect(page.get_by_role("alert")).to_contain_text("deleted")


def test_an_alias_that_moved_meanwhile_is_shown_where_it_is_now(page, dataset):
    for _ in range(2):
        dataset.fit([1, 2])
    point(dataset, "prod", 1)
    visit(page, dataset, "/versions?version=1")
    expect(column(page, "Aliases", "Points at")).to_have_text(["v1"])
    open_tab(page, "Features")
    point(dataset, "prod", 2)
    open_tab(page, "Versions")
    expect(column(page, "Aliases", "Points at")).to_have_text(["v2"])
    expect(page.locator("#version option")).to_have_text(["v2 · prod · latest", "v1"])
    expect(page.locator(".facts")).not_to_contain_text("prod")
