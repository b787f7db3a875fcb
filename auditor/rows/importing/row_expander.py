"""From a harness's drafts to rows in the row format, one for each response."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import FORMERLY, dig, is_export, plain_name, unpacked
from auditor.rows.format.fields import FieldError, Fields
from auditor.rows.importing.attempts import settle_steps
from auditor.rows.importing.choices import (
    LIST_COLUMNS,
    OPTIONS,
    GoldStyle,
    Options,
    choice_gold,
    options_of,
    with_letter_golds,
    with_options,
)
from auditor.rows.importing.files import FULL_CELL, Record, SheetRow
from auditor.rows.importing.harnesses import Harness
from auditor.rows.importing.harnesses.harness import UNSEEN, as_grade
from auditor.rows.importing.paths import split_checkpoint
from auditor.rows.importing.problem_column import ProblemColumnCheck
from auditor.rows.importing.problem_lists import ProblemIndex
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.prompts.messages import Reply, prompt_text, replies, with_reasoning
from auditor.rows.importing.verdicts.table_rows import VERDICT_KEYS, VerdictRows
from cot_audit_judge.answers.choices import LETTERS, options_in
from cot_audit_judge.markup import THINKING
from cot_audit_store.errors import AuditError, Option

Draft = dict[str, Any]
FOR_EACH_RESPONSE = ("correct", "reasoning", "finish_reason")
OF_ALL_RESPONSES = ("gold", "votes", "labels", *LIST_COLUMNS)
_OPENERS = "|".join(re.escape(markers.opens) for markers in THINKING if not markers.is_prose)
_OPENS_THINKING = re.compile(
    rf"(?:\n|[>:] ?|INST\]|assistant(?!<think>))({_OPENERS})(?:<\|message\|>)?\s*$"
)


class RowExpander:
    """The rows of one source."""

    def __init__(self, harness: Harness, problems: ProblemIndex | None, style: GoldStyle) -> None:
        self._style = style
        self.harness, self.problems = harness, problems
        self._place = "the start"
        self.options, self.notes = harness.options, harness.notes
        self._given = self.options.fields
        self._verdicts = VerdictRows(self.options, self.notes)
        self._merges = ProblemColumnCheck(harness)
        self._thinking: str | None = None  # the marker with which the prompt opens it

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        try:
            yield from with_letter_golds(self._expanded(records), self._style)
            self.harness.finish()
            self._merges.finish()
        except FieldError as error:
            raise self.explained(self._place, error) from None

    def _expanded(self, records: Iterable[Record]) -> Iterator[Record]:
        for self._place, record in records:
            yield from self._rows_of(self._place, record)

    def explained(self, place: str, error: FieldError) -> AuditError:
        column = self._given.get(error.field) or self.harness.read_from.get(
            error.field, error.field
        )
        origin = f" (from {column!r})" if column != error.field else ""
        return self.harness.file.error(place, f"field {error.field!r}{origin} ", *error.problem)

    def _rows_of(self, place: str, record: Any) -> Iterator[Record]:
        if not isinstance(record, dict):
            record = Fields(record).rest
        if is_export(record) and not self._given:
            yield place, record
            return
        draft = self.harness.draft(record, place)
        if draft is None:
            return
        for name, column in self.harness.added.items():
            if draft.get(name) is None:
                draft[name] = record.get(column)
        if self._given:
            self._map_given(draft, record)
        formerly = self.harness.formerly | draft.pop(FORMERLY, {})
        self._settle_problem(draft)
        self._complete(draft, record, formerly)
        if self.harness.benchmark and not draft.get("benchmark") and "benchmark" not in self._given:
            draft["benchmark"] = self.harness.benchmark
        elif "benchmark" in self.harness.formerly:
            del formerly["benchmark"]
        if formerly:
            draft[FORMERLY] = formerly
        if isinstance(draft.get("steps"), list):
            settle_steps(draft, self.notes)
        if not VERDICT_KEYS.isdisjoint(draft):
            ours = {name: draft.pop(name) for name in (OPTIONS, FORMERLY) if name in draft}
            self._verdicts.nest(draft, f"{self.harness.file.title}, {place}")
            draft |= ours
        response, in_sheet = draft.get("response"), isinstance(record, SheetRow)
        if isinstance(draft.get("checkpoint"), str):
            step = split_checkpoint(draft["checkpoint"])[1]
            draft["checkpoint"] = draft["checkpoint"] if step is None else step
        if response is None and not ("response" in draft and draft.get("reasoning")):
            yield place, draft
        elif isinstance(response, str) and not (in_sheet or response.startswith("[")):
            yield place, self._with_reply(draft, Reply(response), place)
        else:
            yield from self._one_for_each(draft, place, in_sheet)

    def _map_given(self, draft: Draft, record: Mapping[str, Any]) -> None:
        used = {plain_name(path.partition(".")[0]) for path in self._given.values() if path}
        for column in [c for c in draft if plain_name(c).removeprefix("source_") in used]:
            if column != "task" and not (self.harness.name and column in self.harness.paths):
                del draft[column]
        draft |= {name: dig(record, path) if path else None for name, path in self._given.items()}

    def _settle_problem(self, draft: Draft) -> None:
        prompt, self._thinking = draft.get("problem"), None
        if prompt is not None:
            if not isinstance(prompt, str):
                prompt = kinds.converted("problem", prompt, prompt_text)
            draft["problem"], self._thinking = _read_prompt(prompt, self.options.template)
        golds = draft.get("gold")
        if isinstance(golds, list) and len(golds) != 1 and draft.get("correct") is not None:
            draft["golds"] = draft.pop("gold")  # alternatives or parts: only the harness knows

    def _complete(self, draft: Draft, record: Mapping[str, Any], formerly: Draft) -> None:
        """Adds the options to the problem, and whatever the list of problems has to give."""
        typed, bare = not isinstance(record, SheetRow), draft.get("problem")
        options = draft.pop(OPTIONS, None) or options_of(record, typed=typed)
        if options and draft.get("gold") is None and "gold" not in self._given:
            draft["gold"] = choice_gold(draft)
        if options and bare and not options_in(bare):
            draft["problem"] = with_options(identify(bare)[0], options)
        if self.problems and (draft.get("response") is not None or draft.get("steps")):
            has_gold = draft.get("gold") is not None
            if listed := self.problems.fill(draft, self.harness.problem_count):
                bare = listed.stem
                options = (options or listed.options) if has_gold else None  # or it is a letter
                draft |= {} if has_gold else listed.extra
                if self.harness.mixes_benchmarks and not draft.get("benchmark"):
                    draft["benchmark"] = listed.benchmark or listed.file
                    formerly["benchmark"] = None
        if not options and "choice" in (self.options.task, draft.get("task")):
            options = Options(options_in(draft.get("problem") or "") or LETTERS, typed=typed)
        if options:
            draft[OPTIONS] = options
        if (unseen := draft.pop(UNSEEN, None)) and draft.get("problem"):
            draft["problem"] = f"{identify(draft['problem'])[0]}\n\n[{unseen}]"
        if draft.get("problem") != bare:
            formerly["problem"] = bare
        if draft.get("problem") and "problem" not in self._given:
            self._merges.see(draft["problem"], draft.get("gold"), record)

    def _one_for_each(self, draft: Draft, place: str, in_sheet: bool) -> Iterator[Record]:
        response = draft.pop("response", None)
        packed = in_sheet or self.harness.read_from.get("response", "").endswith("s")
        each = kinds.converted("response", response, lambda value: replies(value, packed=packed))
        if in_sheet and len(str(response)) == FULL_CELL:
            self._count("Responses that a spreadsheet seems to have cut at its limit", place)
        is_list = len(each) != 1 or isinstance(response, list | tuple)
        if not each:
            self.harness.failed(place)
        if len(each) > 1:
            _share_out(draft, len(each))
        apart = {
            name: values
            for name, value in draft.items()
            if name in FOR_EACH_RESPONSE or (is_list and name not in OF_ALL_RESPONSES)
            if isinstance(values := unpacked(value) if name in FOR_EACH_RESPONSE else value, list)
            and len(values) == len(each)
        }
        for index, reply in enumerate(each):
            own = f"{place}, response {index + 1}" if len(each) > 1 else place
            row = draft | {name: values[index] for name, values in apart.items()}
            yield own, self._with_reply(row, reply, own)

    def _with_reply(self, row: Draft, reply: Reply, place: str) -> Draft:
        text = reply.text
        if isinstance(row.get("reasoning", ""), str | None):
            text = with_reasoning(row.pop("reasoning", None), text)
        if self._thinking and not text.lstrip().startswith(self._thinking):
            if self._thinking != "<think>":
                row[FORMERLY] = row.get(FORMERLY, {}) | {"response": text}
            text = f"{self._thinking}\n{text}"
        if reply.finish_reason:
            row["finish_reason"] = reply.finish_reason
        elif row.get("finish_reason", "") is None:
            del row["finish_reason"]
        if not isinstance(row.get("correct"), bool | None):
            row["correct"] = (
                row["correct"] if (grade := as_grade(row["correct"])) is None else grade
            )
        if not text or text.isspace():
            self._count("Empty responses, which count as rollouts", place)
        row["response"] = text
        return row

    def _count(self, remark: str, place: str) -> None:
        self.notes.count(remark, f"{self.harness.file.title}, {place}")


def _share_out(draft: Draft, count: int) -> None:
    """Checks that what the record says of its responses can be said of each."""
    correct = unpacked(draft.get("correct"))
    if correct not in (None, "") and not (isinstance(correct, list) and len(correct) == count):
        raise FieldError(
            "correct",
            f"must list one value for each of the {count} responses. To leave it out and check the"
            " answers here, give ",
            Option("fields", {"correct": ""}),
        )
    for name in ("votes", "labels"):
        if draft.get(name):
            raise FieldError(name, f"cannot be shared by {count} responses. Give each its own row")
    if (shared := draft.pop("id", None)) is not None:
        draft["source_id" if draft.get("problem_id") is not None else "problem_id"] = shared


@lru_cache(maxsize=20_000)  # each comes G times
def _read_prompt(text: str, template: str | None) -> tuple[str, str | None]:
    """The prompt inside the user's template, and the marker if it opens the thinking."""
    prompt = kinds.converted("problem", text, prompt_text)
    opens = _OPENS_THINKING.search(prompt, max(0, len(prompt) - 60))
    return _within(template, prompt) if template else prompt, opens[1] if opens else None


def _within(template: str, prompt: str) -> str:
    before, _, after = (part.strip() for part in template.partition("{problem}"))
    start = prompt.find(before) + len(before) if before in prompt else None
    end = prompt.rfind(after) if after in prompt else None
    if start is None or end is None or start >= end:
        raise FieldError("problem", "does not fit ", Option("template"))
    return prompt[start:end]
