import signal
import sys
from types import SimpleNamespace

import pytest

from zscale.cli import main


@pytest.fixture
def run(service, tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ZSCALE_URL", service.url)
    monkeypatch.delenv("ZSCALE_API_KEY", raising=False)

    def command(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["zscale", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        if status in (1, 2):
            assert err.startswith("zscale: ")
            assert err.count("\n") == 1
        return SimpleNamespace(out=out, err=err)

    handler = signal.getsignal(signal.SIGTERM)
    yield command
    signal.signal(signal.SIGTERM, handler)
