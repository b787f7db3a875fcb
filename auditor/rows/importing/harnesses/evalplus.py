"""EvalPlus: `<samples>_eval_results.json`. The problems are in the data set, not in this file."""

from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.format.columns import dig
from auditor.rows.importing.files import Record
from auditor.rows.importing.harnesses.harness import Harness, Values


class EvalPlus(Harness):
    name = "EvalPlus"
    keys = frozenset({"task_id", "solution", "base_status"})
    paths: ClassVar = {"problem_id": "task_id", "response": "solution"}

    @classmethod
    def in_document(cls, document: Values) -> list[Record] | None:
        if not isinstance(document.get("eval"), dict):
            return None
        records = []
        for task, samples in document["eval"].items():
            if dig(samples, "0.base_status"):
                for number, sample in enumerate(samples, 1):
                    records.append((f"{task}, sample {number}", sample))
        return records or None

    def prepare(self, head: Sequence[Values]) -> None:
        self.task = "code"
        name = self.origin.name.removesuffix("eval_results").rstrip("._")
        self.origin = self.origin.parent / name

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        passed = record["base_status"] == "pass" and record.get("plus_status") in ("pass", None)
        return self.mapped(record) | {"correct": passed}
