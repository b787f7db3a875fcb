"""Qwen2.5-Math's evaluation, and simpleRL's, which derives from it."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.importing.files import InputFile
from auditor.rows.importing.harnesses.harness import Harness, Values
from cot_audit_judge.answers import gold_answer
from cot_audit_judge.answers.notation import normalise
from cot_audit_judge.answers.plain import plainly_equal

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
    def recognises(cls, record: Values, file: InputFile) -> bool:
        return super().recognises(record, file) and isinstance(record["code"], list)

    def prepare(self, head: Sequence[Values]) -> None:
        named = _NAME.fullmatch(self.file.stem)
        if named:
            folder = self.file.path.absolute().parent
            model = folder.parent
            self.origin = model.parent if model.name == "math_eval" else model
            self.benchmark = folder.name
            self.variant = " ".join(named.groups())

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        # Its `solution` and `answer` are the reference, and its `query` repeats the question.
        draft = self.mapped(record, "solution", "gt_cot", "answer", "query", "system")
        intact = _intact_gold(record)
        if intact:
            self.notes.count(
                "Problems whose 'gt' the harness damaged, so that 'answer' is the gold",
                f"{record['gt']!r} for {intact!r} in {self.file.title}, {place}",
            )
            draft["gold"] = intact
            if not record["gt"]:  # against a gold of which nothing is left, a score says nothing
                draft["correct"] = None
        return draft


def _intact_gold(record: Values) -> str | None:
    """The harness strips what it takes for units, from `gt` and from the answers that it scores.

    `(a+5)` becomes `(+5)`, and "east" and "west" both become nothing.
    """
    answer = record.get("answer")
    tidied = str(record["gt"])
    if not isinstance(answer, str) or not answer.strip() or re.fullmatch("[A-J]", tidied):
        return None
    gold = re.sub(r"(?<=\d) \([a-z ]+\)$", "", gold_answer(answer))  # as ASDiv's "9 (apples)"
    if tidied and plainly_equal(normalise(gold), normalise(tidied)):
        return None
    return gold
