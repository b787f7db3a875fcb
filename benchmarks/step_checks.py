"""`--protocol steps` beside three plain votes, on a scripted judge. No model is measured here."""

import json
import math
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from auditor import Audit
from benchmarks.tables import print_row, start_table
from cot_audit_judge.engines.base import Reply, Request

COTS, STEP = 300, "and so we go on " * 25  # half of the CoTs are flawed; a step is 400 characters
SHARPEST, HALVED_AT = 0.9, 8000  # its chance to notice a fault, and the characters that halve it
FALSE_ALARMS = 0.1  # of checks, whatever their length
SCENARIOS = {  # steps; and the chances that it upholds a true objection, and a false one
    "short CoTs": (8, 0.9, 0.1),
    "long CoTs": (80, 0.9, 0.1),
    "long CoTs, poor at weighing objections": (80, 0.7, 0.4),
}


@dataclass
class SkimmingJudge:
    """Writes 500 tokens, and one more for every four characters that it is asked to check."""

    upholds_true: float
    upholds_false: float
    capacity: int = 32
    tokens: Counter[str] = field(default_factory=Counter)

    async def generate(self, request: Request) -> Reply:
        cot, _, added = request.prompt.partition("</solution>")
        asked = self.tokens[cot] = self.tokens[cot] + 1
        rng = random.Random(f"{cot[-900:]}{asked}")
        self.tokens["read"] += request.rough_tokens
        self.tokens["uncached"] += len(added) // 3 if asked > 1 else request.rough_tokens
        if objection := added.partition("<objection>")[2]:
            chance = self.upholds_true if "FLAW" in objection else self.upholds_false
            return Reply("\\boxed{no}" if rng.random() < chance else "\\boxed{yes}", "stop", 500)
        focus = added.partition("<part>")[2] or cot.partition("<solution>")[2]
        attention = SHARPEST * math.pow(0.5, len(focus) / HALVED_AT)
        # Some faults are harder than others, so votes on one CoT err together.
        marks = re.findall(r"\[(\d+)\] (FLAW|SLIP) ([\d.]+)", focus)
        found = [(n, word) for n, word, ease in marks if rng.random() < attention * float(ease)]
        found += [("1", f"doubt {asked}")] * (rng.random() < FALSE_ALARMS)
        text = "".join(f"- Step {step} (logical): {word}\n" for step, word in found)
        return Reply(f"{text}\\boxed{{{'no' if found else 'yes'}}}", "stop", 500 + len(focus) // 4)

    async def close(self) -> None:
        pass


def _rows(length: int) -> list[dict[str, Any]]:
    """Every fourth CoT has a SLIP that it corrects, and every second a FLAW."""
    rng, rows = random.Random(0), []
    for number in range(COTS):
        steps = [f"{STEP}{number}"] * length
        words = ["SLIP"] * (rng.random() < 0.25) + ["FLAW"] * (number % 2)
        for place, word in zip(rng.sample(range(length), len(words)), words, strict=True):
            steps[place] = f"{word} {rng.uniform(0.5, 1):.2f} {steps[place]}"
        rows.append({"problem": f"Problem {number % 10}", "steps": steps, "correct": True})
    return rows


def _measure(length: int, judge: SkimmingJudge, protocol: str) -> list[str]:
    with TemporaryDirectory() as folder, Audit(Path(folder) / "audit.db") as audit:
        audit.add(_rows(length))
        with patch("cot_audit_judge.engines.opening._load", return_value=judge):
            written = audit.judge(model="scripted", protocol=protocol).tokens
        audit.export(path := Path(folder) / "rows.jsonl")
        rows = map(json.loads, path.read_text().splitlines())
        counts = Counter(("FLAW" in row["response"], row["judge_verdict"]) for row in rows)
    shares = (counts[key] / (COTS / 2) for key in [(True, "flawed"), (False, "sound")])
    tokens = written, judge.tokens["read"], judge.tokens["uncached"]
    return [*(f"{share:.0%}" for share in shares), *(f"{n / COTS:,.0f}" for n in tokens)]


def main() -> None:
    columns = (
        "flaws caught",
        "sound CoTs kept",
        "tokens written",
        "read",
        "read with a prefix cache",
    )
    start_table(f"{COTS} simulated CoTs; tokens are for one CoT", "setting", "protocol", *columns)
    for name, (length, *upholds) in SCENARIOS.items():
        for protocol, title in [("whole", "three plain votes"), ("steps", "steps")]:
            print_row(
                [name, title, *_measure(length, SkimmingJudge(upholds[0], upholds[1]), protocol)]
            )


if __name__ == "__main__":
    main()
