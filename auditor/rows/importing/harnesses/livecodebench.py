"""LiveCodeBench: `<model>/<scenario>_<n>_<temperature>_eval_all.json`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.importing.harnesses.harness import Harness, Values


class LiveCodeBench(Harness):
    name = "LiveCodeBench"
    keys = frozenset({"question_content", "output_list"})
    paths: ClassVar = {
        "problem_id": "question_id",
        "problem": "question_content",
        "response": "output_list",
        "correct": "graded_list",
    }

    def prepare(self, head: Sequence[Values]) -> None:
        if "graded_list" not in head[0] and "correct" not in self.options.fields:
            graded = f"{self.file.stem}_eval_all.json"
            raise self.no_cots(
                f"it lacks the results of the tests. Import {graded}, which --evaluate writes",
                companion=bool(self.beside(graded)),
            )
        self.task = "code"
        if self.file.stem.startswith("Scenario."):
            self.origin = self.file.path.absolute().parent
            self.benchmark = "livecodebench"
            self.variant = self.file.stem.removeprefix("Scenario.").removesuffix("_eval_all")

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        draft = self.mapped(record, "starter_code", "pass@1")
        starter = record.get("starter_code")
        if starter:
            draft["problem"] = f"{draft['problem']}\n\n```python\n{starter}\n```"
        return draft
