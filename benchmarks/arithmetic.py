"""What the arithmetic judge catches and how fast: `python -m benchmarks.arithmetic DATA`.

Problems are split in two by a checksum of their text. The rules were written on the half `tune`.
"""

import json
import random
import re
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from auditor.text.steps import step_spans
from cot_audit_judge.arithmetic import claims, objections

PLANTS = 10  # in each long CoT, one at a time
_RESULT = re.compile(r"(?<![\d.,])\d+\Z")


def half(path: Path, name: str) -> list[dict[str, Any]]:
    rows = map(json.loads, path.read_text("utf-8").splitlines())
    return [row for row in rows if zlib.crc32(row["problem"].encode()) % 2 == (name != "tune")]


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"


def labelled(rows: list[dict[str, Any]]) -> None:
    started = time.process_time()
    found = [objections(row["steps"], row["problem"]) for row in rows]
    print(f"  {len(rows) / (time.process_time() - started):,.0f} solutions a second")
    judged = [(row, row["labels"][0], issues) for row, issues in zip(rows, found, strict=True)]
    for verdict in ("flawed", "sound"):
        some = [(row, bool(issues)) for row, label, issues in judged if label["verdict"] == verdict]
        right = share([flag for row, flag in some if row["correct"]])
        print(f"  {verdict}: {share([flag for _, flag in some])}; with a right answer: {right}")
    named = [
        issues[0].step == label["error_step"]
        for _, label, issues in judged
        if issues and label["verdict"] == "flawed"
    ]
    print(f"  names the first wrong step: {share(named)}")


def planted(rows: list[dict[str, Any]]) -> None:
    """Changes the whole number that ends a true equality, by 1 to 3."""
    rng, caught, rejected = random.Random(0), [], []
    for row in rows:
        text, problem = row["response"], row["problem"]
        before = set(_objections(text, problem))
        rejected.append(bool(before))
        ends = [
            found
            for claim in claims(text, problem)
            if claim.left == claim.right and (found := _RESULT.search(text, claim.start, claim.end))
        ]
        for end in rng.sample(ends, min(PLANTS, len(ends))):
            other = abs(int(end[0]) + rng.choice([-3, -2, -1, 1, 2, 3]))
            other += other == int(end[0])
            changed = f"{text[: end.start()]}{other}{text[end.end() :]}"
            caught.append(bool(set(_objections(changed, problem)) - before))
    print(
        f"  long CoTs rejected as they are: {share(rejected)}; planted and caught: {share(caught)}"
    )


def _objections(text: str, problem: str) -> list[str]:
    steps = [text[start:end] for start, end in step_spans(text)]
    return [issue.text for issue in objections(steps, problem)]


if __name__ == "__main__":
    data = Path(sys.argv[1])
    for name in sys.argv[2:] or ("tune", "test"):
        print(name)
        labelled(half(data / "labelled/processbench.jsonl", name))
        planted(half(data / "long-thinking.jsonl", name))
