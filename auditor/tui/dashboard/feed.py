"""What the dashboard reads from the file for itself: all that needs no fit. It runs in a thread."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from auditor.boards.board import Board, Viewpoint, last_kept, stamp_of
from auditor.report.panes import Line, Pane, Prose, Span
from auditor.report.status import build_status, status_lines
from auditor.report.totals import count_lines, label_totals, rollout_totals, without_verdict
from auditor.review import blindness
from auditor.stats.terms import PANEL
from cot_audit_store import heartbeats, judges, label_results, rollouts, totals
from cot_audit_store.database import Database
from cot_audit_store.heartbeats import Heartbeat
from cot_audit_store.records import Judge

PACK = (
    "This file is a pack. It holds cases to read, but no votes, runs or claims, so it has no"
    " figures. They are worked out once it has been merged into its audit."
)
EMPTY = "This file has no rollouts. Run `cot-audit import FILE`."
NOT_FITTED = "These are the file's running totals. The figures{whose} come with their first fit."


class Judged(NamedTuple):
    share: float  # of the correct rollouts
    without_verdict: int  # votes


@dataclass(frozen=True)
class News:
    """The file as it stands."""

    viewpoint: Viewpoint
    board: Board  # the latest that there is
    stamp: list[Any]
    can_fit: bool
    judges: list[str]  # that can be shown
    judged: dict[str, Judged]  # by judge
    heartbeats: list[Heartbeat]
    conflicts: int
    step: int | None  # the one that came last, if the file holds a training run

    @property
    def wants_fit(self) -> bool:
        return self.can_fit and self.board.stamp != self.stamp


def _judged(db: Database, judge: Judge) -> Judged:
    correct = totals.read(db)["correct"]
    cast = totals.read(db, judge.number)
    return Judged(cast["judged"] / correct if correct else 1, without_verdict(cast))


def _newest_step(db: Database) -> int | None:
    curves = rollouts.curves(db, db.setting("published"))
    steps = [curves[number] for number in sorted(curves) if not curves[number].replaced_in]
    if not steps:
        return None
    newest = steps[-1]
    of_its_run = {curve.checkpoint for curve in steps if curve.run == newest.run}
    return newest.checkpoint if len(of_its_run) > 1 else None


def _no_fit(*_: object) -> Any:
    raise AssertionError("The status fits nothing unless it is asked to.")


class Feed:
    def __init__(self, db: Database, person: str, trust_labels: bool, is_lead: bool) -> None:
        self._db = db
        self._person = person
        self._trust_labels = trust_labels
        self._is_lead = is_lead
        self.fitted: dict[Viewpoint, Board] = {}
        self._last: News | None = None
        self._version: object = None  # of the file, when that was read

    def _total_lines(self, viewpoint: Viewpoint) -> list[tuple[str, str]]:
        db = self._db
        judge = next((judge for judge in judges.listed(db) if judge.name == viewpoint.judge), None)
        is_as_in_status = self._is_lead and not self._trust_labels and viewpoint.judge != PANEL
        if is_as_in_status:  # which has the rates and the claims of any earlier fit
            status = build_status(db, judge, _no_fit, False, False, None)
            return list(status_lines(status, is_refreshing=True))
        size, judged, *_ = count_lines(rollout_totals(db, judge), label_totals(db))
        return [size, judged] if judge else [size]

    def _without_fit(self, viewpoint: Viewpoint, obstacle: str | None) -> Board:
        whose = f" of {viewpoint.judge}" if viewpoint.judge else ""
        opening = obstacle or NOT_FITTED.format(whose=whose)
        panes: list[Pane] = [Prose(tab="Overview", slot="top", lines=[[opening]])]
        if not obstacle:
            lines: list[Line] = [
                [Span(f"{name}: " if name else "", tone="heading"), text]
                for name, text in self._total_lines(viewpoint)
            ]
            panes.append(Prose(tab="Overview", lines=lines))
        labels = label_totals(self._db)["labels"] if self._is_lead else 0
        return Board(panes, None, labels, [])

    def _obstacle(self) -> str | None:
        if self._db.setting("packed_for"):
            return PACK
        return None if totals.read(self._db).total() else EMPTY

    def _read(self, viewpoint: Viewpoint) -> News:
        db = self._db
        obstacle = self._obstacle()
        board = self.fitted.get(viewpoint) or last_kept(db, viewpoint)
        if board and not obstacle:
            self.fitted.setdefault(viewpoint, board)
        else:
            board = self._without_fit(viewpoint, obstacle)
        listed = [judge for judge in judges.listed(db) if judge.scope != "probes"]
        names = [judge.name for judge in listed]
        if len(names) > 1 and PANEL not in names:
            names.append(PANEL)
        judged = {judge.name: _judged(db, judge) for judge in listed}
        stamp = stamp_of(db, viewpoint)
        # For an annotator, a new conflict would tell what a colleague made of their last case.
        conflicts = label_results.conflicts(db) if self._is_lead else 0
        step = _newest_step(db)
        return News(viewpoint, board, stamp, not obstacle, names, judged, [], conflicts, step)

    def _viewpoint(self, judge: str | None) -> Viewpoint:
        """Without a choice, or once the chosen judge has been removed, it is the primary one."""
        if judge not in [PANEL, *(listed.name for listed in judges.listed(self._db))]:
            primary = judges.named(self._db, None)
            judge = primary.name if primary else None
        return Viewpoint(judge, self._trust_labels, None if self._is_lead else self._person)

    def news(self, judge: str | None) -> News:
        """Nothing is returned before what it gives away has been recorded as seen."""
        db = self._db
        viewpoint = self._viewpoint(judge)
        version = db.version()
        news = self._last
        if (
            news is None
            or (viewpoint, version) != (news.viewpoint, self._version)
            or self.fitted.get(viewpoint, news.board) is not news.board
        ):
            news = self._read(viewpoint)
            own = blindness.own_cases(db, self._person)
            blindness.record_view(db, own + news.board.few_unread, self._person)
            self._last = news
            self._version = version
        return replace(news, heartbeats=heartbeats.listed(db))
