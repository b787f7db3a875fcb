"""Files that list problems: what `sample` answers, and what `--problems` fills rows from."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, combinations
from pathlib import Path
from typing import Any

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import COLUMN_ALIASES, dig, plain_name
from auditor.rows.format.fields import FieldError, Fields
from auditor.rows.importing.choices import (
    OPTIONS,
    GoldStyle,
    Options,
    choice_gold,
    options_of,
    with_letter_golds,
    with_options,
)
from auditor.rows.importing.files import InputFile, SheetRow, read_table
from auditor.rows.importing.harnesses.columns import is_prose, task_in, whole_solution
from auditor.rows.importing.harnesses.harness import reference_column
from auditor.rows.importing.harnesses.plain import CODE_COLUMNS
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.prompts.messages import prompt_text, with_input, with_passage
from auditor.rows.importing.summary import Notes
from cot_audit_judge.answers import gold_answer, same_gold
from cot_audit_judge.answers.choices import options_in
from cot_audit_store.errors import AuditError, Option, Part
from cot_audit_store.records import FIRST_INDEX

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
    task: str | None = field(default=None, compare=False)  # if the row states it or makes it plain
    reference: str | None = field(default=None, compare=False)
    file: str = field(default="", compare=False)  # the list's name
    stem: str = field(default="", compare=False)  # the question without its context and options
    options: Options | None = field(default=None, compare=False)
    extra: dict[str, Any] = field(default_factory=dict, compare=False)  # for its rollouts to keep
    fields: dict[str, Any] = field(default_factory=dict, compare=False)  # the row as it is


def _found(record: Any, name: str) -> tuple[str, Any]:
    """The first of the field's usual paths that leads to a value, and that value."""
    values = ((path, dig(record, path)) for path in _paths_in(tuple(record), name))
    return next((found for found in values if found[1] is not None), ("", None))


@lru_cache(maxsize=1024)
def _paths_in(columns: tuple[str, ...], name: str) -> list[str]:
    names = {*columns, *map(plain_name, columns)}
    return [path for path in _PATHS[name] if path in names or path.partition(".")[0] in names]


def _draft(record: dict[str, Any], file: InputFile) -> dict[str, Any]:
    """A row for `with_letter_golds`, which carries the problem but for its gold."""
    values = Fields({name: _found(record, name)[1] for name in _PATHS})
    column, text = _found(record, "problem")
    values.rest["problem"] = with_input(text, column, record) if column else None
    stem = values.required("problem", prompt_text)
    options = options_of(record, typed=not isinstance(record, SheetRow))
    gold = values.rest["gold"]
    if gold == record.get("reference") and is_prose(gold) and gold_answer(str(gold)) == gold:
        gold = None  # a worked solution with no final answer, as of a proof
    if gold is None and options:
        gold = choice_gold(record)
    if gold is None and "\\boxed" in str(solution := dig(record, "solution")):
        gold = solution
    written = Fields({"gold": gold}).optional("gold", kinds.gold)
    answer, worked = written and gold_answer(written), reference_column(record)
    is_code = answer is None and CODE_COLUMNS & record.keys()
    question = stem if options_in(stem) else with_options(stem, options)
    listed = ListedProblem(
        values.optional("id", kinds.name),
        identify(with_passage(question, record))[0],
        answer,
        values.optional("benchmark", kinds.name),
        task=task_in(record) or ("choice" if options else "code" if is_code else None),
        reference=kinds.text(record[worked]) if worked else whole_solution(written, answer),
        file=file.stem,
        stem=identify(stem)[0],
        options=options,
        fields=record,
    )
    row = {"listed": listed, "problem": listed.text, "gold": gold}
    return row | {OPTIONS: options} if options else row


def every_listed(path: Path) -> Iterator[tuple[str, ListedProblem]]:
    """Each row with its place, repeats included."""
    file, last = InputFile(path, str(path)), ""

    def drafts() -> Iterator[tuple[str, dict[str, Any]]]:
        nonlocal last
        for last, record in read_table(file):
            yield last, _draft(record if isinstance(record, dict) else Fields(record).rest, file)

    try:
        for place, row in with_letter_golds(drafts(), GoldStyle()):
            listed = row["listed"]
            if "source_gold" in row:  # it has become a letter
                extra = {FIRST_INDEX: 1} if FIRST_INDEX in row else {}
                listed = replace(listed, gold=row["gold"], extra=extra)
            yield place, listed
    except FieldError as error:
        raise file.error(last, *error.parts) from None
    if not last:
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


_WITH_SAMPLE_NUMBER = re.compile(r"(.+?)(?:[-_/:#]+(?:sample|seed|rs|s|n))?[-_/:#]*(?<!\d)\d+")
_NUMBERED = re.compile(r"(.*?)([-_/:#])(\d{1,9})")


class ProblemIndex:
    def __init__(self, paths: Iterable[Path], notes: Notes) -> None:
        self._notes = notes
        self._by_id: dict[str, list[ListedProblem]] = {}
        self._by_key: dict[int, ListedProblem] = {}
        self._by_stem: dict[int, set[int]] = {}
        self._joins: dict[int | None, list[list[ListedProblem]]] = {}
        self._in_order: list[list[ListedProblem]] = []
        for path in paths:
            self._in_order.append([problem for _, problem in every_listed(path)])
            for problem in self._in_order[-1]:
                key = identify(problem.text)[1]
                if key not in self._by_key or self._by_key[key].gold is None:
                    self._by_key[key] = problem
                self._by_stem.setdefault(identify(problem.stem)[1], set()).add(key)
                if problem.id is not None:
                    self._by_id.setdefault(problem.id, []).append(problem)

    def fill(self, draft: dict[str, Any], count: int | None) -> ListedProblem | None:
        """`count` is the number of problems, for a harness that numbers them from 0."""
        values = Fields(draft)
        name, gold = values.optional("problem_id", kinds.name), values.optional("gold", kinds.gold)
        if text := (draft.get("problem") or "").strip():
            listed = self._by_key.get(identify(text)[1]) or self._by_part(text, name)
            if listed is None:
                return None
        elif name := name or values.optional("id", kinds.name):
            listed = self._named(name, gold and gold_answer(gold), count)
        else:
            raise FieldError(
                "problem_id", "is missing, so ", Option("problems"), " cannot supply the text"
            )
        draft["problem"] = listed.text
        if gold is None:
            draft["gold"] = listed.gold or self._by_key[identify(listed.text)[1]].gold
        if name is None:
            draft["problem_id"] = listed.id
        if listed.reference and not draft.get("reference"):
            draft["reference"] = listed.reference
        return listed

    def _by_part(self, text: str, name: str | None) -> ListedProblem | None:
        """By an id and the question somewhere in the text, or by a question without its options."""
        for problem in self._by_id.get(name or "", []):
            if problem.stem in text:
                return problem
        keys = self._by_stem.get(identify(text)[1], set())
        if len(keys) > 1:
            raise FieldError(
                "problem",
                f"fits {len(keys)} problems in ",
                Option("problems"),
                ". Give the rows the list's ids",
            )
        return next((self._by_key[key] for key in keys), None)

    def _candidates(self, name: str, count: int | None) -> list[ListedProblem]:
        """By the id itself, then without a sample's number, then by a number at its end."""
        if name in self._by_id:
            return self._by_id[name]
        if (sampled := _WITH_SAMPLE_NUMBER.fullmatch(name)) and sampled[1] in self._by_id:
            return self._by_id[sampled[1]]
        numbered = _NUMBERED.fullmatch(name)
        if numbered is None or re.search(r"(?:^|[-_/:#])\d{1,3}(?:$|[-_/:#])", numbered[1]):
            return []  # with two numbers, either could be the problem's
        number = int(numbered[3])
        found = [*self._by_id.get(str(number), [])]
        if numbered[2] == "/":  # EvalHub's `AIME2025/7` counts the problems from 0
            found += [listed[number] for listed in self._joined(count) if number < len(listed)]
        if found:
            self._notes.say("Ids were matched to --problems by the number at their end.")
        return found

    def _joined(self, count: int | None) -> list[list[ListedProblem]]:
        """A data set may come in several files, which the harness numbers as one."""
        if count not in self._joins:
            lists = self._in_order
            runs = [
                list(chain(*lists[start:end]))
                for start, end in combinations(range(len(lists) + 1), 2)
            ]
            self._joins[count] = [run for run in runs if len(run) == count] or runs
        return self._joins[count]

    def _named(self, name: str, gold: str | None, count: int | None) -> ListedProblem:
        candidates = self._candidates(name, count)
        if not candidates:
            example = next(iter(self._by_id), None)
            ids = f"whose ids look like {example!r}" if example else "which has no 'id' column"
            raise FieldError(
                "problem_id", f"is {name!r}, which is not in ", Option("problems"), f", {ids}"
            )
        fitting = {
            identify(problem.text)[1]: problem
            for problem in candidates
            if not (gold and problem.gold) or same_gold(gold, problem.gold)
        }
        if len(fitting) == 1:
            return fitting.popitem()[1]
        if fitting:
            cause: list[Part] = [f"which fits {len(fitting)} problems in ", Option("problems")]
        else:
            cause = [
                f"with the gold {gold!r}, but ",
                Option("problems"),
                f" has {candidates[0].gold!r} there",
            ]
        raise FieldError("problem_id", f"is {name!r}, ", *cause, ". Give the list the same ids")
