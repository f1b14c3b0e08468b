import pytest

import zscale


@pytest.fixture(scope="session")
def client(service):
    with zscale.Client(service.url, api_key="") as connected:
        yield connected
