"""An audit whose truth is known, with a scripted reader. It uses documented calls alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np

from auditor import Audit
from benchmarks.replay.sets import Row, pass_at_k

BATCH = 20
Curve = tuple[str, str | None, int | None]
Scored = list[float | None]  # the estimate, the two ends of its interval, and the truth
Reader = Callable[[Row], bool]  # whether a person calls this row sound


def is_sound(row: Row) -> bool:
    return bool(row["truth"])


def is_accepted(row: Row) -> bool | None:
    """By the majority of the first judge's verdicts. None where it gave none."""
    votes = row.get("votes") or []
    verdicts = [vote.get("verdict") for vote in votes if vote["judge"] == votes[0]["judge"]]
    if not any(verdicts):
        return None
    return verdicts.count("sound") > verdicts.count("flawed")


def curve_of(row: Row, prefix: str = "") -> Curve:
    return row[f"{prefix}run"], row.get("benchmark"), row.get(f"{prefix}checkpoint")


def scored(figure: Any, truth: float) -> Scored:
    return [figure["estimate"], figure["low"], figure["high"], truth]


class Known:
    """Rows come with a `truth`, which is kept here and never imported."""

    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.rows: dict[str, Row] = {}
        self.batch_seconds: list[float] = []
        self._groups = defaultdict[Curve, dict[str, list[bool]]](lambda: defaultdict(list))

    def add(self, rows: list[Row]) -> None:
        hidden = [{key: row[key] for key in row if key != "truth"} for row in rows]
        self.audit.add(hidden, source=f"rows from {len(self.rows)}")
        for row in rows:
            self.rows[row["id"]] = row
            self._groups[curve_of(row)][row["problem"]].append(is_sound(row))

    def label(self, count: int, reader: Reader = is_sound, queue: str = "auto") -> None:
        for done in range(0, count, BATCH):
            start = process_time()
            cases = self.audit.next_cases(min(BATCH, count - done), "reader", queue)
            self.batch_seconds.append(process_time() - start)
            with self.audit.together():
                for case in cases:
                    verdict = "sound" if reader(self.rows[case.id]) else "flawed"
                    self.audit.label(case.id, verdict, "reader")

    def report(self, **options: Any) -> Any:
        return self.audit.report(cases=0, **options)

    def _by_problem(self, curve: Curve, k: int) -> dict[str, float]:
        return {problem: pass_at_k(sound, k) for problem, sound in self._groups[curve].items()}

    def point(self, point: Row) -> Scored:
        """Scores a row of the report's `curves`."""
        truths = self._by_problem(curve_of(point), point["k"])
        return scored(point["cot_pass_at_k"]["audited"], float(np.mean(list(truths.values()))))

    def difference(self, row: Row) -> Scored:
        """Scores a row of the report's `differences`, by its interval for these problems."""
        own = self._by_problem(curve_of(row), row["k"])
        baseline = self._by_problem(curve_of(row, "baseline_"), row["k"])
        gaps = [own[problem] - baseline[problem] for problem in own if problem in baseline]
        return scored(row["cot_pass_at_k"]["audited"]["labels"], float(np.mean(gaps)))


@contextmanager
def new_audit() -> Iterator[Known]:
    with TemporaryDirectory() as folder, Audit(Path(folder) / "audit.db") as audit:
        yield Known(audit)
