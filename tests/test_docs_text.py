"""The docs' links lead somewhere, and the reference lists the options that the code has."""

import re

from tests.test_docs import FENCE, PAGES, ROOT
from zscale.options.sections import in_sections
from zscale.server.schemas import FitRequest

LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT / "CHANGELOG.md", *PAGES]:
        for path, anchor in LINK.findall(prose_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_reference_groups_the_options_of_fit_as_the_help_does():
    reference = prose_of(ROOT / "docs" / "api.md").split("\n## POST /fit")[1].split("\n## ")[0]
    documented = {}
    for section in reference.split("\n### ")[1:]:
        terms = " ".join(re.findall(r"^- (`.+?`):", section, re.MULTILINE))
        if names := re.findall(r"`(\w+)`", terms):
            documented[section.partition("\n")[0]] = set(names)
    sections = in_sections(FitRequest.model_fields)
    assert documented == {heading: set(names) for heading, names in sections.items()}
