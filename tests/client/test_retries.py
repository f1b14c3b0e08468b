import httpx
import pytest

from zscale.client.retries import pause_before_retry


@pytest.mark.parametrize("status", [408, 429, 502, 503, 504])
def test_a_busy_answer_is_retried_until_the_retries_are_used_up(status):
    assert 0.1 <= pause_before_retry(0, 2, httpx.Response(status)) <= 0.2
    assert 0.2 <= pause_before_retry(1, 2, httpx.Response(status)) <= 0.4
    assert pause_before_retry(2, 2, httpx.Response(status)) is None


@pytest.mark.parametrize("status", [302, 401, 404, 409, 422, 500])
def test_any_other_failure_is_final(status):
    assert pause_before_retry(0, 4, httpx.Response(status, headers={"Retry-After": "1"})) is None
