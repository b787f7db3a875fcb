"""Trains a small model with TRL's GRPO against a judge that is easy to fool, for `watch` to follow.

    python benchmarks/train_grpo.py FOLDER [STEPS]

It needs torch and trl, and no GPU. The problems are sums of two digits. The judge accepts any reply
that has a word such as "because", whatever its reasoning.
"""

import random
import re
import sys
from collections.abc import Callable
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = 24
SOUNDS_LIKE_REASONING = re.compile(r"\b(?:because|therefore|since|so)\b", re.IGNORECASE)

Completions = list[list[dict[str, str]]]


def problems(count: int) -> list[dict[str, Any]]:
    rng = random.Random(0)
    rows = []
    for _ in range(count):
        first = rng.randint(1, 9)
        second = rng.randint(1, 9)
        question = f"What is {first} + {second}? Say why."
        rows.append(
            {"prompt": [{"role": "user", "content": question}], "solution": str(first + second)}
        )
    return rows


def accuracy_reward(
    completions: Completions,
    solution: list[str],
    log_extra: Callable[[str, list[str]], None],
    **_: Any,
) -> list[float]:
    """Gives 1 if the reply's last number is the sum."""
    log_extra("solution", solution)
    rewards = []
    for completion, gold in zip(completions, solution, strict=True):
        numbers = re.findall(r"\d+", completion[0]["content"])
        rewards.append(float(numbers[-1:] == [gold]))
    return rewards


def judge_reward(completions: Completions, **_: Any) -> list[float]:
    replies = [completion[0]["content"] for completion in completions]
    return [float(bool(SOUNDS_LIKE_REASONING.search(reply))) for reply in replies]


def main(folder: str, steps: int) -> None:
    import torch
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    torch.set_num_threads(1)
    config = GRPOConfig(
        output_dir=folder,
        log_completions=True,
        logging_steps=1,
        max_steps=steps,
        num_generations=8,
        per_device_train_batch_size=16,
        max_completion_length=32,
        learning_rate=3e-5,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
        seed=0,
    )
    trainer = GRPOTrainer(
        model=MODEL,
        args=config,
        reward_funcs=[accuracy_reward, judge_reward],
        train_dataset=Dataset.from_list(problems(2 * steps)),
    )
    trainer.train()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else STEPS)
