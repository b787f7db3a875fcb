"""Synthetic audits whose truth is known, for measuring the estimator and the queues.

A world is a base run and an RLVR run on the same problems. Its numbers are assumptions chosen
to resemble AIME at 1,024 samples a problem; they are not measurements of any model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from auditor.stats.arrays import Flags


@dataclass(frozen=True)
class Setting:
    """How the runs and the judge behave. Judge figures are log-odds of a 'sound' vote."""

    flawed_mean: float = -2.6
    sound_mean: float = 2.8
    problem_spread: float = 0.7  # a judge's blind spots, shared by all of a problem's rollouts
    rollout_spread: float = 1.8  # makes the votes on one rollout correlated
    guessed_problems: bool = True  # some problems are only ever answered by luck
    problems: int = 30
    samples: int = 1024
    votes: int = 3
    lucky_share: float = 0  # of the base run's problems: guessed right hundreds of times
    harshness: float = 0  # subtracted from the judge's log-odds on the base run
    checkpoints: int = 1  # of the RLVR run


SETTINGS = {
    "smooth": Setting(guessed_problems=False),
    "guessing": Setting(),
    "blind-spots": Setting(-1.2, 3.0, problem_spread=2.0, rollout_spread=2.2),
    "weak-judge": Setting(0.3, 1.6, rollout_spread=1.5),
}
HARD_SETTINGS = {
    "lucky-hundreds": Setting(lucky_share=0.25),
    "400x16": Setting(problems=400, samples=16),
    "useless-judge": Setting(1.0, 1.0),
    "harsh-on-base": Setting(harshness=2.5),
}

# Log-odds: mean and spread of a right answer, and the level of sound reasoning among them.
RUNS = {"base": (-4.6, 2.3, 0.3), "rlvr": (-0.8, 3.6, 2.0)}


@dataclass(frozen=True)
class Group:
    """The right-answer rollouts of one curve on one problem."""

    run: str
    checkpoint: int
    problem: int
    sound: Flags  # the truth, one flag a rollout
    votes: Flags  # rollouts x votes; True is a 'sound' vote


def make_world(setting: Setting, seed: int) -> list[Group]:
    rng = np.random.default_rng(seed)
    count = setting.problems
    ease = rng.normal(size=count)
    blind_spot = setting.problem_spread * rng.normal(size=(count, 2))
    groups = []
    for run, checkpoint in [("base", 0)] + [("rlvr", step) for step in range(setting.checkpoints)]:
        mean, spread, level = RUNS[run]
        accuracy = expit(mean + spread * (0.9 * ease + 0.44 * rng.normal(size=count)))
        trend = 0.55 * np.clip(logit(accuracy) + 2, -5, 3)
        soundness = expit(level + trend + rng.normal(0, 1.2, count))
        if setting.guessed_problems:
            soundness *= rng.random(count) >= expit(-3.2 - 0.7 * logit(accuracy))
        if setting.lucky_share and run == "base":
            lucky = rng.random(count) < setting.lucky_share
            accuracy[lucky], soundness[lucky] = rng.uniform(0.1, 0.5, lucky.sum()), 0
        for problem, right in enumerate(rng.binomial(setting.samples, accuracy)):
            sound = rng.random(right) < soundness[problem]
            lean = np.where(sound, setting.sound_mean, setting.flawed_mean).astype(float)
            lean += blind_spot[problem, sound.astype(int)] - setting.harshness * (run == "base")
            lean += rng.normal(0, setting.rollout_spread, right)
            votes = rng.random((right, setting.votes)) < expit(lean)[:, None]
            groups.append(Group(run, checkpoint, problem, sound, votes))
    return groups


def rollout_id(group: Group, index: int) -> str:
    return f"{group.run}@{group.checkpoint}/{group.problem}/{index}"


def truth_by_id(groups: list[Group]) -> dict[str, str]:
    return {
        rollout_id(group, index): "sound" if sound else "flawed"
        for group in groups
        for index, sound in enumerate(group.sound)
    }


def rows(groups: list[Group], samples: int, filler: str = "") -> Iterator[dict[str, Any]]:
    """The world in the row format. The truth is not in it."""
    for group in groups:
        for index in range(samples):
            right = index < len(group.sound)
            name = rollout_id(group, index)
            yield {
                "id": name,
                "run": group.run,
                "benchmark": "world",
                "checkpoint": group.checkpoint,
                "problem_id": str(group.problem),
                "problem": f"Problem number {group.problem}.",
                "gold": "1",
                "response": f"{filler}Rollout {name} gives \\boxed{{{int(right)}}}.",
                "correct": right,
                "votes": [
                    {"judge": "sim", "simulated": True, "verdict": "sound" if vote else "flawed"}
                    for vote in (group.votes[index] if right else [])
                ],
            }
