import pytest


@pytest.fixture
def many_threads(monkeypatch):
    """Makes arrays of a few thousand values use three threads."""
    monkeypatch.setattr("zscale.kernels.threads.VALUES_PER_THREAD", 2000)
    monkeypatch.setattr("zscale.kernels.threads.available_cores", lambda: 3)
