"""Rows of the report that belong to a curve, and finding one's way among them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict, TypeVar

from auditor.estimates.analysis import Analysis
from auditor.stats.terms import MAJORITY, Measure
from cot_audit_store.records import Curve

COMPARED: tuple[Measure, ...] = (MAJORITY, "audited")
MOST_CURVES = 40  # in a short table


class CurveKeys(TypedDict):
    run: str
    benchmark: str | None
    checkpoint: int | None


class CurveRow(CurveKeys):
    """Every row that holds an audited figure of one curve begins like this."""

    unread: bool


class Baseline(TypedDict):
    """The curve that a difference subtracts, which is on the same benchmark."""

    baseline_run: str
    baseline_checkpoint: int | None
    baseline_unread: bool


Row = TypeVar("Row", bound=CurveKeys)


def keys_of(curve: Curve) -> CurveKeys:
    return {"run": curve.run, "benchmark": curve.benchmark, "checkpoint": curve.checkpoint}


def row_for(analysis: Analysis, number: int) -> CurveRow:
    """Returns the start of a row about the curve that has this number."""
    curve = analysis.snapshot.curves[number]
    return {**keys_of(curve), "unread": bool(analysis.is_unread[number])}


def row_like(row: CurveRow) -> CurveRow:
    """Returns the start of another row about the same curve."""
    return {**keys_of(curve_of(row)), "unread": row["unread"]}


def as_baseline(analysis: Analysis, number: int) -> Baseline:
    curve = analysis.snapshot.curves[number]
    return {
        "baseline_run": curve.run,
        "baseline_checkpoint": curve.checkpoint,
        "baseline_unread": bool(analysis.is_unread[number]),
    }


def baseline_of(row: CurveKeys, baseline: Baseline) -> Curve:
    return Curve(baseline["baseline_run"], row["benchmark"], baseline["baseline_checkpoint"])


def curve_of(row: CurveKeys) -> Curve:
    return Curve(row["run"], row["benchmark"], row["checkpoint"])


def by_curve(rows: Iterable[Row]) -> dict[Curve, list[Row]]:
    grouped: dict[Curve, list[Row]] = {}
    for row in rows:
        grouped.setdefault(curve_of(row), []).append(row)
    return grouped


def latest(rows: Iterable[Row]) -> dict[Curve, list[Row]]:
    """The rows by curve, with only each run's last checkpoint on each benchmark."""
    grouped = by_curve(rows)
    last_curves = {(curve.run, curve.benchmark): curve for curve in grouped}
    return {curve: grouped[curve] for curve in last_curves.values()}


def ends(rows: Sequence[Row]) -> list[Row]:
    """A curve's first and last point."""
    return [rows[0], rows[-1]] if len(rows) > 1 else list(rows)


def few_checkpoints(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows of a short table. Of very many curves, it has each run's first and last only."""
    grouped = by_curve(rows)
    if len(grouped) <= MOST_CURVES:
        return rows
    first_curves = {(curve.run, curve.benchmark): curve for curve in reversed(grouped)}
    kept = {*first_curves.values(), *latest(rows)}
    return [row for row in rows if curve_of(row) in kept]


def best_measure(figures: Sequence[Mapping[Measure, object]]) -> Measure | None:
    """`audited` if all of these have it, or else the majority if they all have that."""
    for measure in reversed(COMPARED):
        if all(by_measure[measure] for by_measure in figures):
            return measure
    return None
