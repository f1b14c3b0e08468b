"""libpq's form of keywords and values."""

import pytest

from tests.registry.steps import numbers, publish
from tests.serving import free_port
from zscale.errors import InvalidOption, Unavailable
from zscale.registry import Registry


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_keywords_name_the_same_database_as_a_url(postgres, new_database):
    url = new_database("postgresql")
    keywords = f"dbname={url.rpartition('/')[2]} host = 127.0.0.1 port={postgres.port}"
    with Registry.open(f"{keywords} user=postgres password='a b'") as registry:
        publish(registry)
    with Registry.open(url) as registry:
        assert numbers(registry) == [1]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("{place} dbname=z", Unavailable),
        ("connect_timeout=2 {place} password=secret", Unavailable),
        ("{place} password=my secret", InvalidOption),
        ("{place} password='secret", InvalidOption),
        ("{place} user= password=secret", InvalidOption),
        ("{place} dbname=z;password=secret", InvalidOption),
        ("Host=127.0.0.1;Password=secret", InvalidOption),
        ("Server=127.0.0.1;Pwd=secret", InvalidOption),
    ],
)
def test_one_that_fails_makes_no_file_and_shows_no_password(tmp_path, text, error):
    with pytest.raises(error) as raised:
        Registry.open(text.format(place=f"host=127.0.0.1 port={free_port()}"))
    assert "secret" not in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["env=prod.db", "./host=a.db"])
def test_a_path_with_an_equals_sign_is_still_a_file(tmp_path, path):
    Registry.open(path).close()
    assert (tmp_path / path).is_file()
