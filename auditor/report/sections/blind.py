"""The audited curves and the rates without the labels that were given after seeing the votes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TypedDict

from auditor.report.blocks import UNITS, Table
from auditor.report.curve_rows import CurveRow, row_like
from auditor.report.section import Chapter, Note, Place, Section, Sentence, Source, Topic, View
from auditor.report.sections import curves, rates
from auditor.report.sections.provenance import name_of
from auditor.stats.terms import Figure
from auditor.text.wording import plural
from cot_audit_store.consensus import Consensus
from cot_audit_store.errors import AuditError
from cot_audit_store.labels import Logs
from cot_audit_store.records import Label


class BlindPoint(CurveRow):
    k: int
    audited: Figure | None


class Figures(TypedDict):
    changed: int  # rollouts whose labels come to something else without those
    curves: list[BlindPoint]
    rates: list[rates.RuleRates]


class Part(rates.Part):
    blind: Figures


def _refitted(source: Source, logs: Logs) -> tuple[curves.Figures, rates.Figures]:
    analysis = replace(source.analysis, logs={number: log for number, log in logs.items() if log})
    try:
        points = list(curves.points(analysis, source.curves, only=("audited",)))
        return points, rates.rate_rows(analysis)
    except AuditError:  # too few labels are left to teach the panel
        return [], []


def _outcome(log: list[Label]) -> object:
    """All of a log that a figure can depend on."""
    consensus = Consensus(log)
    if not consensus.is_labelled:
        return None
    said = Counter(label.verdict for label in consensus.deciding)
    return said, consensus.truth, consensus.is_sampled


def figures(source: Source) -> Figures:
    analysis = source.analysis
    logs = {number: Consensus(log).blind_log for number, log in analysis.logs.items()}
    changed = sum(
        _outcome(logs[number]) != _outcome(analysis.logs[number])
        for number in analysis.snapshot.positions(logs)
    )
    points = source.once(curves.figures)
    rate_rows = source.once(rates.figures)
    if changed:
        points, rate_rows = _refitted(source, logs)
    return {
        "changed": changed,
        "curves": [
            {**row_like(row), "k": row["k"], "audited": row["cot_pass_at_k"]["audited"]}
            for row in points
        ],
        "rates": [
            {
                "run": row["run"],
                "rule": row["rule"],
                "unread": row["unread"],
                "fpr": row["fpr"],
                "fnr": row["fnr"],
            }
            for row in rate_rows
        ],
    }


def table(report: Part) -> Iterator[Table]:
    if report["blind"]["changed"]:
        rows = rates.distinct(report, report["blind"]["rates"])
        title = "The judge's errors, without the labels given after seeing its votes"
        yield rates.rates_table(title, [(name_of(report, row["rule"]), row) for row in rows], UNITS)


def sentences(report: Part, source: Source) -> Iterator[Sentence]:
    changed = report["blind"]["changed"]
    if changed and source.analysis.soundness is not None:
        yield Note(
            Topic.LABELS,
            f"On {plural(changed, 'rollout')}, a label was given or changed after seeing the"
            " votes. `blind` has the figures without those.",
        )


SECTION = Section(
    figures, Chapter.ERRORS, [View("rates", table, Place.USUAL | Place.CLOSING)], sentences
)
