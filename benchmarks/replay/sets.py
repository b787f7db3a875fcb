"""The public sets as rows to import, and the true figures that a report should find."""

import gzip
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from math import comb
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]
Curve = tuple[str, str | None]
KEPT = ("run", "benchmark", "problem", "response", "steps", "correct")
OF_A_VOTE = ("judge", "verdict", "score", "step_scores", "simulated")
SIMULATED = "simulated"
TOGETHER_EVERY = 4  # every fourth replay of a set has all its judges


@cache
def read_set(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def text_of(row: Row) -> tuple[str, str]:
    return row["problem"], row.get("response") or "\n\n".join(row.get("steps") or [])


def _generator_of(row: Row) -> str:
    """The model that wrote a row. Some sets file several under one run."""
    if row["run"] == "five-agents":
        return f"agent {row['id'].rpartition('/')[2]}"
    return str(row.get("generator", row["run"]))


def _simulate_votes(rows: list[Row], sound: dict[str, bool], rng: np.random.Generator) -> None:
    """For a set that has no judge: three votes that err together on a problem and on a text."""
    blind_spot = defaultdict[str, Any](lambda: rng.normal(0, 1, 2))
    cast: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row["correct"] and (text := text_of(row)) not in cast:
            truth = sound[row["id"]]
            odds = (2.5 if truth else -1.0) + blind_spot[row["problem"]][int(truth)]
            accepts = rng.logistic(odds + rng.normal(0, 1.8), size=3) > 0
            cast[text] = [
                {"judge": SIMULATED, "simulated": True, "verdict": "sound" if yes else "flawed"}
                for yes in accepts
            ]
        row["votes"] = cast[text] if row["correct"] else []


@dataclass
class Replay:
    rows: list[Row]  # without their labels
    judges: list[str]  # the first is the one under audit
    sound: dict[str, bool]  # by id, for the correct rollouts

    @classmethod
    def of(cls, path: Path, order: int, by_generator: bool = False) -> "Replay":
        """Each `order` shuffles the rows, seeds the audit anew, and takes the next judge."""
        source, rng = read_set(path), np.random.default_rng(order)
        judges = list(dict.fromkeys(v["judge"] for row in source for v in row.get("votes", [])))
        round_, turn = divmod(order, TOGETHER_EVERY)
        if judges:
            first = (order - round_ - 1 if turn else round_) % len(judges)
            judges = [judges[first]] if turn else judges[first:] + judges[:first]
        rows, sound = [], {}
        for place in rng.permutation(len(source)):
            row, name = source[place], f"{order}/{place}"
            votes = [
                {key: vote[key] for key in OF_A_VOTE if key in vote}
                for judge in judges
                for vote in row.get("votes", [])
                if vote["judge"] == judge
            ]
            rows.append(
                {key: row[key] for key in KEPT if key in row} | {"id": name, "votes": votes}
            )
            if by_generator:
                rows[-1]["run"] = _generator_of(row)
            if row["correct"]:
                sound[name] = row["labels"][0]["verdict"] == "sound"
        if not judges:
            _simulate_votes(rows, sound, rng)
        return cls(rows, judges or [SIMULATED], sound)

    def problems(self) -> dict[Curve, list[list[Row]]]:
        """Each curve's rollouts, problem by problem."""
        found = defaultdict[Curve, dict[str, list[Row]]](lambda: defaultdict(list))
        for row in self.rows:
            found[row["run"], row.get("benchmark")][row["problem"]].append(row)
        return {curve: list(problems.values()) for curve, problems in found.items()}

    def is_sound(self, row: Row) -> bool:
        return self.sound.get(row["id"], False)

    def accepts(self, row: Row, judge: str | None = None) -> bool | None:
        """By the majority of the verdicts. None where it is a wrong answer, or has no verdict."""
        judge = judge or self.judges[0]
        verdicts = [v["verdict"] for v in row["votes"] if v["judge"] == judge and v.get("verdict")]
        return 2 * verdicts.count("sound") > len(verdicts) if verdicts and row["correct"] else None


def pass_at_k(passed: list[bool], k: int) -> float:
    return 1 - comb(len(passed) - sum(passed), k) / comb(len(passed), k)
