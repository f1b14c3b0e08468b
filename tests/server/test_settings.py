"""The manual's table of settings is the service's."""

import re
from pathlib import Path

from zscale.server.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"
UNITS = {"MiB": 2**20, "GiB": 2**30}


def as_shown(cell):
    if size := re.fullmatch(r"(\d+) ([MG]iB)", cell):
        return str(int(size[1]) * UNITS[size[2]])
    return cell.strip("`").replace(",", "")


def test_the_manual_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `ZSCALE_(\w+)` \| (.+?) \|", PAGE.read_text("utf-8"), re.MULTILINE)
    assert {name.lower(): as_shown(default) for name, default in rows} == {
        name: str(field.default).lower() for name, field in Settings.model_fields.items()
    }
