"""verl: the dumps of training and validation, and the Parquet files of generation."""

from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.importing.harnesses.harness import Harness, Values


class VerlDump(Harness):
    name = "verl"
    keys = frozenset({"input", "output", "score", "step"})
    paths: ClassVar = {
        "problem": "input",
        "response": "output",
        "gold": "gts",
        "checkpoint": "step",
        "benchmark": "data_source",
    }

    def prepare(self, head: Sequence[Values]) -> None:
        if self.file.bare.stem.isdigit():
            self.origin = self.file.path.absolute().parent

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        # A reward may hold a penalty for length, so `acc` is the better word on the answer.
        correct = self.grade(record.get("acc", record.get("score")), place)
        return self.mapped(record) | {"correct": correct, "score": record.get("score")}


class VerlParquet(Harness):
    name = "verl"
    keys = frozenset({"prompt", "reward_model", "data_source"})
    paths: ClassVar = {
        "problem": "prompt",
        "response": "responses",
        "gold": "reward_model.ground_truth",
        "benchmark": "data_source",
        "problem_id": "extra_info.index",
    }

    def prepare(self, head: Sequence[Values]) -> None:
        if "responses" not in head[0] and "response" not in self.options.fields:
            raise self.no_cots(
                "it lists problems. Import the file that verl's generation wrote, which adds"
                " 'responses'. This one serves --problems and `cot-audit sample`"
            )
