"""lm-evaluation-harness: `samples_<task>_<time>.jsonl`, beside `results_<time>.json`."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.format.columns import COLUMN_ALIASES, dig, plain_name, unpacked
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.choices import OPTIONS, options_of
from auditor.rows.importing.files import InputFile, read_table
from auditor.rows.importing.harnesses.harness import Harness, Values
from auditor.rows.importing.prompts.messages import prompt_text
from cot_audit_judge.answers.choices import options_in

_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)")
SHORTEST_PASSAGE = 30


class LmEval(Harness):
    name = "lm-eval"
    keys = frozenset({"doc_id", "doc", "target", "resps"})
    paths: ClassVar = {"problem_id": "doc_id", "gold": "target", "response": "resps.0"}
    dataset_row = "doc"

    def prepare(self, head: Sequence[Values]) -> None:
        if isinstance(dig(head[0], "resps.0.0"), list):
            raise self.no_cots("its task compares likelihoods. Import a `generate_until` task")
        self._model: str | None = None
        self._filters: list[str] = []  # a document appears once for each
        self._metrics: set[str] = set()
        if named := _NAME.fullmatch(self.file.stem):
            self.benchmark, self.origin = named[1], self.file.path.absolute().parent
            if results := self.beside(f"results_{named[2]}.json"):
                for _, about in read_table(InputFile(results, str(results))):
                    self._model = _model_name(about)
                    if re.search(r"think_end_token'?[=:](?! ?None)", str(dig(about, "config"))):
                        self.notes.say(
                            f"{self.file.title} lacks the model's thinking, which lm-eval removes"
                            " when given think_end_token. Only the final replies can be judged. To"
                            " audit the thinking, evaluate again without that argument."
                        )
            else:  # nothing then says that two evaluations in a folder are of one model
                self.variant = named[2]

    def draft(self, record: Values, place: str) -> dict[str, Any] | None:
        name, wanted = str(record.get("filter", "none")), self.options.scorer
        metrics = [str(metric) for metric in dig(record, "metrics") or [] if metric in record]
        metrics = metrics or [metric for metric in ["exact_match"] if metric in record]
        self._metrics.update(metrics)
        if name not in self._filters:
            self._filters.append(name)
        if name != (self._filters[0] if wanted in (None, *metrics) else wanted):
            return None
        draft = self.mapped(record, "filter", "doc_hash", "prompt_hash", "target_hash", *metrics)
        # With repeats, the metric is of their majority or of the first, not of each.
        if metrics and isinstance(draft["response"], list) and len(draft["response"]) == 1:
            metric = metrics[0] if wanted == name else self.choose(metrics, "metric")
            draft["correct"] = self.grade(record[metric], place)
        problem, doc = _problem(record), record["doc"]
        if isinstance(doc, dict) and problem and options_in(problem):  # `target` may be an index
            draft[OPTIONS] = options_of(doc, typed=False)
        return draft | {"problem": problem, "run": self._model}

    def finish(self) -> None:
        if self.options.scorer not in self._metrics:
            self.choose(self._filters, "filter")


def _model_name(results: Any) -> str | None:
    name, arguments = dig(results, "model_name"), dig(results, "config.model_args")
    revision = re.search(r"\brevision'?[=:] ?'?([^,'}]+)", str(arguments))
    return f"{name}@{revision[1]}" if name and revision and revision[1] != "main" else name or None


def _problem(record: Values) -> Any:
    """The prompt from where this document begins in it, which leaves out the examples."""
    is_list = isinstance(record.get("arguments"), list)  # as older versions write it
    prompt = dig(record, "arguments.0.0" if is_list else "arguments.gen_args_0.arg_0")
    if isinstance(prompt, list) and len(prompt) == 1:  # an API model's messages, as JSON
        prompt = unpacked(prompt[0])
    doc = record.get("doc")
    texts = {
        plain_name(name): value.strip()
        for name, value in (doc.items() if isinstance(doc, dict) else ())
        if isinstance(value, str) and value.strip()
    }
    question = next((texts[name] for name in COLUMN_ALIASES["problem"] if name in texts), None)
    try:
        prompt = prompt_text(prompt) if prompt else ""
    except ValueError as expected:
        raise FieldError("arguments", f"must hold {expected}") from None
    if question is None or question not in prompt:
        return prompt or question
    parts = [question, *(t for t in texts.values() if len(t) >= SHORTEST_PASSAGE and t in prompt)]
    return prompt[min(map(prompt.rfind, parts)) :]


class LmEvalResults(Harness):
    keys = frozenset({"results", "configs", "versions"})

    def prepare(self, head: Sequence[Values]) -> None:
        time = self.file.stem.removeprefix("results_")
        raise self.no_cots(
            f"lm-eval writes them to samples_<task>_{time}.jsonl, when run with --log_samples",
            companion=bool(self.beside("samples_", f"_{time}.jsonl")),
        )
