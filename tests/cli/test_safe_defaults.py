from pathlib import Path

from tests.serving import Service
from zscale.registry import Registry


def test_each_refusal_has_a_flag_that_settles_it(run, tmp_path, monkeypatch):
    with Registry.open(str(tmp_path / "zscale.db")) as registry:
        owner, reader = (registry.keys.create(name, write=["*"]) for name in ("owner", "bi"))
    Path("old.csv").write_text("p\n100\n300\n")
    Path("new.csv").write_text("p\n1000\n3000\n")
    with Service(tmp_path / "zscale.db") as running:
        monkeypatch.setenv("ZSCALE_URL", running.url)
        monkeypatch.setenv("ZSCALE_API_KEY", reader)
        run("fit", "d", "old.csv", "--partition", "2026-03-01")
        run("monitor", "d", "--period-seconds", 86400)
        assert "another file" in run("transform", "d", "old.csv", "-o", "./old.csv", status=1).err
        run("transform", "d", "old.csv", "-o", "scaled.csv")

        monkeypatch.setenv("ZSCALE_API_KEY", owner)
        for files in (["new.csv"], ["old.csv", "new.csv"]):
            assert "mode" in run("fit", "d", *files, status=1).err
        run("fit", "d", "new.csv", "--mode", "new")

        assert "version" in run("inverse", "d", "scaled.csv", "-o", "back.csv", status=1).err
        run("inverse", "d", "scaled.csv", "-o", "back.csv", "--version", 1)
        assert [float(line) for line in Path("back.csv").read_text().split()[1:]] == [100, 300]

        assert "force" in run("monitor", "d", "--period-seconds", 60, status=1).err
        assert "60" in run("monitor", "d", "--period-seconds", 60, "--force").out

        assert "no version" in run("delete", "d", "--keep", 1).out
        assert "version 1" in run("delete", "d", "--keep", 1, "--unused-days", 0, "--dry-run").out
        assert "force" in run("delete", "d", "--version", 1, status=1).err
        run("delete", "d", "--version", 1, "--force")
