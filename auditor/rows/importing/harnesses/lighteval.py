"""lighteval: `details/<model>/<time>/details_<task>_<time>.parquet`."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.format.columns import dig, unpacked
from auditor.rows.importing.harnesses.harness import Harness, Values

_NAME = re.compile(r"details_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)")


class Lighteval(Harness):
    name = "lighteval"
    keys = frozenset({"doc", "model_response", "metric"})
    paths: ClassVar = {"problem_id": "doc.id", "response": "model_response.text"}

    def prepare(self, head: Sequence[Values]) -> None:
        if not any(self._responses(record) for record in head):
            raise self.no_cots("its task compares likelihoods. Import a generative task")
        self._model = None
        named = _NAME.fullmatch(self.file.stem)
        if not named:
            return
        task, time = named.groups()
        self.benchmark = re.sub(r"\|\d+$", "", task).rpartition("|")[2]  # from suite|name|shots
        folder = self.file.path.absolute().parent
        if folder.name == time:
            self.origin = folder.parent
            self._model = self.origin.as_posix().partition("/details/")[2] or None

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        indexes = _flat(dig(record, "doc.gold_index"))
        return self._draft(record, record.get("metric"), place) | {
            "problem": dig(record, "doc.original_query") or dig(record, "doc.query"),
            "gold": _golds([dig(record, f"doc.choices.{index}") for index in indexes]),
            "reasoning": dig(record, "model_response.reasonings") or None,
        }

    def _responses(self, record: Values) -> list[str | None]:
        listed = _flat(unpacked(dig(record, self.paths["response"])) or [])
        return [response for response in listed if isinstance(response, str | None)]

    def _draft(self, record: Values, metrics: Any, place: str) -> dict[str, Any]:
        responses = self._responses(record)
        # With several samples, each metric is of them all.
        correct = self.chosen_score(metrics, place) if len(responses) == 1 else None
        return self.mapped(record) | {"run": self._model, "response": responses, "correct": correct}


class OlderLighteval(Lighteval):
    """Earlier releases write flat columns, and some turn each value into its text."""

    keys = frozenset({"example", "full_prompt", "predictions", "metrics"})
    paths: ClassVar = {"problem": "example", "response": "predictions"}

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        golds = _golds(unpacked(record.get("gold")))
        return self._draft(record, unpacked(record.get("metrics")), place) | {"gold": golds}


def _flat(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [leaf for item in value for leaf in _flat(item)]
    return [value]


def _golds(listed: Any) -> list[Any] | None:
    return [gold for gold in _flat(listed) if gold is not None] or None


class LightevalResults(Harness):
    keys = frozenset({"config_general", "results"})

    def prepare(self, head: Sequence[Values]) -> None:
        raise self.no_cots(
            "lighteval writes them to details/<model>/<time>/details_<task>_<time>.parquet,"
            " when run with --save-details",
            companion=any((up / "details").is_dir() for up in self.file.path.absolute().parents),
        )
