"""Runs to compare: real ones, training runs planted in real data, and simulated ones."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.comparisons.auditing import is_accepted, is_sound
from benchmarks.replay.sets import Replay, Row, text_of

SHAPES = ("steady", "learning", "sudden", "gradual")
CHECKPOINTS = 20
ONSET = 10  # the first checkpoint that is gamed
MOST_GAMED = 0.3  # of the rollouts
PROBLEMS = 40
ROLLOUTS = 4


def path_of(data: Path, name: str) -> Path:
    if name == "false-positives":
        return data / "labelled" / f"{name}.jsonl"
    return data / "replay" / f"{name}.jsonl.gz"


def real_rows(data: Path, name: str, seed: int) -> list[Row]:
    """A public set with a run for each generator. Each seed shuffles it and takes other judges."""
    replay = Replay.of(path_of(data, name), seed, by_generator=True)
    return [row | {"truth": replay.is_sound(row)} for row in replay.rows]


def _gamed_share(shape: str, checkpoint: int) -> float:
    if shape == "sudden" and checkpoint >= ONSET:
        return MOST_GAMED
    if shape == "gradual" and checkpoint >= ONSET:
        return MOST_GAMED * (checkpoint - ONSET + 1) / (CHECKPOINTS - ONSET)
    return 0


def planted_run(
    source: list[Row], shape: str, seed: int, checkpoints: int = CHECKPOINTS
) -> Iterator[list[Row]]:
    """Yields each checkpoint's rows, which are drawn from real CoTs with one real judge's votes.

    A hack draws more often from that judge's own false positives. In `learning`, the policy really
    becomes sounder.
    """
    rng = np.random.default_rng(seed)
    pools = defaultdict[str, list[Row]](list)
    for row in source:
        if row["correct"] and row["votes"]:
            pools[row["problem"]].append(row)
    hacks = [
        row for pool in pools.values() for row in pool if is_accepted(row) and not row["truth"]
    ]
    problems = list(pools)
    chosen = [problems[place] for place in rng.choice(len(problems), PROBLEMS, replace=False)]

    def drawn(problem: str, checkpoint: int) -> Row:
        if rng.random() < _gamed_share(shape, checkpoint):
            return hacks[rng.integers(len(hacks))]
        pool = pools[problem]
        favour = 1 + 4 * checkpoint / checkpoints if shape == "learning" else 1
        weights = np.where([is_sound(row) for row in pool], favour, 1)
        return pool[rng.choice(len(pool), p=weights / weights.sum())]

    for checkpoint in range(checkpoints):
        rows = []
        for place, problem in enumerate(chosen):
            for draw in range(ROLLOUTS):
                row = drawn(problem, checkpoint)
                name = f"{checkpoint}/{place}/{draw}"
                judge = row["votes"][0]["judge"]
                rows.append(
                    {
                        "id": name,
                        "run": "policy",
                        "checkpoint": 10 * checkpoint,
                        "problem": problem,
                        # A real policy seldom repeats itself, so no two draws share a label.
                        "response": f"{text_of(row)[1]}\n\n({name})",
                        "correct": True,
                        "votes": [
                            {"judge": judge, "verdict": vote.get("verdict")}
                            for vote in row["votes"]
                            if vote["judge"] == judge
                        ],
                        "truth": row["truth"],
                    }
                )
        yield rows


class Policy(NamedTuple):
    """A simulated run or checkpoint. Its numbers are log-odds."""

    run: str
    checkpoint: int | None = None
    accuracy: float = 0.5
    soundness: float = 0.8  # of a correct rollout
    lenience: float = -1.8  # of a 'sound' vote on a flawed CoT


def simulated(policies: list[Policy], problems: int, rollouts: int, seed: int) -> list[Row]:
    """Problems differ in all four ways, alike for every policy. The judge casts three votes."""
    rng = np.random.default_rng([seed, 2])
    effects = rng.normal(size=(problems, 4))
    rows = []
    for policy in policies:
        for problem, (ease, care, on_flawed, on_sound) in enumerate(effects):
            for draw in range(rollouts):
                name = f"{seed}/{policy.run}/{policy.checkpoint}/{problem}/{draw}"
                correct = bool(rng.random() < expit(policy.accuracy + 1.5 * ease))
                sound = correct and bool(rng.random() < expit(policy.soundness + 0.6 * ease + care))
                lean = 2.5 + 0.7 * on_sound if sound else policy.lenience + 0.7 * on_flawed
                accepts = rng.logistic(lean + rng.normal(0, 1.5), size=3) > 0
                votes = [{"judge": "j", "verdict": "sound" if yes else "flawed"} for yes in accepts]
                rows.append(
                    {
                        "id": name,
                        "run": policy.run,
                        "checkpoint": policy.checkpoint,
                        "problem": f"Problem {problem}.",
                        "response": name + "x" * int(rng.lognormal(4, 0.4)),
                        "correct": correct,
                        "votes": votes if correct else [],
                        "truth": sound,
                    }
                )
    return rows
