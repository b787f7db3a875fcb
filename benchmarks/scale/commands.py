"""The commands, each as a whole process."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from tests.helpers import made_up
from tests.helpers.processes import COT_AUDIT, Usage, measured

Timings = Iterator[tuple[str, Usage]]


def _run(folder: Path, line: str, more: str = "", remark: str = "") -> tuple[str, Usage]:
    usage = measured(*COT_AUDIT, *shlex.split(f"{line} {more}"), folder=folder)
    return f"`{line}`{remark}", usage


def importing(folder: Path) -> Timings:
    yield _run(folder, "--help")
    yield _run(folder, "import", "rollouts.jsonl")
    yield _run(folder, "import", "rollouts.jsonl", " of the same file")
    (folder / "rollouts.jsonl").unlink()
    made_up.write_rows(folder / "more.jsonl", (r | {"run": "more"} for r in made_up.rows(100, 1)))
    yield _run(folder, "import", "more.jsonl", " of 100 more")


def the_rest(folder: Path, url: str) -> Timings:
    yield _run(folder, "pack", "pack.db --annotator away")
    yield _run(folder, "merge", "pack.db")
    yield _run(folder, "report")
    yield _run(folder, "report --json")
    yield _run(folder, "report --out", "paper")
    for name in ("a.jsonl", "a.csv", "a.parquet", "a.csv --only reviewed"):
        yield _run(folder, f"export {name}")
        (folder / name.split()[0]).unlink()

    server = f"--server {url} --name instant"
    yield _run(folder, "judge --dry-run", server)
    yield _run(folder, "judge --limit 100", server)
    yield _run(folder, "judge --limit 100 --write-batch", "batch --name instant")
    yield _run(folder, "judge --read-batch", str(made_up.answer_batch(folder / "batch")))
    yield _run(folder, "judge --precision 0.02", server)
    yield _run(folder, "status", remark=", right after that")
    yield _run(folder, "probe --limit 20", server)
    yield _run(folder, "compare")
    made_up.write_rows(folder / "problems.jsonl", map(made_up.problem, range(10)))
    yield _run(folder, "sample -n 10", f"problems.jsonl --server {url} --run drawn")
    yield _run(folder, "status", remark=" with old intervals")
    yield _run(folder, "status --refresh")
    yield _run(folder, "remove --judge", "instant --yes")
    yield _run(folder, "remove --run", "drawn --yes", " of 100 rollouts")
    yield _run(folder, "remove --run", "base --save b.jsonl --yes", " of a quarter, with `--save`")
