"""What is in the file, how wide its intervals are, and the next useful command."""

import shlex
from typing import Any

from auditor.planning.forecast import labels_needed
from auditor.report.analysis import Analysis
from auditor.report.counts import counts
from auditor.report.curves import curve_rows
from auditor.report.rates import RATES, slice_rates
from store import corrections
from store.database import Database
from store.errors import AuditError

NARROW_ENOUGH = 0.03


def _precision(analysis: Analysis, wanted: float | None) -> dict[str, Any] | None:
    figures = [row["cot_pass_at_k"]["audited"] for row in curve_rows(analysis, ("audited",))]
    if analysis.truth is None or not figures:
        return None
    widths = [figure["high"] - figure["low"] for figure in figures]
    mean, cells = sum(widths) / len(widths), analysis.cells
    wanted, ranged = wanted or mean / 2, bool(analysis.truth.unreached.any())
    labelled, unread = int(cells.count[cells.sampled].sum()), int(cells.count[~cells.read].sum())
    rates = (
        {} if analysis.column is None else slice_rates(analysis, cells.count > 0, ("majority",))[0]
    )
    return {
        "mean_width": mean,
        "widest": max(widths),
        **{name: rates.get(name) for name in RATES},
        "ranges_only": ranged,
        "unread": unread,
        "wanted_width": wanted,
        "labels_needed": None if ranged else labels_needed(mean, wanted, labelled, unread),
    }


def _next_command(analysis: Analysis, status: dict[str, Any], wanted: float | None) -> str:
    found, precision, judge = status["counts"], status["precision"], analysis.judge
    unfinished = found["not_judged"] or found["votes"]["not_yet_cast"]
    if not found["rollouts"]:
        return "cot-audit import FILE"
    if unfinished and (judge is None or (judge.model and not found["labels"]["labels"])):
        return "cot-audit judge" + (f" --name {shlex.quote(judge.name)}" if judge else "")
    if found["labels"]["conflicts"]:
        return "cot-audit review --queue conflicts"
    if precision is None:
        return "cot-audit review" if found["correct"] else "cot-audit report"
    wide = precision["ranges_only"] or precision["mean_width"] > (wanted or NARROW_ENOUGH)
    return "cot-audit review" if wide and precision["unread"] else "cot-audit report"


def build_status(db: Database, analysis: Analysis, width: float | None) -> dict[str, Any]:
    if width is not None and not 0 < width <= 1:
        raise AuditError(f"A width is a share between 0 and 1, such as 0.02, not {width}.")
    status: dict[str, Any] = {
        "curves": [str(curve) for curve in analysis.snapshot.curves],
        "judge": analysis.judge.name if analysis.judge else None,
        "judges": [judge.title for judge in analysis.snapshot.judges],
        "answer_reports": len(corrections.listed(db)),
        "counts": counts(db, analysis),
        "precision": _precision(analysis, width),
    }
    return status | {"next": _next_command(analysis, status, width)}
