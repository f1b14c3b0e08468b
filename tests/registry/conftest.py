import pytest

from zscale.registry import Registry


@pytest.fixture
def registry(database):
    with Registry.open(database) as opened:
        yield opened


@pytest.fixture
def other(database, registry):
    """A second worker on the same database, with a memory of its own."""
    with Registry.open(database) as opened:
        yield opened
