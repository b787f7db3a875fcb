"""verifiers: `results.jsonl`, beside `metadata.json`. Its later versions write as prime-rl does."""

from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.format.columns import dig, unpacked
from auditor.rows.importing.conversations.messages import as_messages
from auditor.rows.importing.files import InputFile, read_document
from auditor.rows.importing.harnesses.harness import Harness, Values
from auditor.rows.importing.harnesses.trainer import Trainer, completion_of


class Verifiers(Trainer):
    """Its `reward` is a weighted sum, which may hold marks for the format."""

    name = "verifiers"
    keys = frozenset({"prompt", "completion", "reward"})
    paths: ClassVar = {"problem": "prompt", "response": "completion"}
    correct_names = (*Trainer.correct_names, "correct_answer", "correct_answer_reward_func")
    gold_names = tuple(name for name in Trainer.gold_names if name != "correct_answer")

    @classmethod
    def recognises(cls, record: Values, file: InputFile) -> bool:
        is_numbered = "example_id" in record or {"id", "task"} <= record.keys()
        is_chat = as_messages(record.get("prompt")) is not None
        return super().recognises(record, file) and is_numbered and is_chat

    def prepare(self, head: Sequence[Values]) -> None:
        super().prepare(head)
        self._model = None
        path = self.beside("metadata.json") if self.file.stem == "results" else None
        if path:
            self.origin = self.file.path.absolute().parent
            about = read_document(path)
            self._model = dig(about, "model")
            self.benchmark = dig(about, "env_id") or dig(about, "env")

    def _column_for(self, field: str, names: Sequence[str]) -> str | None:
        column = super()._column_for(field, names)
        is_blank = all(record.get(column or "") in (None, "") for record in self.head)
        return None if is_blank else column  # it writes an empty `answer` where there is none

    def draft(self, record: Values, place: str) -> dict[str, Any] | None:
        if not unpacked(record.get("completion")):
            self.failed(place)
            return None
        draft = self.graded(record, place)
        draft["problem_id"] = record.get("example_id", record.get("id"))
        draft["response"] = completion_of(record["completion"])
        draft["run"] = self._model
        return draft


class VerifiersMetadata(Harness):
    keys = frozenset({"model", "num_examples", "rollouts_per_example"})

    def prepare(self, head: Sequence[Values]) -> None:
        raise self.no_cots(
            "verifiers writes them to results.jsonl", companion=bool(self.beside("results.jsonl"))
        )
