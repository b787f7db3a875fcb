"""The screens through a pseudo-terminal, from the key to the end of the frame that answers it."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from tests.helpers.processes import Usage
from tests.helpers.terminal import Terminal

SIZE, ESCAPE = (120, 40), b"\x1b"
CASE = re.compile(rb"step 1 of")


def _answer(terminal: Terminal, keys: bytes, sign: bytes, pause: float = 0.3) -> Usage:
    terminal.rest(pause)
    start = terminal.press(keys)
    terminal.wait_for(re.compile(sign))
    return Usage(terminal.end_of_frame() - start, terminal.peak_megabytes())


def _first_case(terminal: Terminal, sign: re.Pattern[bytes] = CASE) -> Usage:
    start = time.perf_counter()
    terminal.wait_for(sign)
    return Usage(time.perf_counter() - start, terminal.peak_megabytes())


def review(folder: Path) -> Iterator[tuple[str, Usage]]:
    db = str(folder / "audit.db")
    with Terminal(["-m", "auditor", "demo", "--db", str(folder / "demo.db")], SIZE) as terminal:
        yield "`demo`, to the first case", _first_case(terminal, re.compile(rb"Catch the judge"))
    for queue in ("disagreements", "random"):
        with Terminal(["-m", "auditor", "review", "--db", db, "--queue", queue], SIZE) as terminal:
            yield f"`review --queue {queue}`, to the first case", _first_case(terminal)
    with Terminal(["-m", "auditor", "review", "--db", db], SIZE) as terminal:
        yield "`review`, to the first case", _first_case(terminal)
        verdicts = [_answer(terminal, key, CASE.pattern) for key in [b"s", b"y"] * 15]
        times, memory = [usage.seconds for usage in verdicts], verdicts[-1].megabytes
        yield "a verdict: the median of 30", Usage(median(times), memory)
        yield "a verdict: the slowest", Usage(max(times), memory)
        yield "undo", _answer(terminal, b"u", CASE.pattern)
        _answer(terminal, b"s", CASE.pattern)  # the votes stay hidden until a verdict
        for name, keys, sign in [
            ("the votes", b"v", rb"simulated"),
            ("the help", b"?", rb"[Uu]ndo"),
            ("the dashboard, to its figures", b"d", rb"K=1"),
            ("the browser", b"b", rb"row 1"),
        ]:
            yield name, _answer(terminal, keys, sign)
            terminal.press(ESCAPE)
        _answer(terminal, b"b", rb"row 1")
        _answer(terminal, b"/no such text", rb"such")
        yield "a search of every CoT, to its end", _answer(terminal, b"\r", rb" 0 found")
