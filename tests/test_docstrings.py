"""Every public name has an example that runs, and help lists the options."""

import doctest
import re
import subprocess
import sys

import pytest

import zscale
from tests.serving import Service
from zscale.options import FitOptions

PUBLIC = {name: getattr(zscale, name) for name in zscale.__all__ if name != "__version__"}
PUBLIC |= {
    f"{owner.__name__}.{name}": getattr(owner, name)
    for owner in (zscale.Scaler, zscale.Client)
    for name in vars(owner)
    if not name.startswith("_") or name == "__add__"
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The `client` of the examples. Its service is its own, since they choose the datasets' ids."""
    with (
        Service(tmp_path_factory.mktemp("examples") / "zscale.db") as service,
        zscale.Client(service.url, api_key="") as connected,
    ):
        yield connected


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ZSCALE_URL", client._connection.url)
    monkeypatch.delenv("ZSCALE_API_KEY", raising=False)
    names = {"zscale": zscale, "client": client}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    report = []
    outcome = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(
        example, out=report.append
    )
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


def test_help_has_each_option_as_the_openapi_document_has_it():
    text = " ".join(zscale.fit.__doc__.split())
    for name, schema in FitOptions.model_json_schema()["properties"].items():
        assert re.search(
            rf" {name}=.{{1,20}} {re.escape(' '.join(schema['description'].split()))}", text
        )
    assert " method='standard' " in text
    assert " ddof=0 " in text


def test_python_may_strip_the_docstrings():
    probe = "import zscale; zscale.Client; print(zscale.fit([1, 3]).n_samples)"
    ran = subprocess.run([sys.executable, "-OO", "-c", probe], capture_output=True, text=True)
    assert ran.stdout == "2\n", ran.stderr
