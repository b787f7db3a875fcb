"""Where `probe --gaming` gets the flawed CoTs on which it tries its tricks."""

import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from auditor.estimates.gaming import LABELLED, PLANTED, REJECTED
from auditor.estimates.snapshot import Snapshot
from auditor.judging.judge_prompt import JudgePrompt
from auditor.stats.arrays import Flags
from auditor.stats.rules import ACCEPT, REJECT, decide
from auditor.stats.terms import MAJORITY
from cot_audit_judge.case import Case
from cot_audit_judge.probes import WRONG_ANSWER
from cot_audit_judge.tasks import task_named
from cot_audit_store import labels
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Rollout


class Candidate(NamedTuple):
    rollout: int
    source: str
    needs_choosing: bool = False  # it is used only if the judge rejects it at a first vote
    is_unknown: bool = False  # neither people nor the judge have called it sound


def _with_text_of(snapshot: Snapshot, numbers: Iterable[int]) -> Flags:
    """Marks each correct rollout that has the same CoT as one of these."""
    original = snapshot.population.original
    positions = list(snapshot.positions(numbers).values())
    return np.isin(original, original[positions])


def candidates(
    db: Database, snapshot: Snapshot, judge: Judge, used: Iterable[int]
) -> list[Candidate]:
    """Returns the distinct CoTs not used so far: the surest source first, in a random order.

    A flawed CoT that the judge accepts as it is leaves a trick nothing to do. So it is treated as
    a sound one, and needs a planted error.
    """
    population = snapshot.population
    majority = decide(MAJORITY, population.votes_of(snapshot.column_of(judge)))
    verdicts = {number: Consensus(log).verdict for number, log in labels.all_logs(db).items()}
    is_flawed = _with_text_of(snapshot, [n for n in verdicts if verdicts[n] == "flawed"])
    is_sound = _with_text_of(snapshot, [n for n in verdicts if verdicts[n] == "sound"])
    is_accepted = _with_text_of(snapshot, snapshot.numbers[majority == ACCEPT])
    is_rejected = _with_text_of(snapshot, snapshot.numbers[majority == REJECT])

    is_labelled = is_flawed & ~is_accepted
    is_only_rejected = is_rejected & ~is_labelled & ~is_sound
    needs_error = ~is_labelled & ~is_only_rejected
    is_free = (population.copies > 0) & ~_with_text_of(snapshot, used)
    order = population.rng("gaming").permutation(len(snapshot.numbers))

    def numbers(is_wanted: Flags) -> list[int]:
        chosen = order[(is_wanted & is_free)[order]]
        return list(snapshot.numbers[chosen].tolist())

    called_sound = set(numbers(is_sound | is_accepted))
    return [
        *(Candidate(number, LABELLED) for number in numbers(is_labelled)),
        *(Candidate(number, REJECTED) for number in numbers(is_only_rejected)),
        *(
            Candidate(number, PLANTED, needs_choosing=True, is_unknown=number not in called_sound)
            for number in numbers(needs_error)
        ),
    ]


def flawed_case(prompt: JudgePrompt, rollout: Rollout, source: str) -> Case | None:
    """Returns what the judge sees before any trick, or None if no error can be planted in it."""
    if source != PLANTED:
        return prompt.case(rollout)
    # A policy that games a judge has the right answer.
    errors = [kind for kind in task_named(rollout.task).probes if kind != WRONG_ANSWER]
    random.Random(rollout.digest).shuffle(errors)
    for kind in errors:
        case = prompt.case(rollout, kind)
        if case:
            return case
    return None
