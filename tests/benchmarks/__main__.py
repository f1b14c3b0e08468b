"""Measure zscale beside its peers, on loopback, and print Markdown. Needs Linux and two cores."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from tests.benchmarks import machine, report
from tests.benchmarks.rounds import Plan

# The sections of docs/performance.md, by their headings. They run by default.
PAGE = {
    "in-process": "In process",
    "serving": "One record over HTTP",
    "files": "Files over HTTP",
    "monitoring": "Monitors",
    "diff": "Comparing versions",
}
SECTIONS = (*PAGE, "release")


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    sections = f"{', '.join(SECTIONS)}; by default all but the last, for docs/performance.md"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=sections)
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the harness")
    parser.add_argument("--targets", action="store_true", help="judge each figure by its target")
    parser.add_argument("--rounds", type=int, metavar="N", help="default: 5, or 1 with --quick")
    parser.add_argument(
        "--release", type=Path, metavar="VENV", help="an earlier release, for the section 'release'"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if len(machine.CORES) < 2:
        parser.error("two cores are needed: one for the server and one for the load")
    if absent := [name for name in ("taskset", "wrk") if not shutil.which(name)]:
        parser.error(f"install {' and '.join(absent)} first")
    return arguments


def main():
    arguments = parse_arguments()
    rounds = arguments.rounds or (1 if arguments.quick else 5)
    plan = Plan(arguments.quick, rounds, arguments.release and arguments.release.absolute())
    report.shows_targets = arguments.targets
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # so that the servers end too
    sys.stdout.reconfigure(line_buffering=True)
    # Before NumPy and Arrow load, so that their threads stay on this core as well.
    os.sched_setaffinity(0, {machine.LOAD_CORE})
    print(f"{machine.describe()}\n\n{plan.describe()}")
    for name in arguments.sections or PAGE:
        print(f"\n## {PAGE.get(name, name.capitalize())}")
        start = time.monotonic()
        section = import_module(f"tests.benchmarks.sections.{name.replace('-', '_')}")
        with tempfile.TemporaryDirectory(prefix="zscale-benchmark-") as folder:
            section.run(plan, Path(folder))
        print(f"\n({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
