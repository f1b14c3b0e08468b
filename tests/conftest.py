import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest_plugins = [
    "tests.databases",
    "tests.selection",
    "tests.serving",
    "tests.small_disk",
    "tests.spark_cluster",
]

# The tests start many processes. Without cached bytecode, each would compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules have been imported, and has no setting
# for that. A test's examples would depend on the tests that ran before it.
providers._get_local_constants = providers.Constants


def pytest_addoption(parser):
    """Here, because pytest reads a deeper conftest only after the command line."""
    web = parser.getgroup("web", "the web page's tests")
    web.addoption("--firefox", action="store_true", help="Drive firefox-esr, not chromium.")
    web.addoption("--deployed", action="store_true", help="Serve from PostgreSQL, behind nginx.")


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is missing; install it with pip")


def fail_if_skipped_in_ci(report):
    """CI installs every program that a test needs, so a skip there is a hole."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))
