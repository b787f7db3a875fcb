"""NeMo-Skills: `eval-results/<benchmark>/output-rs<seed>.jsonl`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.importing.harnesses.harness import Harness, Values
from auditor.rowformat.columns import COLUMN_ALIASES


class NemoSkills(Harness):
    name = "NeMo-Skills"
    keys = frozenset({"generation", "expected_answer"})
    paths: ClassVar = {
        "problem_id": "id",
        "problem": "problem",
        "gold": "expected_answer",
        "response": "generation",
        "reasoning": "reasoning_content",
        "finish_reason": "finish_reason",
    }

    @classmethod
    def recognises(cls, record: Values) -> bool:
        only_scores = (
            "symbolic_correct" in record and not record.keys() & COLUMN_ALIASES["response"]
        )
        return super().recognises(record) or only_scores

    def prepare(self, head: Sequence[Values]) -> None:
        if "generation" not in head[0] and "response" not in self.options.fields:
            raise self.no_cots(
                "it has only scores. Import the output-rs<seed>.jsonl that has 'generation'"
            )
        if self.origin.name == "output":
            self.origin = self.origin.parent
            if self.origin.parent.name == "eval-results":
                self.benchmark, self.origin = self.origin.name, self.origin.parent.parent

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        names = ("symbolic_correct", "is_correct")
        correct = next((record[name] for name in names if name in record), None)
        return self.mapped(record, "reference_solution", *names) | {"correct": correct}
