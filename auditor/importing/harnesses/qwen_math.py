"""Qwen2.5-Math's evaluation, and simpleRL's, which derives from it."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.importing.harnesses.harness import Harness, Values

# <model>/<benchmark>/<split>_<prompt>_<samples>_seed<seed>_t<temperature>_s<start>_e<end>.jsonl
_NAME = re.compile(r"[^_]+_(.+)_-?\d+_seed\d+_(t[\d.]+)_s\d+_e-?\d+")


class QwenMath(Harness):
    name = "Qwen2.5-Math"
    keys = frozenset({"question", "gt", "code"})
    paths: ClassVar = {
        "problem_id": "idx",
        "problem": "question",
        "gold": "gt",
        "response": "code",
        "correct": "score",
        "finish_reason": "finish_reason",
    }

    @classmethod
    def recognises(cls, record: Values) -> bool:
        return super().recognises(record) and isinstance(record["code"], list)

    def prepare(self, head: Sequence[Values]) -> None:
        if named := _NAME.fullmatch(self.file.bare.stem):
            folder = self.file.path.absolute().parent
            model = folder.parent
            self.origin = model.parent if model.name == "math_eval" else model
            self.benchmark, self.variant = folder.name, " ".join(named.groups())

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        # Its `solution` and `answer` are the reference, and its `query` repeats the question.
        return self.mapped(record, "solution", "gt_cot", "answer", "query", "system")
