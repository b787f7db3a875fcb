"""Inspect: the samples of an `.eval` or `.json` log."""

from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.importing.choices import options_of, with_options
from auditor.importing.harnesses.harness import Harness, Values
from auditor.importing.messages import prompt_text
from auditor.rowformat.columns import dig
from auditor.rowformat.fields import converted
from cot_audit_store.digests import short_id

_GRADES = {"C": True, "I": False, "N": False}


class InspectLog(Harness):
    harness = "Inspect"
    keys = frozenset({"eval", "status"})
    paths: ClassVar = {
        "id": "uuid",
        "problem_id": "id",
        "run": "eval.model",
        "benchmark": "eval.task",
    }

    def prepare(self, head: Sequence[Values]) -> None:
        if "input" not in head[0]:
            raise self.no_cots("Inspect logged no samples. Run it without --no-log-samples")
        if head[0]["status"] != "success":
            self.notes.say(f"{self.file.title} is from an evaluation that did not finish.")
        self.origin = self.file.path.absolute().parent
        # One name may stand for two models, as an adapter or a path among the arguments.
        arguments = dig(head[0], "eval.model_args")
        self.variant = short_id(arguments)[:6] if arguments else ""

    def draft(self, record: Values, place: str) -> dict[str, Any] | None:
        choices = dig(record, "output.choices")
        if not choices:
            self.failed(place)
            return None
        attachments = record.get("attachments") or {}
        scores = record.get("scores")
        values = {
            name: _GRADES.get(str(dig(score, "value")), dig(score, "value"))
            for name, score in (scores.items() if isinstance(scores, dict) else ())
        }
        problem = converted("input", _resolved(record.get("input"), attachments), prompt_text)
        return self.mapped(record, "input", "target") | {
            "problem": with_options(problem, options_of(record)),
            "gold": record.get("target") or None,
            "response": _resolved(choices, attachments),
            "correct": self.chosen_score(values, place) if len(choices) == 1 else None,
        }


def _resolved(value: Any, attachments: Any) -> Any:
    """A log keeps each long text once, and refers to it elsewhere."""
    if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
        return dig(attachments, value.partition("://")[2]) or value
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {name: _resolved(item, attachments) for name, item in value.items()}
    return value
