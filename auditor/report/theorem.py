"""Theorem 1 on each curve whose wrong answers have votes. Sound is what the majority accepts."""

from collections.abc import Iterator, Sequence

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.lookup import keys_of
from auditor.report.selection import ShownCurve
from auditor.report.types import Theorem
from auditor.stats.advantages import WrongAnswers, theorem_draws
from auditor.stats.arrays import draws_for
from auditor.stats.figures import known, summarise
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, Figure
from cot_audit_store import corrections
from cot_audit_store.columns import WRONG
from cot_audit_store.database import Database

SHARES = ("p_c", "alpha", "beta", "sigma")


def _wrong_answers(db: Database, analysis: Analysis, judge: int) -> WrongAnswers:
    snapshot, groups = analysis.snapshot, analysis.population.groups
    wrong = snapshot.rollouts.state == WRONG
    numbers = snapshot.rollouts.number[wrong]
    decision = decide(MAJORITY, snapshot.tallies(numbers)[:, judge])
    # These were judged as correct answers, so they are no random sample of the wrong ones.
    once_correct = [one.rollout for one in corrections.listed(db) if one.correct_before]
    decision[np.isin(numbers, once_correct)] = UNDECIDED
    group = snapshot.group_of[wrong]
    return WrongAnswers(
        *(
            np.bincount(group[rows], minlength=len(groups.size))
            for rows in (slice(None), decision == 1, decision == 0)
        )
    )


def _holds(gap: Figure | None) -> bool | None:
    if gap is None or gap["low"] <= 0 < gap["high"]:
        return None
    return gap["low"] > 0


def theorem(db: Database, analysis: Analysis, curves: Sequence[ShownCurve]) -> Iterator[Theorem]:
    if analysis.column is None:
        return
    everywhere = _wrong_answers(db, analysis, analysis.column)
    for number, curve, groups, _ in curves:
        span = analysis.population.curve_groups[number]
        # The theorem assumes a learnable group: without both rewards there is no advantage.
        learnable = (groups.correct > 0) & (everywhere.total[span] > 0)
        wrong = WrongAnswers(*(column[span][learnable] for column in everywhere))
        judged = int(wrong.sound.sum() + wrong.flawed.sum())
        if not judged or (sound := analysis.successes_in(number, MAJORITY)) is None:
            continue
        sound, rng = sound[learnable], analysis.population.rng("theorem", number)
        exact = judged == wrong.total.sum() and (sound.least == sound.most).all()
        draws = sound.drawn.shape[1] if sound.drawn.shape[1] > 1 else draws_for(len(analysis.votes))
        figures: dict[str, Figure | None] = {}
        for name, values in theorem_draws(
            groups.correct[learnable], sound.drawn, wrong, draws, rng
        ).items():
            if exact:
                figures[name] = None if np.isnan(values[0]) else known(values[0])
            else:
                reach = float(np.abs(np.nan_to_num(values)).max(initial=1))
                figures[name] = summarise(values, 0 if name in SHARES else -reach, reach)
        yield {
            **keys_of(curve),
            "problems": int(learnable.sum()),
            "wrong": int(wrong.total.sum()),
            "wrong_judged": judged,
            "p_c": figures["p_c"],
            "alpha": figures["alpha"],
            "beta": figures["beta"],
            "gap": figures["gap"],
            "sigma": figures["sigma"],
            "advantage_sound": figures["advantage_sound"],
            "advantage_flawed": figures["advantage_flawed"],
            "predicted_sound": figures["predicted_sound"],
            "predicted_flawed": figures["predicted_flawed"],
            "holds": _holds(figures["gap"]),
        }
