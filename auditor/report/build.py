"""The report, from its sections. Every form of it is drawn from this one object."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike

from auditor.estimates.analysis import Analysis
from auditor.estimates.consensus import blind, consensus_of
from auditor.report import curves, labels, referee, votes
from auditor.report.cases import case_studies
from auditor.report.findings import findings, warnings
from auditor.report.lookup import COMPARED, curve_of, keys_of
from auditor.report.methods import methods, provenance
from auditor.report.notes import notes
from auditor.report.rates import error_rates, rate_rows
from auditor.report.slices import slices
from auditor.report.status import forecast, next_command
from auditor.report.theorem import theorem
from auditor.report.totals import rollout_totals
from auditor.report.types import Blind, Counts, Dashboard, Point, RateRow, Report, Widths
from auditor.stats.rules import UNDECIDED, decide, disputed
from auditor.stats.terms import MAJORITY, RULES
from cot_audit_store import rollouts
from cot_audit_store.database import Database


@dataclass(frozen=True)
class ReportOptions:
    baseline: str | None = None  # the run that others are compared with
    easy_by: str | None = None  # the run whose correct answers make a problem easy
    cases: int = 3  # case studies of each kind
    out: str | PathLike[str] | None = None
    names: bool = False


def _counts(db: Database, analysis: Analysis) -> Counts:
    tally, count = analysis.votes, analysis.cells.count
    shown = analysis.population.patterns[:, : len(analysis.snapshot.judges)]
    totals = rollout_totals(db, None if analysis.column is None else analysis.judge)
    # The totals cannot see a vote that is owed where another rollout has one to spare.
    totals["votes"]["not_yet_cast"] += int(count @ tally[:, 2]) - totals["votes"]["missing"]
    totals["votes"]["missing"] = int(count @ tally[:, 2])
    return {
        **totals,
        "disputed": int(count @ disputed(shown)[analysis.cells.pattern]),
        "undecided": {
            rule: int(count @ (tally.any(axis=1) & (decide(rule, tally) == UNDECIDED)))
            for rule in RULES
        },
        "labels": labels.label_counts(db, analysis),
    }


def _blind(analysis: Analysis, points: list[Point], rates: list[RateRow]) -> Blind:
    """The audited curves and the rates without the labels given after seeing the votes."""
    logs = {number: blind(log) for number, log in analysis.logs.items()}
    changed = sum(
        consensus_of(logs[number]) != consensus_of(analysis.logs[number])
        for number in analysis.snapshot.positions(logs)
    )
    if changed:
        analysis = replace(analysis, logs={number: log for number, log in logs.items() if log})
        points, rates = list(curves.points(analysis, ("audited",))), list(rate_rows(analysis))
    return {
        "changed": changed,
        "curves": [
            {**keys_of(curve_of(row)), "k": row["k"], "audited": row["cot_pass_at_k"]["audited"]}
            for row in points
        ],
        "rates": [
            {"run": row["run"], "rule": row["rule"], "fpr": row["fpr"], "fnr": row["fnr"]}
            for row in rates
        ],
    }


def widths(analysis: Analysis) -> Widths | None:
    """Of the audited intervals. None without labels, or without a whole curve."""
    figures = [row["cot_pass_at_k"]["audited"] for row in curves.points(analysis, ("audited",))]
    found, cells = [one["high"] - one["low"] for one in figures if one], analysis.cells
    if analysis.truth is None or not found:
        return None
    truth = None if analysis.column is None else analysis.pooled_truth
    return {
        "mean_width": sum(found) / len(found),
        "widest": max(found),
        **error_rates(analysis, truth, MAJORITY),
        "ranges_only": bool(analysis.truth.unreached.any()),
        "sampled": int(cells.count[cells.sampled].sum()),
        "unread": int(cells.count[~cells.read].sum()),
    }


def dashboard(analysis: Analysis) -> Dashboard:
    """The part of the report that the review screen shows."""
    return {
        "judge": analysis.judge.title if analysis.judge else None,
        "labelled": len(analysis.readings.rollout),
        "curves": list(curves.points(analysis, COMPARED)),
        "rates": list(rate_rows(analysis, by_run=False)),
    }


def with_prose(
    db: Database, analysis: Analysis, report: Report, name: Callable[[object], str] = str
) -> Report:
    """`name` spells the names that the sentences take from the file and not from `report`."""
    judge = analysis.judge and replace(analysis.judge, name=name(analysis.judge.name))
    counts, outlook = report["counts"], forecast(widths(analysis))
    # An export does not say whether judging stopped on purpose, and must give the same report.
    command = next_command(counts, judge, outlook, judged_enough=counts["judged"] > 0)
    return {
        **report,
        "warnings": warnings(report),
        "findings": findings(report, command, outlook),
        "methods": methods(report),
        "notes": notes(db, analysis, report, name),
    }


def build_report(db: Database, analysis: Analysis, options: ReportOptions) -> Report:
    judge, counts, tasks = analysis.judge, _counts(db, analysis), rollouts.tasks(db)
    points, rates = list(curves.points(analysis)), list(rate_rows(analysis))
    report: Report = {
        "judge": judge.name if judge else None,
        "simulated": bool(judge and judge.simulated),
        "trust_labels": analysis.trust_labels,
        "warnings": [],
        "findings": [],
        "counts": counts,
        "summaries": list(curves.summaries(analysis, tasks)),
        "curves": points,
        "robustness": list(referee.robustness(analysis, points)),
        "model_free": list(referee.model_free(db, analysis, points, rates)),
        "differences": list(curves.differences(analysis, options.baseline)),
        "rates": rates,
        "calibration": votes.calibration(analysis),
        "slices": slices(db, analysis),
        "vote_counts": list(votes.vote_counts(analysis)),
        "missing_votes": votes.missing_votes(analysis, counts),
        "probes": votes.probes(db, analysis),
        "agreement": labels.agreement(analysis),
        "rubrics": list(labels.rubrics(analysis)),
        "difficulty": list(curves.difficulty(analysis, tasks, options.easy_by or options.baseline)),
        "theorem": list(theorem(db, analysis)),
        "cases": case_studies(db, analysis, options.cases),
        "provenance": provenance(analysis),
        "blind": _blind(analysis, points, rates),
        "methods": "",
        "notes": [],
    }
    return with_prose(db, analysis, report)
