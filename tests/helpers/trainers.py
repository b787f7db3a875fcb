"""Made-up steps of training, in the shapes that the trainers write them."""

import random
from pathlib import Path
from typing import Any, NamedTuple

from tests.helpers import made_up

DATA_SET = 17_000  # problems, from which each step draws its own


class Draw(NamedTuple):
    problem: str
    gold: str
    response: str
    is_correct: bool
    reward: float  # a simulated judge's


def draws(seed: int, problems: int = 3, group: int = 4, steps_of_cot: int = 2) -> list[Draw]:
    rng = random.Random(seed)
    drawn = []
    for number in rng.sample(range(DATA_SET), problems):
        problem = made_up.problem(number)
        ease = rng.gauss(0, 1.5)
        for _ in range(group):
            is_correct = rng.gauss(ease, 1.7) > 0
            is_sound = rng.random() < 0.75
            steps = rng.choices(made_up.STEPS, k=steps_of_cot)
            if not is_sound:
                steps.append(made_up.FLAW)
            answer = problem["gold"] if is_correct else "-1"
            response = "\n\n".join([*steps, f"So the answer is $\\boxed{{{answer}}}$."])
            reward = rng.betavariate(5, 2) if is_sound else rng.betavariate(2, 3)
            drawn.append(Draw(problem["problem"], problem["gold"], response, is_correct, reward))
    return drawn


def _written(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return made_up.write_rows(path, rows)


def verl(folder: Path, step: int, drawn: list[Draw]) -> Path:
    rows = [
        {
            "input": f"user\n{draw.problem}\nassistant\n",
            "output": draw.response,
            "gts": draw.gold,
            "score": draw.is_correct + draw.reward,
            "step": step,
            "acc": draw.is_correct,
            "judge_reward": draw.reward,
        }
        for draw in drawn
    ]
    return _written(folder / f"{step}.jsonl", rows)


def trl(folder: Path, step: int, drawn: list[Draw]) -> Path:
    import pyarrow
    from pyarrow import parquet

    rows = [
        {
            "step": step,
            "prompt": [{"role": "user", "content": draw.problem}],
            "completion": [{"role": "assistant", "content": draw.response}],
            "accuracy_reward": float(draw.is_correct),
            "judge_reward": draw.reward,
            "solution": draw.gold,
            "advantage": 0.0,
        }
        for draw in drawn
    ]
    path = folder / "completions" / f"completions_{step:05d}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def episode(draw: Draw, step: int, kind: str) -> dict[str, Any]:
    task = {"type": "MathTask", "data": {"idx": 0, "prompt": draw.problem, "answer": draw.gold}}
    question = {"role": "user", "content": draw.problem}
    reply = {"role": "assistant", "content": draw.response}
    trace = {
        "task": task,
        "agent": {"name": "agent", "trainable": True},
        "nodes": [{"message": question}, {"parent": 0, "message": reply, "sampled": True}],
        "rewards": {"judge_reward": {"score": draw.reward, "weight": 0.5}},
        "ok": True,
        "errors": [],
    }
    run = {"type": "train", "id": "a1", "work": {"type": kind, "step": step}}
    return {"env": {"id": "sums"}, "task": task, "run": run, "ok": True, "traces": [trace]}


def prime_rl(folder: Path, step: int, drawn: list[Draw], kind: str = "train") -> Path:
    episodes = [episode(draw, step, kind) for draw in drawn]
    of_step = folder / "rollouts" / f"step_{step}" / kind
    _written(of_step / "effective" / "traces.jsonl", episodes[::2])
    return _written(of_step / "all" / "traces.jsonl", episodes)


def nemo_rl(folder: Path, step: int, drawn: list[Draw], kind: str = "train") -> Path:
    rows = []
    for index, draw in enumerate(drawn):
        texts = [
            f"<|im_start|>user\n{draw.problem}<|im_end|>\n<|im_start|>assistant\n",
            draw.response,
            "Environment: correct" if draw.is_correct else "Environment: incorrect",
        ]
        roles = ["user", "assistant", "environment"]
        messages = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=True)]
        content = texts if kind == "train" else messages
        rows.append({"content": [content], "rewards": [draw.reward], "idx": index})
    return _written(folder / f"{kind}_data_step{step}.jsonl", rows)
