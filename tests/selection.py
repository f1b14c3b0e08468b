"""A pytest plugin: which tests are slow, and what a run without paths selects.

`pytest` runs the quick tests in parallel, `pytest -m slow` the others, and `pytest PATH` every test
under that path. A quick test needs nothing but the `dev` dependencies. A test is slow if one of the
rules below says so, or if it has the mark `slow`.
"""

from pathlib import Path

import pytest

TESTS = Path(__file__).parent
QUICK = "not slow"

SLOW_PATHS = {
    TESTS / path
    for path in (
        "server/test_generated_clients.py",
        "system",
        "test_combinations.py",
        "test_docs.py",
        "test_spark.py",
        "test_torch.py",
    )
}
# A test that has one of these as a fixture, or as the value of a parameter, is slow.
SLOW_RESOURCES = {"browser", "postgres", "postgresql", "pytorch", "small_disk", "spark", "torch"}


@pytest.hookimpl(wrapper=True)  # a wrapper, to run before xdist reads its options
def pytest_cmdline_main(config):
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
        config.option.markexpr = config.option.markexpr or QUICK
        if config.option.numprocesses is None and not hasattr(config, "workerinput"):
            config.option.numprocesses = "logical"
    return (yield)


def pytest_ignore_collect(collection_path, config):
    """Keep a quick run from importing slow files, which may need PyTorch or Spark."""
    return True if config.option.markexpr == QUICK and collection_path in SLOW_PATHS else None


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    resources = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    if resources & SLOW_RESOURCES or SLOW_PATHS & {item.path, *item.path.parents}:
        item.add_marker("slow")
    # With `--dist loadgroup`, only one worker starts Spark, and a module's fixtures are built once.
    module = ".".join(item.path.relative_to(TESTS).with_suffix("").parts)
    item.add_marker(pytest.mark.xdist_group("spark" if "spark" in resources else module))


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == QUICK:
        terminalreporter.line("The slow tests were left out. `pytest -m slow` runs them.")
