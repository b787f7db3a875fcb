"""What an audit costs to read in the screen: pages, key presses and new characters.

python -m benchmarks.reading DATA/replay/aime-labels.jsonl.gz [--labels 200]

The reader is simulated. They see every step that is not dim, skip with `.` where that saves a page,
and read a problem's text whenever it changes. The votes are simulated too. It also runs on the
release before, from a checkout of that: `python PATH/TO/reading.py FILE`.
"""

import argparse
import asyncio
import gzip
import json
import random
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from auditor import Audit
from auditor.cli import main
from auditor.tui.app import ReviewApp

SIZE = 80, 24
ACCEPTS = {"sound": 0.9, "flawed": 0.3}


def _read_case(cot: Any, dim: Collection[int], costs: Counter[str]) -> None:
    """Moves the window as the keys do, without painting each page."""
    viewport, spans = cot._viewport, cot._document.spans
    new = [step for step in range(1, len(spans) + 1) if step not in dim]
    costs["new characters"] += sum(spans[step - 1][1] - spans[step - 1][0] for step in new)
    costs["pages"] += 1
    while not viewport.at_end:
        last = viewport.rows[-1].place.step
        following = next((step for step in new if step >= last), None)
        if following is None:
            break
        skips = sum(step in dim and step + 1 not in dim for step in range(viewport.step, following))
        if following > last + 1 and skips == 1:
            viewport.put_on_top(following)
        else:
            viewport.page(1)
        costs.update(["pages", "key presses"])


async def _review(session: Any, truth: dict[str, str], labels: int, costs: Counter[str]) -> None:
    app = ReviewApp(session)
    async with app.run_test(size=SIZE) as pilot:
        screen, problem = app.review, None
        for _ in range(labels):
            await pilot.pause()
            if session._planned:  # as it would have finished while a person read
                await asyncio.wrap_future(session._planned)
            case = session.case
            if case.problem != problem:
                costs.update({"problems": 1, "new characters": len(problem := case.problem)})
            dim = session.read_before().steps if hasattr(session, "read_before") else ()
            _read_case(screen.cot, dim, costs)
            costs["key presses"] += 1
            screen.action_verdict(truth[case.id])


def measure(path: Path, labels: int, seed: int) -> Counter[str]:
    rng, costs = random.Random(seed), Counter[str]()
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    truth = {row["id"]: row.pop("labels")[0]["verdict"] for row in rows if row.get("labels")}
    votes: dict[tuple[str, str], list[str]] = {}
    for row in (row for row in rows if row["id"] in truth):
        cast = ["sound" if rng.random() < ACCEPTS[truth[row["id"]]] else "flawed" for _ in range(3)]
        cast = votes.setdefault((row["problem"], str(row.get("steps") or row["response"])), cast)
        row["votes"] = [{"judge": "simulated", "verdict": verdict} for verdict in cast]

    def run(session: Any) -> None:
        asyncio.run(_review(session, truth, labels, costs))
        session.close()

    with TemporaryDirectory() as folder:
        with Audit(Path(folder) / "audit.db") as audit:
            audit.add(rows)
        with patch("auditor.tui.app.run_review", run), patch("auditor.cli.review._need_terminal"):
            main(["review", "--db", str(audit.path)], standalone_mode=False)
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(dict(sorted(measure(arguments.file, arguments.labels, arguments.seed).items())))
