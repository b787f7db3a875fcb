"""How fast an import is, against the script that a user would write, and at a million rollouts.

python -m benchmarks.importing speed DATA    DATA holds harness/qwen-math and long-thinking.jsonl
python -m benchmarks.importing scale         writes 3 GB, and an audit of 4 GB, to --scratch
python -m benchmarks.importing add           `Audit.add` on small rows
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from auditor import Audit

IMPORT = [sys.executable, "-c", "from auditor.cli import main; main()", "import"]
USERS_SCRIPT = """
import json, sys
import sqlite_utils
from math_verify import parse, verify

def rows():
    for line in open(sys.argv[1]):
        row = json.loads(line)
        yield row | {"correct": verify(parse(f"${row['gold']}$"), parse(row["response"]))}

sqlite_utils.Database(sys.argv[3])["rollouts"].insert_all(rows())
"""
G = 64
SIZES = [("short", 500 * 16), ("short", 500 * G), ("long", 30 * G)]  # MATH-500 and AIME


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def measure(command: list[str], rows: Path, db: Path, annotator: Audit | None = None) -> Usage:
    """Runs an import. Meanwhile the annotator, if any, reads and labels a case twice a second."""
    start, waits = time.perf_counter(), []
    with db.with_suffix(".log").open("w") as log:
        process = subprocess.Popen([*command, rows, "--db", db], stdout=log, stderr=log)
    while not (ended := os.wait4(process.pid, os.WNOHANG if annotator else 0))[0]:
        assert annotator
        before = time.perf_counter()
        annotator.label(annotator.case("first").id, "sound", "ana")
        waits.append(time.perf_counter() - before)
        time.sleep(0.5)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(db.with_suffix(".log").read_text())
    if waits:
        median, high, worst = 1000 * np.percentile(waits, [50, 99, 100])
        print(f"  {len(waits)} labels: median {median:.0f} ms, 99% {high:.0f}, most {worst:.0f}")
    cpu = usage.ru_utime + usage.ru_stime
    return Usage(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024)


@click.group(help=__doc__)
def main() -> None: ...


def real_rollouts(data: Path) -> dict[str, list[tuple[str, str, str]]]:
    def read(name: str) -> Iterator[Any]:
        return map(json.loads, (data / name).read_bytes().splitlines())

    short = read("harness/qwen-math/math_cot_100.jsonl")
    return {
        "short": [(row["question"], row["gt"], cot) for row in short for cot in row["code"]],
        "long": [(r["problem"], r["gold"], r["response"]) for r in read("long-thinking.jsonl")],
    }


@main.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def speed(data: Path) -> None:
    """Both are whole processes. The real CoTs are repeated, each with its own first line."""
    cots = real_rollouts(data)
    for kind, count in SIZES:
        real = cots[kind]
        with tempfile.TemporaryDirectory() as folder:
            drawn = enumerate(real[number % len(real)] for number in range(count))
            rows = (
                {"run": "r", "problem": problem, "gold": gold, "response": f"Try {n}.\n{cot}"}
                for n, (problem, gold, cot) in drawn
            )
            path = write_rows(Path(folder, "rows.jsonl"), rows)
            ours = measure(IMPORT, path, Path(folder, "ours.db"))
            theirs = measure([sys.executable, "-c", USERS_SCRIPT], path, Path(folder, "theirs.db"))
            print(
                f"{count:,} {kind} CoTs, {path.stat().st_size / 1e6:.0f} MB:"
                f" {ours.seconds:.1f} s against {theirs.seconds:.1f} s,"
                f" {theirs.seconds / ours.seconds:.1f} times faster"
                f" ({theirs.cpu_seconds / ours.cpu_seconds:.1f} in CPU time)"
            )


def made_up_rows(count: int, steps: int) -> Iterator[dict[str, Any]]:
    """Seed after seed, with no ids, which is the slowest order for the index."""
    draw, problems = random.Random(0), -(-count // G)
    lines = [f"Adding {n} to both sides gives $x + {n} = {2 * n}$.\n\n" for n in range(100, 999)]
    for number in range(count):
        problem = number % problems
        answer = problem + draw.choice([0, 0, 1, 2])
        yield {
            "run": "r",
            "problem": f"Find the value of $x$ if $2x = {2 * problem}$.",
            "gold": str(problem),
            "response": "".join(draw.choices(lines, k=steps)) + f"So $x = \\boxed{{{answer}}}$.",
        }


@main.command()
@click.option("--rollouts", default=1_000_000)
@click.option("--scratch", type=click.Path(exists=True), help="Default: the temporary folder.")
def scale(rollouts: int, scratch: str | None) -> None:
    """A tenth of the rollouts and then all, each while someone labels."""
    for count in (rollouts // 10, rollouts):
        with tempfile.TemporaryDirectory(dir=scratch) as folder, Audit(f"{folder}/a.db") as audit:
            path = write_rows(Path(folder, "rows.jsonl"), made_up_rows(count, steps=54))
            audit.add([{"id": "first", "problem": "1 + 1?", "response": "2", "correct": True}])
            print(f"{count:,} rollouts, {path.stat().st_size / 1e9:.2f} GB")
            used = measure(IMPORT, path, audit.path, audit)
            print(
                f"  {used.seconds:.0f} s, {1e6 * used.seconds / count:.0f} µs each"
                f" ({1e6 * used.cpu_seconds / count:.0f} of CPU), {used.megabytes:.0f} MB of"
                f" memory, an audit of {audit.path.stat().st_size / 1e9:.2f} GB"
            )


@main.command()
@click.option("--rollouts", default=60_000)
def add(rollouts: int) -> None:
    """Rows that say whether they are correct, with three votes each."""
    votes = [{"judge": "j", "verdict": verdict} for verdict in ("sound", "sound", "flawed")]
    more = {"gold": None, "correct": True, "votes": votes}
    rows = [row | more for row in made_up_rows(rollouts, steps=1)]
    with tempfile.TemporaryDirectory() as folder, Audit(f"{folder}/a.db") as audit:
        start = time.process_time()
        audit.add(rows)
        print(f"{rollouts:,} rows: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main()
