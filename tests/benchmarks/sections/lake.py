"""A folder of 2 GB, fitted in bounded memory."""

import json
import subprocess
import sys

import pyarrow.parquet as pq

from tests.benchmarks import report
from tests.benchmarks.samples import WIDTH, as_table, check, matrix
from tests.benchmarks.servers import Deployment

MOST_MEMORY = 400e6
FILES = 32
WAYS = {
    "`zscale.fit(folder)`": "zscale.fit(folder, group_by='day').statistics['std'].tolist()",
    "`client.fit(id, folder)`": "client.fit('lake', folder, group_by='day')['statistics']['std']",
}
# A process of its own, so that the peak is that of the fit alone.
PROGRAM = """
import json, re, sys, time, zscale
folder, url, key = sys.argv[1:]
client, start = zscale.Client(url, key), time.perf_counter()
std = {call}
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([std, time.perf_counter() - start, peak]))
"""


def run(plan, folder):
    values = matrix(plan.size(2**31 // (8 * WIDTH * FILES)))
    pq.write_table(as_table(values), file := folder / "day.parquet", use_dictionary=False)
    for day in range(FILES):
        (partition := folder / "lake" / f"day={day}").mkdir(parents=True)
        (partition / "part-0.parquet").hardlink_to(file)
    report.table(
        f"{FILES} Parquet files in Hive folders, {report.megabytes(FILES * file.stat().st_size)} "
        f"in all, of {WIDTH} float64 columns, grouped by their folder. One run of each.",
        *("call", "time", "the caller's peak memory"),
    )
    with Deployment(folder).serve() as server:
        for name, call in WAYS.items():
            url = f"http://127.0.0.1:{server.port}"
            words = PROGRAM.format(call=call), folder / "lake", url, server.key
            ran = subprocess.run([sys.executable, "-c", *words], stdout=subprocess.PIPE, check=True)
            std, seconds, peak = json.loads(ran.stdout)
            check(name, std, values.std(axis=0))
            memory = report.at_most(peak, MOST_MEMORY, report.megabytes)
            report.row(name, report.duration(seconds), memory)
