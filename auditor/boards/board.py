"""All that one fit gives the dashboard, and how it is kept in the file."""

from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

from auditor.boards import batches
from auditor.report import panes
from auditor.report.panes import Cases, Pane
from cot_audit_store import cache, claims, judges, totals
from cot_audit_store.database import Database

JUDGING_STEPS = 20  # an annotator's figures follow the judge in so many steps


class Viewpoint(NamedTuple):
    judge: str | None  # None where the file has none
    trust_labels: bool
    annotator: str | None  # who must stay blind. None for the lead, who sees everything


@dataclass(frozen=True)
class Board:
    panes: list[Pane]
    stamp: list[Any] | None  # of the file when the fit began. None for the running totals
    labels: int
    few_unread: list[int]  # the unread rollouts whose votes it gives away
    notes: str = ""
    # For `watch`, these two as the report has them. An annotator's board has neither.
    training: list[dict[str, Any]] = field(default_factory=list)
    alarms: list[dict[str, Any]] = field(default_factory=list)


def _judging_step(db: Database, name: str | None) -> int:
    """The panel moves with all judges."""
    listed = judges.listed(db)
    followed = [judge for judge in listed if judge.name == name] or listed
    judged = sum(totals.read(db, judge.number)["judged"] for judge in followed)
    correct = max(totals.read(db)["correct"], 1)
    return JUDGING_STEPS * judged // correct if judged else -1


def stamp_of(db: Database, viewpoint: Viewpoint) -> list[Any]:
    """What must change before the board does. For an annotator, no single case changes it."""
    if viewpoint.annotator is None:
        return list(db.version())
    return [
        len(batches.counted_entries(db, viewpoint.annotator)),
        db.setting("published"),
        _judging_step(db, viewpoint.judge),
        [str(claim) for claim in claims.listed(db)],
    ]


# As JSON. A colleague may have written the cache, so it holds data alone, and never a pickle.

KINDS = {
    kind.__name__: kind
    for kind in (
        Board,
        panes.Prose,
        panes.Grid,
        panes.Plot,
        panes.Trace,
        panes.Span,
        Cases,
        panes.OtherJudge,
    )
}


def to_plain(board: Board) -> dict[str, Any]:
    """Many numbers open the same cases, so each list of ids is written once."""
    id_lists: dict[tuple[str, ...], int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if not is_dataclass(value):
            return value
        fields = dict(vars(value))
        if isinstance(value, Cases):
            fields["ids"] = id_lists.setdefault(tuple(value.ids), len(id_lists))
        return {"kind": type(value).__name__} | {name: plain(fields[name]) for name in fields}

    return {"board": plain(board), "id_lists": list(id_lists)}


def from_plain(kept: dict[str, Any]) -> Board:
    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [built(item) for item in value]
        if not isinstance(value, dict) or "kind" not in value:
            return value
        kind = KINDS[value["kind"]]
        fields = {name: built(value[name]) for name in value if name != "kind"}
        if kind is Cases:
            fields["ids"] = kept["id_lists"][fields["ids"]]
        return kind(**fields)

    board: Board = built(kept["board"])
    return board


def _cached_as(viewpoint: Viewpoint) -> str:
    return f"dashboard for {tuple(viewpoint)!r}"


def keep(db: Database, viewpoint: Viewpoint, board: Board) -> None:
    cache.put(db, _cached_as(viewpoint), board.stamp, to_plain(board))


def current(db: Database, viewpoint: Viewpoint) -> Board | None:
    """The kept board, if the file has not changed since its fit."""
    if cache.get(db, _cached_as(viewpoint), stamp_of(db, viewpoint)) is None:
        return None
    return last_kept(db, viewpoint)


def last_kept(db: Database, viewpoint: Viewpoint) -> Board | None:
    """The board of the last fit, however old. Its stamp says whether it still holds."""
    kept = cache.last(db, _cached_as(viewpoint), None).value
    try:
        return from_plain(kept) if kept else None
    except (LookupError, TypeError):  # a development version wrote it in another shape
        return None
