"""What an audit costs to read in the screen: pages, key presses and new characters.

python -m benchmarks.reading DATA/replay/aime-labels.jsonl.gz [--orders 4]

The reader is simulated. They see every step that is not dim, and read a problem's text whenever it
changes. The rows and votes are those of benchmarks/replay, which gives the error at each budget.
It also runs with version 0.1.0 installed.
"""

import argparse
import asyncio
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from auditor import Audit
from auditor.cli import main
from auditor.tui.app import ReviewApp
from benchmarks.replay.sets import Replay
from benchmarks.tables import print_row, start_table

SIZE = 80, 24
BUDGETS = 100, 200
COSTS = "pages", "key presses", "new characters", "changes of problem"


async def _read_case(pilot: Any, dim: set[int] | None) -> Counter[str]:
    """Moves the window as `.` does, or as space does in 0.1.0, which dims nothing."""
    cot = pilot.app.review.cot
    spans, pages = cot._document.spans, 1
    if dim is None:
        while not cot._viewport.at_end:
            cot._viewport.page(1)
            pages += 1
    else:
        cot.note_seen()
        while not cot._viewport.at_end and cot.skip(dim):
            await pilot.pause()  # the window grows if the problem gives way
            cot.note_seen()
            pages += 1
    new = sum(end - start for step, (start, end) in enumerate(spans, 1) if step not in (dim or ()))
    # The first page takes no key, and the verdict takes one.
    return Counter({"pages": pages, "key presses": pages, "new characters": new})


async def _review(session: Any, replay: Replay, costs: list[Counter[str]]) -> None:
    app, problem = ReviewApp(session), None
    is_earlier = not hasattr(session, "upcoming")
    async with app.run_test(size=SIZE) as pilot:
        for _ in range(max(BUDGETS)):
            await pilot.pause()
            # As it would have finished while a person read.
            if planned := session._planned if is_earlier else session.upcoming.planned:
                await asyncio.wrap_future(planned)
            dim = None if is_earlier else session.read_before().steps
            costs.append(await _read_case(pilot, dim))
            if problem != (problem := session.case.problem):
                costs[-1].update({"changes of problem": 1, "new characters": len(problem)})
            app.review.action_verdict("sound" if replay.sound[session.case.id] else "flawed")


def measure(path: Path, order: int) -> list[Counter[str]]:
    """The costs of each case in turn."""
    replay, costs = Replay.of(path, order), list[Counter[str]]()

    def run(session: Any) -> None:
        asyncio.run(_review(session, replay, costs))
        session.close()

    with TemporaryDirectory() as folder:
        with Audit(Path(folder) / "audit.db") as audit:
            audit.add(replay.rows)
        with patch("auditor.tui.app.run_review", run), patch("auditor.cli.review.need_terminal"):
            main(["review", "--db", str(audit.path)], standalone_mode=False)
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--orders", type=int, default=4, help="audits to take the mean of")
    parser.add_argument("--first", type=int, default=0, help="the first order: tune from 100 on")
    arguments = parser.parse_args()
    audits = [measure(arguments.file, arguments.first + n) for n in range(arguments.orders)]
    start_table("Reading", "labels", *COSTS)
    for budget in BUDGETS:
        total = sum((case for audit in audits for case in audit[:budget]), Counter[str]())
        print_row([budget, *(f"{total[cost] / len(audits):,.0f}" for cost in COSTS)])
