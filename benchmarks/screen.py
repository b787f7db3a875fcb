"""The review screen through a real terminal: a verdict to the next case, and paging.

python -m benchmarks.screen latency DATA/long-thinking.jsonl
"""

import argparse
import json
import re
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from textual.app import App, ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Markdown

from auditor import Audit
from benchmarks.tables import print_row, start_table
from tests.helpers.terminal import Terminal

CHARACTERS, CASES, MARKDOWN_CASES = 130_000, 100, 3
PAUSE = 0.5  # between keys: far quicker than anyone reads, so the planner is often at work
MARK = re.compile(rb"Case(\d+)x")


def _texts(path: Path) -> list[str]:
    responses = cycle(json.loads(line)["response"] for line in path.read_bytes().splitlines())
    texts = []
    for number in range(CASES + 10):
        text = f"Case{number}x "
        while len(text) < CHARACTERS:
            text += next(responses) + "\n\n"
        texts.append(text[:CHARACTERS])
    return texts


class MarkdownApp(App[None]):
    """What one would write first. It has no database, and leaves the maths as it is."""

    def __init__(self, texts: list[str]) -> None:
        super().__init__()
        self.texts = iter(texts)

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Markdown(next(self.texts)))

    async def on_key(self) -> None:
        await self.query_one(Markdown).update(next(self.texts))


def _next_case_times(terminal: Terminal, count: int, pause: float) -> list[float]:
    shown, times = terminal.wait_for(MARK)[1], []
    for key in islice(cycle([b"y", b"n"]), count):  # the same key so soon would count as held
        terminal.rest(pause)
        start = terminal.press(key)
        shown = terminal.wait_for(re.compile(rb"Case(?!%bx)(\d+)x" % shown))[1]
        times.append(terminal.end_of_frame() - start)
    return times


def _page_times(terminal: Terminal) -> list[float]:
    times = []
    for _ in range(20):
        terminal.rest(PAUSE)
        start = terminal.press(b" ")
        terminal.wait_for(re.compile(rb"(?s).{2000}"))
        times.append(terminal.end_of_frame() - start)
    return times


def _milliseconds(times: list[float]) -> list[str]:
    return [f"{1000 * value:.1f}" for value in np.quantile(times, [0.5, 0.95])]


def measure_latency(path: Path) -> None:
    start_table(
        f"From the key to the painted frame, {CHARACTERS:,} characters",
        "size",
        "what",
        "median ms",
        "p95 ms",
    )
    for size in [(80, 24), (200, 50)]:
        with TemporaryDirectory() as folder:
            db, name = Path(folder) / "audit.db", "x".join(map(str, size))
            votes = [{"judge": "j", "verdict": "sound", "text": "Fine. " * 5000}] * 3
            with Audit(db) as audit:
                audit.add(
                    {
                        "problem": f"Problem {n % 30}: " + "Find it. " * (n % 30),
                        "response": text,
                        "reference": "A worked solution. " * 100,
                        "correct": True,
                        "votes": votes,
                    }
                    for n, text in enumerate(_texts(path))
                )
            with Terminal(["-m", "auditor", "review", "--db", str(db)], size) as terminal:
                print_row(
                    [name, "next case", *_milliseconds(_next_case_times(terminal, CASES, PAUSE))]
                )
                print_row([name, "page down", *_milliseconds(_page_times(terminal))])
        with Terminal(["-m", "benchmarks.screen", "markdown", str(path)], size) as terminal:
            print_row(
                [
                    name,
                    "Markdown widget",
                    *_milliseconds(_next_case_times(terminal, MARKDOWN_CASES, 1)),
                ]
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["latency", "markdown"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    if arguments.part == "markdown":
        sys.exit(MarkdownApp(_texts(arguments.file)).run())
    measure_latency(arguments.file)
