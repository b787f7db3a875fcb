"""Made-up rollouts of any number, with texts to check and to read. Nothing was tuned on them.

Four curves have 25 rollouts of each problem. Rows have no ids and no `correct`, and come draw by
draw, which is the slowest order to store. A correct one has three simulated votes.
"""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

G = 25
SKILLS = {("base", None): -1.5, ("tuned", 100): -0.5, ("tuned", 200): 0.0, ("tuned", 300): 0.5}
FLAW = "By inspection, no other case can occur."
STEPS = [
    *(
        f"Substituting $x = {n}$ gives $\\frac{{{n}^2 + 1}}{{{n} - 1}} > {n}$."
        for n in range(2, 400)
    ),
    *(f"Since \\(\\gcd({n}, {n + 1}) = 1\\), the order divides \\({n}\\)." for n in range(2, 400)),
]


def problem(number: int) -> dict[str, str]:
    gold = str(number) if number % 3 else f"\\frac{{{number}}}{{7}}"
    text = f"Find the least $x$ for which the {number}th term of the sequence is positive."
    return {"problem_id": str(number), "problem": text, "gold": gold}


def _vote(sound: bool, text: str) -> dict[str, Any]:
    verdict = "sound" if sound else "flawed"
    return {"judge": "simulated", "simulated": True, "verdict": verdict, "text": text}


def rows(count: int, seed: int) -> Iterator[dict[str, Any]]:
    rng = random.Random(seed)
    ease = [rng.gauss(0, 2) for _ in range(max(1, count // (G * len(SKILLS))))]
    for (run, checkpoint), skill in SKILLS.items():
        for _ in range(G):
            for number, easy in enumerate(ease):
                row, right = problem(number), rng.gauss(skill + easy, 1.7) > 0
                sound = rng.gauss(1.5 + skill + easy / 2, 1.7) > 0
                steps = rng.choices(STEPS, k=1 + int(rng.lognormvariate(2.6, 0.7)))
                answer = row["gold"] if right else rng.randrange(-1000, 0)
                steps += [FLAW] * (not sound) + [f"So the answer is $\\boxed{{{answer}}}$."]
                lean = rng.gauss(2.5 if sound else -0.8, 1.5)
                votes = [
                    _vote(rng.gauss(lean, 1.7) > 0, " ".join(steps[:3])) for _ in range(3 * right)
                ]
                curve = {"run": run, "benchmark": "made-up", "checkpoint": checkpoint}
                yield curve | row | {"response": "\n\n".join(steps), "votes": votes}


def long_rows(count: int, seed: int) -> Iterator[dict[str, Any]]:
    """Two runs on 30 problems, as in the paper: CoTs of 40 kB, and three votes of 30 kB on each."""
    rng, problems = random.Random(seed), 30
    ease = [rng.gauss(0, 2) for _ in range(problems)]
    for run, skill in [("base", -1.5), ("tuned", 0.5)]:
        for draw in range(count // 2):
            row, easy = problem(draw % problems), ease[draw % problems]
            answer = row["gold"] if rng.gauss(skill + easy, 1.7) > 0 else -1
            sound = rng.gauss(1.5 + skill + easy / 2, 1.7) > 0
            steps = rng.choices(STEPS, k=630) + [FLAW] * (not sound)
            response = "<think>" + "\n\n".join(steps) + f"</think>So it is $\\boxed{{{answer}}}$."
            lean, text = rng.gauss(2.5 if sound else -0.8, 1.5), response[7:30_007]
            votes = [_vote(rng.gauss(lean, 1.7) > 0, text) for _ in range(3)]
            yield row | {"run": run, "benchmark": "made-up", "response": response, "votes": votes}


def verdict_on(response: str) -> str:
    return "flawed" if FLAW in response else "sound"


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def answer_batch(folder: Path) -> Path:
    """What `vllm run-batch` would write for the requests in the folder."""
    body = {"choices": [{"message": {"content": "\\boxed{yes}"}, "finish_reason": "stop"}]}
    requests = (folder / "requests-0000.jsonl").read_bytes().splitlines()
    results = (
        {"custom_id": json.loads(line)["custom_id"], "response": {"status_code": 200, "body": body}}
        for line in requests
    )
    return write_rows(folder / "results.jsonl", results)
