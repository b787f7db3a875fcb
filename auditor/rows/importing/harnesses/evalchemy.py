"""Evalchemy: `results_<time>.json`, with each task's examples inside its results."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from auditor.rows.format.columns import dig
from auditor.rows.importing.files import Record
from auditor.rows.importing.harnesses.harness import Values
from auditor.rows.importing.harnesses.plain import PlainTable

MARK = "(evalchemy)"
_OPTION = re.compile(r", (?=[B-Z]\) )")


class Evalchemy(PlainTable):
    """An example is the data set's own row, so its columns are told as any table's are."""

    name = "Evalchemy"
    keys = frozenset({MARK})

    @classmethod
    def in_document(cls, document: Values) -> list[Record] | None:
        results = document.get("results")
        if not isinstance(results, dict):
            return None
        records: list[Record] = []
        for task, result in results.items():
            records += _records(task, result, document.get("model_name"))
        return records or None

    def prepare(self, head: Sequence[Values]) -> None:
        super().prepare(head)
        self.origin = self.file.path.absolute().parent

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        return super().draft({k: v for k, v in record.items() if k != MARK}, place)


def _records(task: str, result: Any, model: Any) -> Iterator[Record]:
    examples = dig(result, "examples")
    if not isinstance(examples, list):
        return
    for number, example in enumerate(examples, 1):
        if not isinstance(example, dict):
            continue
        row = example | {MARK: True, "run": model, "benchmark": task}
        options = row.pop("multiple_choice_string", None)
        if isinstance(options, str):
            # GPQA's own columns have the options before they were shuffled, and many notes.
            kept = (MARK, "run", "benchmark", "answer", "model_output", "model_outputs")
            problem = "\n".join([str(dig(row, "question")), "", *_OPTION.split(options)])
            row = {"question": problem} | {name: row[name] for name in kept if name in row}
        yield f"{task}, example {number}", row
