"""The list of cases through a real terminal: opening it, and moving from one long CoT to the next.

python -m benchmarks.case_list latency DATA/long-thinking.jsonl
"""

import argparse
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from textual.screen import Screen

from auditor import Audit
from auditor.tui.app import ReviewApp, run_review
from auditor.tui.requests import OpenCases
from benchmarks.screen import CHARACTERS, _texts
from benchmarks.tables import print_row, start_table
from tests.helpers.terminal import Terminal

LISTED = 50_000  # the long CoTs, and then short ones
MOVES = 80
PAUSE = 0.15  # between keys, as when a person skims


class Start(Screen[None]):
    """Stands in for the dashboard, whose fit would share the processor."""

    def render(self) -> str:
        return "Ready"

    def key_o(self) -> None:
        self.post_message(OpenCases("Cases", [f"r{n}" for n in range(LISTED)], None))


def _build(db: Path, data: Path) -> None:
    long_texts = _texts(data)
    votes = [{"judge": "j", "verdict": "sound", "text": "Fine. " * 5000}] * 3
    rows: list[dict[str, Any]] = [
        {"id": f"r{n}", "problem": f"Problem {n % 3000}", "response": f"{n}", "correct": True}
        for n in range(LISTED)
    ]
    for number, text in enumerate(long_texts):
        label = {"annotator": "a", "verdict": "flawed", "error_step": 200, "note": f"Note{number}x"}
        rows[number] |= {"response": text, "votes": votes, "labels": [label]}
    with Audit(db) as audit:
        audit.add(rows)


def _answer(terminal: Terminal, key: bytes, sign: bytes) -> tuple[float, float]:
    """Return the seconds to the end of the frame with `sign`, and the CPU seconds of this key."""
    statistics = Path(f"/proc/{terminal.process.pid}/schedstat")  # of the thread that paints
    before = int(statistics.read_text().split()[0])
    start = terminal.press(key)
    terminal.wait_for(re.compile(sign))
    seconds = terminal.end_of_frame() - start
    terminal.rest(PAUSE)
    return seconds, (int(statistics.read_text().split()[0]) - before) / 1e9


def measure(data: Path) -> None:
    title = f"A list of {LISTED:,} cases, with CoTs of {CHARACTERS:,} characters"
    start_table(title, "size", "what", "median ms", "p95 ms", "CPU median ms", "CPU p95 ms")
    with TemporaryDirectory() as folder:
        db = Path(folder) / "audit.db"
        _build(db, data)
        for size in [(80, 24), (200, 50)]:
            with Terminal(["-m", "benchmarks.case_list", "show", str(db)], size) as terminal:
                terminal.wait_for(re.compile(b"Ready"))
                time.sleep(0.5)
                opening = [_answer(terminal, b"o", b"Note0x")]
                terminal.rest(1)
                moves = [_answer(terminal, b"j", b"Note%dx" % n) for n in range(1, MOVES + 1)]
            for name, times in [("open, once", opening), ("next case", moves)]:
                figures = 1000 * np.quantile(times, [0.5, 0.95], axis=0).T.ravel()
                print_row(["x".join(map(str, size)), name, *(f"{ms:.1f}" for ms in figures)])


def show(db: Path) -> None:
    with Audit(db) as audit, patch.object(ReviewApp, "_new_dashboard", lambda app: Start()):
        run_review(audit._lead("lead"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["latency", "show"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    {"latency": measure, "show": show}[arguments.part](arguments.file)
