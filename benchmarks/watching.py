"""What a step costs `watch`, early and late in a run. All data is simulated.

    python -m benchmarks.watching steps [--steps 1000] [--problems 125]
    python -m benchmarks.watching latency [--steps 125] [--problems 1000] [--db FILE]

`steps` times importing and judging, in CPU seconds, with a function that answers at once.
`latency` runs `watch` and the dashboard in a real terminal, with the reward as the judge. With
--db, the file is made once and used again.
"""

import argparse
import asyncio
import os
import re
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

from auditor import Audit
from auditor.boards import board
from auditor.keywords import ignore
from auditor.watching.judging import Judging
from auditor.watching.options import shared_out
from auditor.watching.steps import Steps
from benchmarks.tables import print_row, start_table
from cot_audit_judge.case import Case
from cot_audit_store import rollouts
from tests.helpers import made_up, trainers
from tests.helpers.processes import COT_AUDIT
from tests.helpers.terminal import Terminal

GROUP = 8
STEPS_OF_COT = 12
LABELS = 200
TIMED = 5  # steps, of which the median is shown
REWARD = "judge_reward"
LEAD = board.Viewpoint(REWARD, trust_labels=False, annotator=None)


def _write_step(folder: Path, step: int, problems: int) -> Path:
    return trainers.verl(folder, step, trainers.draws(step, problems, GROUP, STEPS_OF_COT))


def _importer(audit: Audit, folder: Path) -> Steps:
    options = shared_out(audit._db, {"fields": {"score": REWARD}, "say": ignore, "once": True})
    return Steps(audit._db, folder, options, ignore, Event())


def _add_step(steps: Steps, folder: Path, step: int, problems: int) -> float:
    """Returns the CPU seconds of looking at the folder and importing the step."""
    os.utime(_write_step(folder, step, problems), (0, 0))  # so that it counts as complete
    started = time.process_time()
    steps.import_new()
    return time.process_time() - started


def is_sound(case: Case) -> bool:
    return made_up.FLAW not in case.response


def time_steps(scratch: Path, last: int, problems: int) -> None:
    marks = [mark for mark in (10, 100, 300) if mark < last] + [last]
    title = f"CPU seconds for a step of {problems * GROUP:,} rollouts"
    start_table(title, "step", "rollouts in the file", "importing", "judging", "MB")
    with Audit(scratch / "audit.db") as audit:
        steps = _importer(audit, scratch / "grpo")
        options = shared_out(audit._db, {"function": is_sound}).judging
        assert options
        judging = Judging(audit._db, options, REWARD, ignore)
        costs = []
        for step in range(1, last + 1):
            importing = _add_step(steps, scratch / "grpo", step, problems)
            if not any(0 <= mark - step < TIMED for mark in marks):
                continue  # judging every step would take most of the benchmark's time
            started = time.process_time()
            asyncio.run(judging.catch_up(steps.arrivals[-1:]))
            costs.append((importing, time.process_time() - started))
            if step in marks:
                medians = [f"{median(column):.2f}" for column in zip(*costs[-TIMED:], strict=True)]
                megabytes = audit.path.stat().st_size / 1e6
                print_row([step, f"{step * problems * GROUP:,}", *medians, f"{megabytes:,.0f}"])


def _prepare(audit: Audit, folder: Path, last: int, problems: int) -> int:
    """Returns the last step that the file has."""
    steps = _importer(audit, folder)
    stored = len(rollouts.curves(audit._db, audit._db.setting("published")))
    for step in range(stored + 1, last + 1):
        _add_step(steps, folder, step, problems)
    if not audit.annotators():
        cases = audit.next_cases(LABELS, "simulated", "random")
        with audit.together():
            for case in cases:
                audit.label(case.id, made_up.verdict_on(case.response), "simulated")
    return max(stored, last)


def _wait_for_the_fit(audit: Audit, terminal: Terminal) -> None:
    while board.current(audit._db, LEAD) is None:
        terminal.rest(0.1)


def _time_a_step(
    audit: Audit, terminal: Terminal, folder: Path, step: int, problems: int
) -> list[float]:
    _write_step(folder, step, problems)
    written = terminal.press(b"")
    terminal.wait_for(re.compile(f"step {step:,}".encode()))
    shown = terminal.end_of_frame() - written
    terminal.press(b"")
    # The header ends with the labels again once the figures are no longer out of date.
    terminal.wait_for(re.compile(rb"labels(?:\x1b\[[\d;]*m)* (?!\xc2\xb7)"))
    _wait_for_the_fit(audit, terminal)
    return [shown, time.perf_counter() - written]


def time_latency(scratch: Path, db: Path, last: int, problems: int) -> None:
    folder = scratch / "run"
    watch = [*COT_AUDIT, "watch", str(folder), "--db", str(db), "--run", "run"]
    dashboard = ["-m", "auditor", "dashboard", "--db", str(db), "--annotator", "lead"]
    with Audit(db) as audit:
        last = _prepare(audit, folder, last, problems)
    title = f"Seconds from a step of {problems * GROUP:,} rollouts to the dashboard"
    start_table(title, "step", "until it shows the step", "until all its figures include it")
    with (
        Audit(db) as audit,
        subprocess.Popen(
            [*watch, "--field", f"score={REWARD}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as watcher,
        Terminal(dashboard, (120, 40)) as terminal,
    ):
        try:
            for step in range(last + 1, last + 1 + TIMED):
                _wait_for_the_fit(audit, terminal)
                terminal.rest(3)
                seconds = _time_a_step(audit, terminal, folder, step, problems)
                print_row([step, *(f"{value:.1f}" for value in seconds)])
        finally:
            watcher.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["steps", "latency"])
    parser.add_argument("--steps", type=int)
    parser.add_argument("--problems", type=int)
    parser.add_argument("--db", type=Path)
    given = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if given.what == "steps":
            time_steps(scratch, given.steps or 1000, given.problems or 125)
        else:
            db = given.db or scratch / "audit.db"
            time_latency(scratch, db, given.steps or 125, given.problems or 1000)


if __name__ == "__main__":
    main()
