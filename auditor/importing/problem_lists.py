"""Files that list problems: what `sample` answers, and what `--problems` fills rows from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from auditor.importing.choices import (
    OPTIONS,
    Options,
    choice_gold,
    options_of,
    with_letter_golds,
    with_options,
)
from auditor.importing.files import InputFile, SheetRow, read_table
from auditor.importing.messages import prompt_text
from auditor.importing.problems import identify
from auditor.importing.prompts.parts import with_input, with_passage
from auditor.rowformat import fields as kinds
from auditor.rowformat.columns import COLUMN_ALIASES, dig
from auditor.rowformat.fields import FieldError, Fields
from cot_audit_judge.answers import gold_answer, same_gold
from cot_audit_judge.answers.choices import FIRST_INDEX, options_in
from cot_audit_store.errors import AuditError

_PATHS = {
    "id": (*COLUMN_ALIASES["problem_id"], "id", "extra_info.index", "extra_info.id"),
    "problem": (*COLUMN_ALIASES["problem"], "messages", "body.messages", "body.prompt"),
    "gold": (*COLUMN_ALIASES["gold"], "reward_model.ground_truth", "final_answer"),
    "benchmark": COLUMN_ALIASES["benchmark"],
}


@dataclass(frozen=True, slots=True)
class ListedProblem:
    id: str | None
    text: str  # without any template or instructions
    gold: str | None
    benchmark: str | None
    stem: str = field(default="", compare=False)  # the question without its context and options
    options: Options | None = field(default=None, compare=False)
    extra: dict[str, Any] = field(default_factory=dict, compare=False)  # for its rollouts to keep
    fields: dict[str, Any] = field(default_factory=dict, compare=False)  # the row as it is


def _draft(record: Any, paths: dict[str, list[str]]) -> dict[str, Any]:
    values = Fields({name: dig(record, found[0]) for name, found in paths.items() if found})
    if paths["problem"]:
        values.rest["problem"] = with_input(values.rest["problem"], paths["problem"][0], record)
    stem = values.required("problem", prompt_text)
    options = options_of(record, typed=not isinstance(record, SheetRow))
    gold = values.rest.get("gold")
    if gold is None and options:
        gold = choice_gold(record)
    if gold is None and "\\boxed" in str(solution := dig(record, "solution")):
        gold = solution
    Fields({"gold": gold}).optional("gold", kinds.gold)
    question = stem if options_in(stem) else with_options(stem, options)
    return {
        "id": values.optional("id", kinds.name),
        "problem": identify(with_passage(question, record))[0],
        "gold": gold,
        "benchmark": values.optional("benchmark", kinds.name),
        "given": (identify(stem)[0], options, record),
    } | ({OPTIONS: options} if options else {})


def every_listed(path: Path) -> Iterator[tuple[str, ListedProblem]]:
    """Each row with its place, repeats included."""
    file, paths = InputFile(path, str(path)), dict[tuple[str, ...], dict[str, list[str]]]()
    last = ""

    def drafts() -> Iterator[tuple[str, dict[str, Any]]]:
        nonlocal last
        for last, record in read_table(file):
            columns = tuple(k for k, v in Fields(record).rest.items() if v is not None)
            if columns not in paths:
                paths[columns] = {
                    name: [one for one in usual if dig(record, one) is not None]
                    for name, usual in _PATHS.items()
                }
            yield last, _draft(record, paths[columns])

    try:
        for place, row in with_letter_golds(drafts()):
            gold, (stem, options, record) = Fields(row).optional("gold", kinds.gold), row["given"]
            extra = {FIRST_INDEX: row[FIRST_INDEX]} if FIRST_INDEX in row else {}
            named = (row["id"], row["problem"], gold and gold_answer(gold), row["benchmark"])
            yield place, ListedProblem(*named, stem, options, extra, record)
    except FieldError as error:
        raise file.error(last, str(error)) from None
    if not paths:
        raise AuditError(f"{path} has no rows.")


def read_problems(path: Path) -> list[ListedProblem]:
    """The distinct problems, each as it is first listed."""
    distinct: dict[int, tuple[str, ListedProblem]] = {}
    for place, problem in every_listed(path):
        first_place, first = distinct.setdefault(identify(problem.text)[1], (place, problem))
        if first.gold and problem.gold and not same_gold(first.gold, problem.gold):
            raise AuditError(
                f"{path}, {place}: field 'gold' is {problem.gold!r}, but {first_place} gives the"
                f" same problem the gold {first.gold!r}. Correct or remove one."
            )
    return [problem for _, problem in distinct.values()]
