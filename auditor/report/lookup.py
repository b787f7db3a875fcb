"""Finding things in a report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from auditor.report.types import CurveKeys, Difference, RateRow, Report
from auditor.report.wording import Words, words_for
from auditor.stats.terms import MAJORITY, PANEL, Measure, RateRule
from cot_audit_store.records import Curve

Row = TypeVar("Row", bound=CurveKeys)
COMPARED: tuple[Measure, ...] = (MAJORITY, "audited")


def keys_of(curve: Curve) -> CurveKeys:
    return {"run": curve.run, "benchmark": curve.benchmark, "checkpoint": curve.checkpoint}


def curve_of(row: CurveKeys) -> Curve:
    return Curve(row["run"], row["benchmark"], row["checkpoint"])


def by_curve(rows: Iterable[Row]) -> dict[Curve, list[Row]]:
    found: dict[Curve, list[Row]] = {}
    for row in rows:
        found.setdefault(curve_of(row), []).append(row)
    return found


def words_of(report: Report) -> Words:
    return words_for(report["counts"]["tasks"])


def task_of(report: Report, row: CurveKeys) -> str:
    return by_curve(report["summaries"])[curve_of(row)][0]["task"]


def has_answers(report: Report, row: CurveKeys) -> bool:
    """A curve of proofs has none, and so no Pass@K worth showing."""
    return words_for([task_of(report, row)]).has_answers


def decider(report: Report) -> str:
    """Whose verdict the report sets beside the labels."""
    return MAJORITY if report["provenance"]["panel_of"] is None else PANEL


def lost_votes(report: Report) -> int:
    """The missing ones, but for those that were left out on purpose."""
    votes = report["counts"]["votes"]
    return votes["missing"] - votes["not_yet_cast"] * report["provenance"]["stopped_early"]


def has_one_vote(report: Report) -> bool:
    """All the rules are then the same."""
    votes = report["provenance"]["votes"]
    return bool(votes and votes["most"] == 1)


def latest(rows: Iterable[Row]) -> dict[Curve, list[Row]]:
    """By curve, with only each run's last checkpoint on a benchmark."""
    return dict({curve[:2]: (curve, own) for curve, own in by_curve(rows).items()}.values())


def ends(rows: Sequence[Row]) -> list[Row]:
    """A curve's first and last point."""
    return [*rows[:1], *rows[1:][-1:]]


def pooled(rows: Sequence[RateRow], rule: RateRule = MAJORITY) -> RateRow:
    return next(row for row in rows if row["run"] is None and row["rule"] == rule)


def best_measure(figures: Sequence[Mapping[Measure, object]]) -> Measure | None:
    """`audited` if all of these have it, or else the majority if they have that."""
    return next((name for name in COMPARED[::-1] if all(one[name] for one in figures)), None)


def short_name(report: Report, curve: Curve, *, benchmark: bool = True) -> str:
    """Without the checkpoint or the benchmark where the report has no other to tell it from."""
    curves = [curve_of(row) for row in report["summaries"]]
    steps = {other.checkpoint for other in curves if other.run == curve.run}
    several = benchmark and len({other.benchmark for other in curves}) > 1
    step = curve.checkpoint if len(steps) > 1 else None
    return str(Curve(curve.run, curve.benchmark if several else None, step))


def baseline_name(report: Report, row: Difference) -> str:
    return short_name(report, Curve(row["baseline_run"], None, row["baseline_checkpoint"]))
