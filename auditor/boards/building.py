"""From the file to a board, by way of the report. This takes a fit, so `fitter` runs it."""

from collections.abc import Iterator
from dataclasses import replace

from auditor.boards import batches
from auditor.boards.board import Board, Viewpoint, stamp_of
from auditor.estimates.analysis import Analysis, judge_named
from auditor.estimates.snapshot import Snapshots
from auditor.report import build
from auditor.report.build import Report
from auditor.report.comparison import comparison_panes
from auditor.report.next_step import REVIEW
from auditor.report.panes import Line, Pane, Prose, Span
from auditor.report.section import Source
from auditor.report.selection import ReportOptions
from auditor.report.status import refresh_status_cache
from auditor.review import blindness
from cot_audit_store import labels
from cot_audit_store.database import Database

# The commands for which the dashboard has a key.
KEY_FOR = {
    f"`{REVIEW}`.": "Press r to review.",
    f"`{REVIEW} --queue conflicts`.": "Press a to adjudicate where readers disagree.",
}


def _next_step(report: Report) -> Line:
    step = report["answer"]["next"]
    heading = Span("Next: ", tone="heading")
    for command, key in KEY_FOR.items():
        if step.startswith(command):
            return [heading, Span(key, tone="strong"), step.removeprefix(command)]
    return [heading, step]


def _warning_lines(texts: list[str]) -> list[Line]:
    return [[Span("Warning: ", tone="bad"), text] for text in texts]


def _advice(report: Report) -> Iterator[Pane]:
    yield Prose(tab="Overview", rank=-3, lines=[_next_step(report)])
    weaknesses = _warning_lines(build.weaknesses(report))
    # What fails a check is at the top of the Overview already.
    warnings = [text for text in report["warnings"] if text not in report["failed_checks"]]
    yield Prose(tab="Overview", rank=-2, lines=_warning_lines(warnings))
    yield Prose(tab="Overview", rank=-2, lines=weaknesses, for_annotators=True)


def _notes(report: Report) -> str:
    parts = {
        "Warnings": [*report["warnings"], *build.weaknesses(report)],
        "What next": [report["answer"]["next"]],
        "Findings": build.plain_findings(report),
        "Notes": report["notes"],
    }
    return "\n\n".join(
        "\n\n".join([f"## {heading}", *texts]) for heading, texts in parts.items() if texts
    )


class Builder:
    """Keeps the last fit, which serves for another judge too while the file is unchanged."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._snapshots = Snapshots(db)
        self._last: Analysis | None = None
        self._last_fitted_to: object = None

    def _analysis(self, viewpoint: Viewpoint) -> Analysis:
        judge = judge_named(self._db, viewpoint.judge)
        fitted_to = (self._db.version(), viewpoint.trust_labels)
        if self._last and fitted_to == self._last_fitted_to:
            self._last = self._last.of_judge(judge)
            return self._last
        self._last = None  # so that two fits are never in memory
        snapshot = self._snapshots.current()
        self._last = Analysis(snapshot, labels.all_logs(self._db), judge, viewpoint.trust_labels)
        self._last_fitted_to = fitted_to
        return self._last

    def _in_batches(self, analysis: Analysis, annotator: str) -> Analysis:
        counted = batches.counted_entries(self._db, annotator)
        logs = {
            number: [label for label in log if label.uid in counted]
            for number, log in analysis.logs.items()
        }
        return replace(analysis, logs={number: log for number, log in logs.items() if log})

    def board(self, viewpoint: Viewpoint) -> Board:
        stamp = stamp_of(self._db, viewpoint)
        analysis = self._analysis(viewpoint)
        few_unread = blindness.few_unread(analysis)
        if viewpoint.annotator is not None:
            analysis = self._in_batches(analysis, viewpoint.annotator)
        is_for_annotator = viewpoint.annotator is not None
        source = Source(self._db, analysis, ReportOptions(cases=0), is_for_annotator)
        report = build.report_from(source)
        panes = [*build.panes_of(report, source), *_advice(report)]
        label_count = len(analysis.labelled.first_labels)
        if is_for_annotator:
            harmless = [pane for pane in panes if pane.for_annotators]
            return Board(harmless, stamp, label_count, few_unread)
        panes += comparison_panes(source)
        training = [dict(row) for row in report["training"]]
        alarms = [dict(row) for row in report["alarms"]]
        return Board(panes, stamp, label_count, few_unread, _notes(report), training, alarms)

    def keep_status(self, writer: Database, board: Board) -> None:
        """Leaves the intervals of the last fit for `status`, unless the file has changed since."""
        analysis = self._last
        is_current = board.stamp == list(writer.version())
        if analysis is None or analysis.trust_labels or not is_current:
            return
        refresh_status_cache(writer, lambda name, _: analysis.of_judge(judge_named(writer, name)))
