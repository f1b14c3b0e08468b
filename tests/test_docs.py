"""Every `python` and `sh` example in README.md and docs/ runs, against a service of its own.

A page's examples run in order, in a process that executes this module. They share one Python
namespace, and one environment. A `json` block right after an `sh` block shows fields of its output.
"""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.serving import Service, clean_environment

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
DEFAULT_ADDRESS = re.compile(r"(localhost|127\.0\.0\.1):8000\b")
SPARK_IMPORT = re.compile(r"^\s*(from|import) pyspark\b", re.MULTILINE)
SPARK_ARGUMENTS = (
    "--master local[1] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=1 "
    "--conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1 pyspark-shell"
)
# Variables are exported, and handed back at the end, so that later examples see them.
SHELL_SCRIPT = """\
curl() {{ command curl --fail-with-body --silent --show-error --noproxy '*' "$@"; }}
set -a
{code}
env -0 > "$1"
"""


class Example(NamedTuple):
    place: str
    language: str
    code: str
    shown: str | None = None  # the JSON that the page gives as its output


def examples_in(text, name):
    found, end = [], None
    for fence in FENCE.finditer(text):
        language, code = fence[3], textwrap.dedent(fence[4])
        if language == "json" and end and not text[end : fence.start()].strip():
            found[-1] = found[-1]._replace(shown=code)
        if language in ("python", "sh"):
            line = text.count("\n", 0, fence.start()) + 1
            found.append(Example(f"{name}:{line}", language, code))
        end = fence.end() if language == "sh" else None
    return found


def runs():
    """One for each page, and one for each example that needs Spark."""
    for page in PAGES:
        examples = examples_in(page.read_text("utf-8"), page.name)
        on_spark = [example for example in examples if SPARK_IMPORT.search(example.code)]
        if others := [example for example in examples if example not in on_spark]:
            yield pytest.param(others, id=page.name)
        for number, example in enumerate(on_spark, 1):
            yield pytest.param([example], id=f"{page.name}-spark-{number}")


def contains(found, shown):
    """Whether an answer has what a page shows. Numbers are rounded, and `...` is any text."""
    match shown:
        case dict():
            fields = {name: value for name, value in shown.items() if name != "..."}
            return isinstance(found, dict) and all(
                name in found and contains(found[name], value) for name, value in fields.items()
            )
        case list():
            is_as_long = isinstance(found, list) and len(found) == len(shown)
            return is_as_long and all(map(contains, found, shown))
        case Decimal():
            half_a_digit = Decimal(5).scaleb(shown.as_tuple().exponent - 1)
            return isinstance(found, Decimal) and abs(found - shown) <= half_a_digit
        case str() if isinstance(found, str):
            return bool(re.fullmatch(".*".join(map(re.escape, shown.split("..."))), found, re.S))
    return found is shown


def json_values(text):
    """The objects and lists in a text, which may hold several, and other output between them."""
    decoder, end = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal), 0
    for start in re.finditer(r"[{\[]", text):
        if start.start() >= end:
            with suppress(ValueError):
                value, end = decoder.raw_decode(text, start.start())
                yield value


def run_shell(example):
    with tempfile.NamedTemporaryFile() as state:
        script = SHELL_SCRIPT.format(code=example.code)
        command = ["bash", "-euo", "pipefail", "-c", script, example.place, state.name]
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        output = ran.stdout.decode(errors="replace")
        assert ran.returncode == 0, f"{example.place} ended with {ran.returncode}:\n{output}"
        os.environb.clear()
        os.environb.update(entry.split(b"=", 1) for entry in state.read().split(b"\0") if entry)
    os.chdir(os.environ["PWD"])
    if example.shown is not None:
        shown = json.loads(example.shown, parse_float=Decimal, parse_int=Decimal)
        is_shown = any(contains(value, shown) for value in json_values(output))
        assert is_shown, f"{example.place} does not print what the page shows:\n{output}"


def run_in_this_process(examples):
    namespace = {"__name__": "__main__"}
    for example in examples:
        if example.language == "sh":
            run_shell(example)
        else:
            exec(compile(example.code, example.place, "exec"), namespace)


def failure_of(examples, service, folder):
    """What the examples printed if one of them failed, and else None."""
    address = f"127.0.0.1:{service.port}"
    examples = [each._replace(code=DEFAULT_ADDRESS.sub(address, each.code)) for each in examples]
    environment = clean_environment(url=service.url, database=service.database) | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": SPARK_ARGUMENTS,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
    }
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.test_docs"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        try:
            process.communicate(json.dumps(examples).encode(), timeout=300)
        finally:
            with suppress(ProcessLookupError):  # what an example left running
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return output.read() if process.returncode else None


def skip_without_programs(examples):
    code = "\n".join(example.code for example in examples)
    needed = ["bash"] * any(example.language == "sh" for example in examples)
    needed += set(re.findall(r"\b(curl|jq) ", code))
    if SPARK_IMPORT.search(code):
        needed.append("java")
        if not importlib.util.find_spec("pyspark"):
            pytest.skip("pyspark is missing; install the extra 'spark'")
    if "import torch" in code and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is missing; install it with pip")
    for program in needed:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize("examples", list(runs()))
def test_the_examples_run(examples, tmp_path):
    skip_without_programs(examples)
    (folder := tmp_path / "empty").mkdir()
    with Service(tmp_path / "zscale.db") as service:
        if (failure := failure_of(examples, service, folder)) is not None:
            pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\ncurl localhost:8000/datasets/no.such | cat\n```", "404"),
        ('```sh\necho \'{"a": 1.26}\'\n```\n\n```json\n{"a": 1.2}\n```', "does not print"),
        ("```sh\nA=1\n```\n```python\nimport os\nos.environ['A'] + 1\n```", "TypeError"),
    ],
    ids=["an HTTP error", "another output", "an exception"],
)
def test_a_wrong_example_is_noticed(page, complaint, service, tmp_path):
    examples = examples_in(page, "page.md")
    skip_without_programs(examples)
    assert complaint in failure_of(examples, service, tmp_path)


if __name__ == "__main__":
    run_in_this_process([Example(*fields) for fields in json.load(sys.stdin)])
