"""A registry with many datasets, and one with many versions, beside one that is nearly empty."""

import itertools
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from urllib.parse import quote

import orjson

import zscale
from tests.benchmarks import report
from tests.benchmarks.load import send
from tests.benchmarks.rounds import interleave, timed
from tests.benchmarks.samples import WIDTH, check, matrix, standardized
from tests.benchmarks.servers import Deployment, answer_to
from zscale.limits import UNLIMITED
from zscale.registry import ANONYMOUS, Answer, Registry
from zscale.scaler import document

VALUES = matrix(100)
CALLS_A_ROUND = 20
FIRST = "team.0"


def run(plan, folder):
    many = plan.size(10_000)
    shapes = {
        "1 dataset": (1, 1),
        f"{many:,} datasets": (many, 1),
        f"{many:,} versions of one": (1, many),
    }
    with ExitStack() as stack:
        works = {}
        for name, (datasets, versions) in shapes.items():
            database = fill(folder / f"{datasets}-{versions}.db", datasets, versions)
            server = stack.enter_context(Deployment(folder, database).serve())
            works[name] = works_on(server, datasets, versions)
        report.table(
            f"SQLite, {WIDTH} features. The time of one call, on a new connection. The nearly "
            "empty registry always has its one version in memory.",
            *("work", *shapes),
        )
        for work in works["1 dataset"]:
            seconds = interleave({name: works[name][work] for name in shapes}, plan.rounds)
            report.row(work, *(report.duration(seconds.median(name)) for name in shapes))


def fill(database, datasets, versions):
    """Built in memory where that can be done, as each dataset's commit would wait for the disk."""
    fitted = document.imported(orjson.loads(zscale.fit(VALUES).to_json()), UNLIMITED)

    def publish(writer):
        for _ in range(versions):
            writer.publish(fitted)
        return Answer(200, b"")

    with tempfile.TemporaryDirectory(dir=room_in_memory()) as folder:
        with Registry.open(f"{folder}/zscale.db") as registry:
            for number in range(datasets):
                registry.write(f"team.{number}", ANONYMOUS, publish)
        return shutil.move(f"{folder}/zscale.db", database)


def room_in_memory():
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 2**29 else None


def works_on(server, datasets, versions):
    def transform(dataset_id, version):
        fields = {"dataset_id": dataset_id, "version": version, "data": VALUES[:1]}
        return server.json("/transform", fields)

    def list_everything():
        assert count_items(server, "/datasets") == datasets
        assert count_items(server, f"/datasets/{FIRST}/versions") == versions

    latest = transform(FIRST, "latest")
    check("zscale", answer_to(latest)["data"], standardized(VALUES)[:1])
    unseen = (
        transform(f"team.{dataset}", version + 1)
        for dataset, version in itertools.product(range(datasets), range(versions))
    )
    append = server.json("/fit", {"dataset_id": FIRST, "mode": "append", "data": VALUES})
    return {
        "list 100 datasets": in_turn([server.get("/datasets?limit=100")]),
        "list by prefix": in_turn([server.get(f"/datasets?prefix={FIRST}")]),
        "list 100 versions": in_turn([server.get(f"/datasets/{FIRST}/versions?limit=100")]),
        "list all datasets and one's versions, 1,000 a page": timed(list_everything),
        "describe the latest version": in_turn([server.get(f"/datasets/{FIRST}")]),
        "transform a row, latest version": in_turn([latest]),
        "transform a row, another version each time": in_turn(unseen),
        f"append {len(VALUES)} rows": in_turn([append]),
    }


def in_turn(requests):
    """A function that sends the next few requests, and returns their mean time."""
    endless = itertools.cycle(requests)
    return lambda: mean(timed(send, each)() for each in itertools.islice(endless, CALLS_A_ROUND))


def count_items(server, path):
    page = answer_to(server.get(f"{path}?limit=1000"))
    count = len(page["items"])
    while cursor := page["next_cursor"]:
        page = answer_to(server.get(f"{path}?limit=1000&cursor={quote(cursor)}"))
        count += len(page["items"])
    return count
