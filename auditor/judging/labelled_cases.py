"""The CoTs that both people and a judge have decided, and the lessons among them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from auditor.estimates.snapshot import Snapshot
from auditor.judging.guidelines import Lesson
from auditor.stats.arrays import Integers
from auditor.stats.rules import ACCEPT, UNDECIDED, decide
from auditor.stats.terms import MAJORITY
from cot_audit_judge.markup import after_thinking
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Label, Rollout, Vote

MOST_LESSONS = 16


class LabelledCase(NamedTuple):
    rollout: Rollout
    log: list[Label]
    is_sound: bool  # by people's labels
    is_sampled: bool  # a queue chose it, and it was not picked by hand
    majority: int  # of the judge's votes: ACCEPT or REJECT

    @property
    def is_misjudged(self) -> bool:
        is_accepted = self.majority == ACCEPT
        return is_accepted != self.is_sound


def tallies_of(snapshot: Snapshot, judge: Judge, numbers: Sequence[int] | Integers) -> Integers:
    """Returns the judge's tally on each rollout. A judge that was just made is found by name."""
    stored = next(other for other in snapshot.judges if other.name == judge.name)
    tallies = snapshot.tallies(np.array(numbers, np.int64))
    return np.asarray(tallies[:, snapshot.column_of(stored)])


def majorities_of(snapshot: Snapshot, judge: Judge, numbers: Sequence[int]) -> Integers:
    """Returns what the judge's majority says of each rollout: ACCEPT, REJECT or UNDECIDED."""
    return decide(MAJORITY, tallies_of(snapshot, judge, numbers))


def labelled_cases(db: Database, snapshot: Snapshot, judge: Judge) -> list[LabelledCase]:
    """Returns a case for each distinct CoT that both people and the judge have decided."""
    logs = labels.all_logs(db)
    numbers = list(snapshot.positions(sorted(logs)))
    majorities = majorities_of(snapshot, judge, numbers).tolist()
    by_text: dict[int, LabelledCase] = {}
    for rollout, majority in zip(rollouts.by_numbers(db, numbers), majorities, strict=True):
        log = logs[rollout.number]
        consensus = Consensus(log)
        if consensus.verdict is None or majority == UNDECIDED:
            continue
        is_sound = consensus.verdict == "sound"
        case = LabelledCase(rollout, log, is_sound, consensus.is_sampled, majority)
        by_text.setdefault(rollout.digest, case)
    return list(by_text.values())


def _lesson(case: LabelledCase, judge: Judge, votes: list[Vote]) -> Lesson:
    """Sets the labels that overrule the judge beside the reasons of its first wrong vote."""
    verdict = "sound" if case.is_sound else "flawed"
    overruling = [label for label in Consensus(case.log).counted if label.verdict == verdict]
    for vote in votes:
        if vote.judge == judge.name and vote.verdict != verdict and vote.text:
            return Lesson(case.rollout, overruling, after_thinking(vote.text) or "")
    return Lesson(case.rollout, overruling, reasons="")


def _with_notes_first(lesson: Lesson) -> tuple[bool, int]:
    has_note = any(label.note for label in lesson.labels)
    return not has_note, lesson.rollout.digest


def lessons_from(db: Database, judge: Judge, cases: list[LabelledCase]) -> list[Lesson]:
    """Returns the judge's false positives and false negatives in turn, up to MOST_LESSONS."""
    misjudged = [case for case in cases if case.is_misjudged]
    votes = judges.votes_on(db, [case.rollout.number for case in misjudged])
    false_positives = []
    false_negatives = []
    for case in misjudged:
        lesson = _lesson(case, judge, votes[case.rollout.number])
        if case.is_sound:
            false_negatives.append(lesson)
        else:
            false_positives.append(lesson)
    false_positives.sort(key=_with_notes_first)
    false_negatives.sort(key=_with_notes_first)

    in_turn = []
    for pair in zip_longest(false_positives, false_negatives):
        in_turn += [lesson for lesson in pair if lesson is not None]
    return in_turn[:MOST_LESSONS]
