"""Case studies: the labelled mistakes of the majority that move CoT-Pass@K most."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.estimates.consensus import current
from auditor.estimates.flaws import flaw, steps_of
from auditor.report.curves import whole_curves
from auditor.report.lookup import keys_of
from auditor.report.types import CaseStudy, Mistake
from auditor.stats.arrays import Floats
from auditor.stats.figures import DECIMALS
from auditor.stats.metrics import k_values, pass_at_k_table
from auditor.stats.rules import decide
from auditor.stats.terms import MAJORITY
from auditor.text.faults import faulted_steps
from cot_audit_judge.markup import after_thinking
from cot_audit_store import judges, rollouts
from cot_audit_store.database import Database

MISTAKES: dict[Mistake, int] = {"false_positives": 0, "false_negatives": 1}  # by people's verdict


class _Candidate(NamedTuple):
    effect: float
    k: int | None
    votes_against: float
    group: int
    number: int


def _mistakes(analysis: Analysis, verdict: int) -> list[_Candidate]:
    """Each with how far it alone moves its curve, once every other label is in place."""
    population, readings, cell = analysis.population, analysis.readings, analysis.cell_of_reading
    tally = analysis.votes[cell]
    erred = (readings.verdict == verdict) & (decide(MAJORITY, tally) == 1 - verdict)
    sound = analysis.successes["overridden"].least[:, 0]
    curves = {n: (k_values(int(g.size.min())), len(g.size)) for n, _, g in whole_curves(analysis)}

    @cache
    def gains(curve: int, size: int) -> Floats:
        ks, problems = curves[curve]
        return np.diff(pass_at_k_table(size, ks), axis=1) / problems

    found = []
    for position, votes in zip(readings.rollout[erred], tally[erred], strict=True):
        group = int(population.group[position])
        curve, effect, k = int(population.groups.curve[group]), 0.0, None
        if curve in curves:
            gain = gains(curve, int(population.groups.size[group]))[:, sound[group] - verdict]
            gain = gain.round(DECIMALS)
            effect, k = float(gain.max()), curves[curve][0][int(gain.argmax())]
        number = int(analysis.snapshot.numbers[position])
        found.append(_Candidate(effect, k, votes[verdict] / votes.sum(), group, number))
    return found


def _chosen(analysis: Analysis, mistakes: list[_Candidate], count: int) -> list[_Candidate]:
    """Ties go to the better documented. No problem of a curve comes twice while others wait."""

    def interest(mistake: _Candidate) -> tuple[float, int, float]:
        labels = current(analysis.logs[mistake.number]).values()
        details = sum(bool(label.note) + bool(label.error_step) for label in labels)
        return mistake.effect, details, mistake.votes_against

    seen, turns = Counter[int](), []
    for mistake in sorted(mistakes, key=interest, reverse=True):
        seen[mistake.group] += 1
        turns.append((seen[mistake.group], mistake))
    return [mistake for _, mistake in sorted(turns, key=lambda turn: turn[0])[:count]]


def _case(db: Database, analysis: Analysis, mistake: _Candidate, verdict: int) -> CaseStudy:
    (rollout,) = rollouts.by_numbers(db, [mistake.number])
    log = analysis.logs[mistake.number]
    return {
        "id": rollout.id,
        **keys_of(rollout.curve),
        "task": rollout.task,
        "human_verdict": "sound" if verdict else "flawed",
        "effect": mistake.effect * (-1 if verdict else 1) if mistake.k else None,
        "k": mistake.k,
        "problem": rollout.problem,
        "gold": rollout.gold,
        "steps": steps_of(rollout),
        "error_step": None if verdict else flaw(log).step,
        "labels": [
            {
                "annotator": label.annotator,
                "verdict": label.verdict,
                "error_step": label.error_step,
                "error_kind": label.error_kind,
                "note": label.note,
            }
            for _, label in sorted(current(log).items())
            if label.verdict
        ],
        "votes": [
            {
                "verdict": vote.verdict,
                "reasons": (after_thinking(vote.text or "") or "").strip() or None,
                "steps": faulted_steps(
                    rollout.response, rollout.steps, analysis.judge, vote, rollout.task
                ),
            }
            for vote in judges.votes_on(db, [mistake.number])[mistake.number]
            if analysis.judge and vote.judge == analysis.judge.name
        ],
    }


def case_studies(db: Database, analysis: Analysis, count: int) -> dict[Mistake, list[CaseStudy]]:
    return {
        name: [
            _case(db, analysis, mistake, verdict)
            for mistake in _chosen(analysis, _mistakes(analysis, verdict), count)
        ]
        for name, verdict in MISTAKES.items()
    }
