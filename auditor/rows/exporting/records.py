"""The rollouts that an export takes, each with its votes, its labels and what they come to."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from auditor.estimates.chances import Chances
from auditor.estimates.consensus import VERDICT_WORDS, consensus_of, deciding_log
from auditor.rows.exporting.lending import lent_labels
from auditor.rows.format.exported import Grading, VoteView
from auditor.stats.rules import decide
from auditor.stats.terms import MAJORITY
from cot_audit_store import corrections, exports, judges, labels, probes
from cot_audit_store.corrections import Correction
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Label, Rollout, Verdict, Vote

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis


class Record(NamedTuple):
    rollout: Rollout
    votes: list[Vote]
    removed_votes: Sequence[Vote]
    log: list[Label]
    shared_log: list[Label]  # behind the human verdict: labels on identical CoTs count too
    human_verdict: Verdict | None
    p_sound: float | None
    judge_verdict: Verdict | None
    answer_reports: Sequence[Correction]
    sightings: Sequence[VoteView]

    @property
    def shared_verdict(self) -> Verdict | None:
        """The human verdict, where the rollout's own labels do not come to it."""
        is_own = len(self.log) == len(self.shared_log) or _verdict(self.log) == self.human_verdict
        return None if is_own else self.human_verdict

    @property
    def gradings(self) -> list[Grading]:
        """What the harness and a person have said of the answer, if the row does not show it."""
        rollout = self.rollout
        harness = Grading("harness", rollout.harness_gold, rollout.harness_correct)
        if rollout.person_correct is not None:
            return [harness, Grading("person", rollout.person_gold, rollout.person_correct)]
        is_overruled = harness.correct not in (None, rollout.correct)
        return [harness] if is_overruled or harness.gold != rollout.gold else []


def _verdict(log: list[Label]) -> Verdict | None:
    return found.word if log and (found := consensus_of(log)) else None


def _mistaken(human: Verdict, judge: Verdict) -> Callable[[Record], bool]:
    """As in the report's confusion matrix, only correct rollouts count."""
    return lambda r: (
        bool(r.rollout.correct) and (r.human_verdict, r.judge_verdict) == (human, judge)
    )


FILTERS: dict[str, Callable[[Record], bool]] = {
    "reviewed": lambda record: consensus_of(record.log) is not None,
    "false-positives": _mistaken("flawed", "sound"),
    "false-negatives": _mistaken("sound", "flawed"),
}


class _Estimates:
    """What the labels teach about each correct rollout."""

    def __init__(self, db: Database, judge: Judge | None, chances: bool) -> None:
        self._db, self._judge, self.chances = db, judge, Chances(db)
        if chances and db.last_id("labels"):
            self.chances.load(lambda: self._analysis)
        is_panel = judge is not None and judge.number < 0  # stored judges count from 1
        self._panel = self._analysis.votes_of(judge) if is_panel else None

    @cached_property
    def _analysis(self) -> "Analysis":
        from auditor.estimates.analysis import Analysis  # scipy is slow to import
        from auditor.estimates.snapshot import Snapshot

        return Analysis(Snapshot(self._db), labels.all_logs(self._db), self._judge, False)

    def panel_on(self, numbers: list[int]) -> dict[int, list[int]]:
        """Its tallies, if it was asked for."""
        if self._panel is None:
            return {}
        places = self._analysis.snapshot.positions(numbers)
        return dict(zip(places, self._panel[list(places.values())].tolist(), strict=True))


def _tally(votes: list[Vote], judge: Judge | None) -> list[int]:
    cast = [vote.verdict for vote in votes if vote.judge == judge.name] if judge else []
    sound, flawed = cast.count("sound"), cast.count("flawed")
    return [sound, flawed, max(len(cast), judge.votes) - sound - flawed if judge and cast else 0]


def records(
    db: Database, curves: Collection[int], judge: Judge | None, *, labelled: bool, chances: bool
) -> Iterator[Record]:
    reports, sightings = defaultdict(list), defaultdict(list)
    for report in corrections.listed(db):
        reports[report.rollout].append(report)
    for digest, annotator, at in labels.vote_views_by_digest(db):
        sightings[digest].append(VoteView(annotator, at))
    estimates, any_removed = _Estimates(db, judge, chances), judges.removed(db)
    lent = lent_labels(db, curves)
    for page in exports.pages(db, curves, labels.labelled(db) | lent.keys() if labelled else None):
        numbers = [rollout.number for rollout in page]
        votes, logs = judges.votes_on(db, numbers), labels.logs_of(db, numbers)
        shared = labels.shared_logs(db, numbers)
        removed = judges.votes_on(db, numbers, role="removed") if any_removed else {}
        for number, probed in probes.votes_on(db, numbers).items():
            votes[number] += [replace(v, judge=probes.title(v.judge, kind)) for kind, v in probed]
        panel = estimates.panel_on(numbers)
        tallies = [panel.get(number) or _tally(votes[number], judge) for number in numbers]
        decisions = decide(MAJORITY, np.array(tallies)).tolist()
        for rollout, number, decision in zip(page, numbers, decisions, strict=True):
            deciding = deciding_log(own := logs[number], shared[number])
            yield Record(
                rollout,
                votes[number],
                removed.get(number, ()),
                sorted([*own, *lent[number]], key=lambda one: one.at) if number in lent else own,
                deciding,
                _verdict(deciding),
                estimates.chances.of(number),
                VERDICT_WORDS[decision],
                reports.get(number, ()),
                sightings.get(rollout.digest, ()),
            )
