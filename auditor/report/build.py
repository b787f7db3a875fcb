"""The report, from its sections. Every form of it is drawn from this one object."""

from dataclasses import replace

import numpy as np

from auditor.estimates.analysis import PANEL_JUDGE, Analysis
from auditor.estimates.consensus import blind, consensus_of
from auditor.planning.queues import unanimous_wanted
from auditor.report import curves, labels, referee, votes
from auditor.report.answer import answer
from auditor.report.cases import case_studies
from auditor.report.findings import findings, warnings
from auditor.report.lookup import COMPARED, curve_of, keys_of
from auditor.report.methods import methods, provenance
from auditor.report.notes import notes
from auditor.report.rates import error_rates, rate_rows
from auditor.report.selection import ReportOptions as ReportOptions
from auditor.report.selection import ShownCurve, one_or_many, shown_curves
from auditor.report.slices import slices
from auditor.report.status import awaits_judge, forecast, next_command
from auditor.report.theorem import theorem
from auditor.report.totals import rollout_totals
from auditor.report.types import Blind, Counts, Dashboard, Point, RateRow, Report, Widths
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, RULES
from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge


def _counts(db: Database, analysis: Analysis) -> Counts:
    tally, totals = analysis.votes, rollout_totals(db, None)
    if analysis.column is not None:
        totals = rollout_totals(db, analysis.judge)
    elif analysis.has_judge:  # the panel, whose one vote on each rollout is not stored
        totals["judged"] = totals["votes"]["native"] = len(tally)
        totals["not_judged"] = 0
    # The totals cannot see a vote that is owed where another rollout has one to spare.
    missing, judged = int(tally[:, 2].sum()), tally.any(axis=1)
    totals["votes"]["not_yet_cast"] += missing - totals["votes"]["missing"]
    totals["votes"]["missing"] = missing
    return {
        **totals,
        "disputed": int(analysis.snapshot.disputed.sum()),
        "undecided": {
            rule: int((judged & (decide(rule, tally) == UNDECIDED)).sum()) for rule in RULES
        },
        "labels": labels.label_counts(db, analysis),
    }


def _blind(
    analysis: Analysis, shown: list[ShownCurve], points: list[Point], rates: list[RateRow]
) -> Blind:
    """The audited curves and the rates without the labels given after seeing the votes."""
    logs = {number: blind(log) for number, log in analysis.logs.items()}
    changed = sum(
        consensus_of(logs[number]) != consensus_of(analysis.logs[number])
        for number in analysis.snapshot.positions(logs)
    )
    if changed:
        analysis = replace(analysis, logs={number: log for number, log in logs.items() if log})
        try:
            points, rates = (
                list(curves.points(analysis, shown, ("audited",))),
                list(rate_rows(analysis)),
            )
        except AuditError:  # too few labels are left to teach the panel
            points, rates = [], []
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
    points = curves.points(analysis, shown_curves(analysis), ("audited",))
    figures = [row["cot_pass_at_k"]["audited"] for row in points]
    found = [one["high"] - one["low"] for one in figures if one]
    if analysis.soundness is None or not found:
        return None
    return {
        "mean_width": sum(found) / len(found),
        "widest": max(found),
        **error_rates(analysis.pooled, MAJORITY),
        "ranges_only": bool(analysis.soundness.unsampled.any()),
        "sampled": int(analysis.readings.sampled.sum()),
        "unread": int(np.count_nonzero(analysis.population.copies[~analysis.labels.read])),
        "unanimous_wanted": unanimous_wanted(analysis.readings, analysis.snapshot.disputed),
        "seconds_per_label": labels.seconds_per_label(analysis),
        "people": list(labels.people(analysis)),
    }


def dashboard(analysis: Analysis) -> Dashboard:
    """The part of the report that the review screen shows."""
    return {
        "judge": analysis.judge.title if analysis.judge else None,
        "labelled": len(analysis.readings.rollout),
        "curves": list(curves.points(analysis, shown_curves(analysis), COMPARED)),
        "rates": list(rate_rows(analysis, by_run=False)),
    }


def with_prose(db: Database, analysis: Analysis, report: Report) -> Report:
    judge = analysis.judge
    counts, outlook = report["counts"], forecast(widths(analysis))
    # An export does not say whether judging stopped on purpose, and must give the same report.
    enough, is_new = counts["judged"] > 0, awaits_judge(db, analysis.judge, counts)
    command = next_command(counts, judge, outlook, judged_enough=enough, has_new_curve=is_new)
    return {
        **report,
        "warnings": warnings(report),
        "answer": answer(report, command, outlook),
        "findings": findings(report, command, outlook),
        "methods": methods(report),
        "notes": notes(db, analysis, report),
    }


def build_report(db: Database, analysis: Analysis, options: ReportOptions) -> Report:
    judge, counts, tasks = analysis.judge, _counts(db, analysis), rollouts.tasks(db)
    shown = shown_curves(analysis, options)
    points, rates = list(curves.points(analysis, shown)), list(rate_rows(analysis))
    voters: list[Judge | None] = [*analysis.snapshot.judges] if judge is PANEL_JUDGE else [judge]
    report: Report = {
        "judge": judge.name if judge else None,
        "simulated": any(one and one.simulated for one in voters),
        "trust_labels": analysis.trust_labels,
        "warnings": [],
        "answer": {"judge": "", "curves": [], "leads": [], "next": ""},
        "findings": [],
        "counts": counts,
        "summaries": list(curves.summaries(analysis, shown, tasks)),
        "curves": points,
        "related": list(curves.related(analysis, shown, points, one_or_many(options.tau))),
        "robustness": list(referee.robustness(analysis, shown, points)),
        "model_free": list(referee.model_free(analysis, shown, rates)),
        "differences": list(curves.differences(analysis, shown, options.baseline)),
        "rates": rates,
        "calibration": votes.calibration(analysis),
        "scores": votes.scores(analysis),
        "slices": slices(analysis),
        "vote_counts": list(votes.vote_counts(analysis)),
        "missing_votes": votes.missing_votes(analysis, shown, counts),
        "probes": votes.probes(db, analysis),
        "agreement": labels.agreement(analysis),
        "people": list(labels.people(analysis)),
        "rubrics": list(labels.rubrics(db, analysis, tasks)),
        "difficulty": list(
            curves.difficulty(analysis, shown, tasks, options.easy_by or options.baseline)
        ),
        "theorem": list(theorem(db, analysis, shown)),
        "cases": case_studies(db, analysis, shown, options.cases),
        "provenance": provenance(analysis),
        "blind": _blind(analysis, shown, points, rates),
        "methods": "",
        "notes": [],
    }
    return with_prose(db, analysis, report)
