"""What a partition costs beside a plain append, after a hundred days and after ten years."""

import itertools

import orjson
from tests.benchmarks.sections.registry import in_turn

import zscale
from tests.benchmarks import report
from tests.benchmarks.load import send
from tests.benchmarks.rounds import interleave, timed
from tests.benchmarks.samples import WIDTH, check, matrix
from tests.benchmarks.servers import Deployment, answer_to
from tests.registry.steps import store_version
from zscale.limits import UNLIMITED
from zscale.registry import ANONYMOUS, Answer, Registry
from zscale.registry.partitions import changes
from zscale.scaler import document
from zscale.scaler.partitions import FoldOptions

VALUES = matrix(100)


def run(plan, folder):
    report.table(
        f"SQLite, {WIDTH} features, {len(VALUES)} rows a call, no window. Each partition came with "
        "a version, and the size is the database's before any call.",
        *("partitions", "half_life", "plain append", "new last partition", "in appends"),
        *("backfill", "size for each partition and version"),
    )
    for count, half_life in [(100, None), (plan.size(3650), None), (plan.size(3650), 30.0)]:
        database = folder / f"{count}-{half_life}.db"
        fill(database, count, half_life)
        size = database.stat().st_size
        with Deployment(folder, database).serve() as server:
            seconds = interleave(works_on(server, count), plan.rounds)
        report.row(
            f"{count:,}",
            f"{half_life or 'none'}",
            report.duration(seconds.median("append")),
            report.duration(seconds.median("last")),
            report.at_most(seconds.ratio("last", "append"), 2),
            report.at_most(seconds.median("backfill"), 1, report.duration),
            f"{size / count / 1000:.1f} kB",
        )


def fill(database, count, half_life):
    """In one transaction, as each version's own commit would wait for the disk."""
    fitted = document.imported(orjson.loads(zscale.fit(VALUES).to_json()), UNLIMITED)

    def publish(writer):
        latest = None
        for day in range(count):
            sent = f"day{day}", fitted
            if latest is None:
                new = changes.start(
                    writer.partitions, None, *sent, FoldOptions(half_life=half_life)
                )
            else:
                new = changes.put(writer.partitions, latest, *sent)
            latest = store_version(writer, new.fitted, partitions=new.change)
        return Answer(200, b"")

    with Registry.open(str(database)) as registry:
        registry.write("daily", ANONYMOUS, publish)


def works_on(server, count):
    def partition(day, values=VALUES):
        return server.json(
            "/fit", {"dataset_id": "daily", "partition": f"day{day}", "data": values}
        )

    backfilled = answer_to(partition(count // 2, VALUES + 1e-12))
    assert (backfilled["version"], backfilled["n_partitions"]) == (count + 1, count)
    check("zscale", backfilled["statistics"]["std"], VALUES.std(axis=0))
    append = server.json("/fit", {"dataset_id": "plain", "mode": "append", "data": VALUES})
    shifts = itertools.count(1)  # the same values again would change nothing, and skip the work
    return {
        "append": in_turn([append]),
        "last": in_turn(partition(day) for day in itertools.count(count)),
        "backfill": lambda: timed(send, partition(count // 2, VALUES + next(shifts)))(),
    }
