"""The report object. Every form of the report is drawn from it."""

from dataclasses import replace
from typing import Any, TypedDict

from auditor.labelling.log import blind, standing
from auditor.report.agreement import agreement
from auditor.report.analysis import Analysis
from auditor.report.counts import counts
from auditor.report.curves import curve_rows, difference_rows, summary_rows
from auditor.report.notes import notes
from auditor.report.rates import RATES, rate_rows
from store.database import Database
from store.records import Curve

Report = dict[str, Any]


class ReportOptions(TypedDict, total=False):
    baseline: str | None  # the run that others are compared with


def _blind_section(analysis: Analysis, report: Report) -> dict[str, Any]:
    """The audited curves and the rates from the labels given before the votes were seen."""
    logs = {number: blind(log) for number, log in analysis.logs.items()}
    changed = sum(
        standing(logs[number]) != standing(analysis.logs[number])
        for number in analysis.snapshot.positions(logs)
    )
    curves, rates = report["curves"], report["rates"]
    if changed:
        analysis = replace(analysis, logs=logs)
        curves, rates = curve_rows(analysis, ("audited",)), rate_rows(analysis)
    return {
        "changed": changed,
        "curves": [
            {key: row[key] for key in (*Curve._fields, "k")}
            | {"audited": row["cot_pass_at_k"]["audited"]}
            for row in curves
        ],
        "rates": [{key: row[key] for key in ("run", "rule", *RATES)} for row in rates],
    }


def build_report(db: Database, analysis: Analysis, options: ReportOptions) -> Report:
    judge = analysis.judge
    report: Report = {
        "judge": judge.name if judge else None,
        "simulated": bool(judge and judge.simulated),
        "trust_labels": analysis.trust_labels,
        "counts": counts(db, analysis),
        "summaries": summary_rows(analysis),
        "curves": curve_rows(analysis),
        "differences": difference_rows(analysis, options.get("baseline")),
        "rates": rate_rows(analysis),
        "agreement": agreement(analysis),
    }
    report["blind"] = _blind_section(analysis, report)
    report["notes"] = notes(db, analysis, report)
    return report
