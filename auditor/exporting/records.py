"""The rollouts that an export takes, each with its votes, its labels and what they come to."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from auditor.estimates.consensus import VERDICT_WORDS, consensus_of
from auditor.rowformat.exported import VoteView
from auditor.stats.rules import decide
from cot_audit_store import corrections, exports, judges, labels, probes
from cot_audit_store.corrections import Correction
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Label, Rollout, Verdict, Vote


class Record(NamedTuple):
    rollout: Rollout
    votes: list[Vote]
    removed_votes: Sequence[Vote]
    log: list[Label]
    shared_log: list[Label]  # of all the rollouts with this CoT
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


def records(
    db: Database, curves: Collection[int], judge: Judge | None, *, labelled: bool
) -> Iterator[Record]:
    reports, sightings = defaultdict(list), defaultdict(list)
    for report in corrections.listed(db):
        reports[report.rollout].append(report)
    for digest, annotator, at in labels.vote_views_by_digest(db):
        sightings[digest].append(VoteView(annotator, at))
    any_removed = judges.removed(db)
    for page in exports.pages(db, curves, labelled=labelled):
        numbers = [rollout.number for rollout in page]
        votes, logs = judges.votes_on(db, numbers), labels.logs_of(db, numbers)
        shared = labels.shared_logs(db, numbers)
        removed = judges.votes_on(db, numbers, role="removed") if any_removed else {}
        for number, probed in probes.votes_on(db, numbers).items():
            votes[number] += [replace(v, judge=probes.title(v.judge, kind)) for kind, v in probed]
        tallies = judges.tallies_on(db, numbers)
        cast = [tallies[number].get(judge.name if judge else "", [0, 0, 0]) for number in numbers]
        for rollout, decision in zip(
            page, decide("majority", np.array(cast)).tolist(), strict=True
        ):
            number = rollout.number
            own = consensus_of(logs[number]) if logs[number] else None
            yield Record(
                rollout,
                votes[number],
                removed.get(number, ()),
                logs[number],
                shared[number],
                own.word if own and own.certain else _verdict(shared[number]),
                None,
                VERDICT_WORDS[decision],
                reports.get(number, ()),
                sightings.get(rollout.digest, ()),
            )
