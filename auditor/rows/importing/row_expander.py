"""From a harness's drafts to rows in the row format, one for each response."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import column_of, dig, is_export, plain_name, unpacked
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
from auditor.rows.importing.conversations.replies import Reply, prompt_text, replies
from auditor.rows.importing.conversations.whole import WholeConversations
from auditor.rows.importing.echoes import Echoes
from auditor.rows.importing.files import FULL_CELL, Record, SheetRow, Unreadable
from auditor.rows.importing.former_readings import FORMERLY
from auditor.rows.importing.harnesses import Harness
from auditor.rows.importing.harnesses.advice import PATH, all_paths
from auditor.rows.importing.harnesses.harness import UNSEEN, as_grade
from auditor.rows.importing.paths import split_checkpoint
from auditor.rows.importing.problem_column import ProblemColumnCheck
from auditor.rows.importing.problem_lists import ListedProblem, ProblemIndex
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.verdicts.table_rows import VERDICT_KEYS, VerdictRows
from cot_audit_judge.answers.choices import LETTERS, options_in
from cot_audit_judge.markup import THINKING
from cot_audit_store.errors import Option, Part

Draft = dict[str, Any]
FOR_EACH_RESPONSE = ("correct", "reasoning", "finish_reason", "score", "verdict")
OF_ALL_RESPONSES = ("gold", "votes", "labels", *LIST_COLUMNS)
_OPENERS = "|".join(re.escape(markers.opens) for markers in THINKING if not markers.is_prose)
_OPENS_THINKING = re.compile(
    rf"(?:\n|[>:] ?|INST\]|assistant(?!<think>))({_OPENERS})(?:<\|message\|>)?\s*$"
)
_END_OF_PROMPT = 60  # the characters in which to look for that marker


class RowExpander:
    """Turns the records of one source into rows."""

    def __init__(self, harness: Harness, problems: ProblemIndex | None, style: GoldStyle) -> None:
        self.harness = harness
        self.problems = problems
        self.options = harness.options
        self.notes = harness.notes
        self._style = style
        self._given = self.options.fields
        is_step = harness.has_rewards or self.options.is_watched
        self._has_reward = is_step and "verdict" not in self._given
        self._verdicts = VerdictRows(self.options, self.notes)
        self._merges = ProblemColumnCheck(harness)
        self._echoes = Echoes(harness)
        self._place = "the start"  # of the record being read
        self._thinking: str | None = None  # the marker with which its prompt opens the thinking

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        try:
            yield from with_letter_golds(self._expanded(records), self._style)
            self.harness.finish()
            self._echoes.finish()
            self._merges.finish()
        except FieldError as error:
            raise self.explained(self._place, error) from None

    def _expanded(self, records: Iterable[Record]) -> Iterator[Record]:
        for place, record in records:
            self._place = place
            if not isinstance(record, dict):
                record = Fields(record).rest
            if is_export(record) and not self._given:
                yield place, record
                continue
            draft = self.harness.draft(record, place)
            if draft is None:
                continue
            self._fill_in(draft, record, place)
            has_verdict_for_each = _lists_verdicts(draft)
            for its_place, row in self._rows_of(draft, place, isinstance(record, SheetRow)):
                if has_verdict_for_each:
                    self._list_verdict(row, its_place)
                yield its_place, row

    def _column_of(self, field: str) -> str:
        return self._given.get(field) or self.harness.read_from.get(field, field)

    def explained(self, place: str, error: FieldError) -> Unreadable:
        """Adds to an error its file, its place, and the column that the field came from."""
        field = error.field
        column = self._column_of(field)
        origin = f" (from {column!r})" if column != field else ""
        problem = [*error.problem, *self._where_to_look(error)]
        return self.harness.file.error(place, f"field {field!r}{origin} ", *problem)

    def _where_to_look(self, error: FieldError) -> list[Part]:
        """Lists the file's fields, if the user is to choose among them."""
        head = self.harness.head
        values = [option.value for option in error.options if isinstance(option.value, Mapping)]
        asks_for_path = any(PATH in value.values() for value in values)
        is_listed = any(isinstance(part, str) and "\n" in part for part in error.problem)
        if asks_for_path and not is_listed:
            return [".", *all_paths(head, {**self.harness.read_from, **self._given})]
        return []

    @cached_property
    def _conversations(self) -> WholeConversations:
        harness = self.harness
        column = self._column_of("response")
        return WholeConversations(harness.head, column, harness.file.title, self.notes)

    def _fill_in(self, draft: Draft, record: Mapping[str, Any], place: str) -> None:
        """Settles every field of a draft but its response."""
        for name, column in self.harness.added.items():
            if draft.get(name) is None:
                draft[name] = record.get(column)
        if self._given:
            self._map_given(draft, record)
        formerly = draft.pop(FORMERLY, {})
        if _may_be_nested(draft.get("response")):
            part = partial(self._conversations.parted, problem=draft.get("problem"))
            draft["problem"], draft["response"] = kinds.converted(
                "response", draft["response"], part
            )
        self._settle_problem(draft)
        options = self._complete_problem(draft, record, formerly)
        if draft.get("problem") and "problem" not in self._given:
            self._merges.see(draft["problem"], draft.get("gold"), record)
        if self.harness.benchmark and not draft.get("benchmark") and "benchmark" not in self._given:
            draft["benchmark"] = self.harness.benchmark
            if self.harness.benchmark_is_new:
                formerly["benchmark"] = None
        if isinstance(draft.get("steps"), list):
            settle_steps(draft, self.notes)
        if not _lists_verdicts(draft):
            self._list_verdict(draft, place)
        if isinstance(draft.get("checkpoint"), str):
            step = split_checkpoint(draft["checkpoint"])[1]
            if step is not None:
                draft["checkpoint"] = step
        if options:
            draft[OPTIONS] = options
        if formerly:
            draft[FORMERLY] = formerly

    def _list_verdict(self, row: Draft, place: str) -> None:
        if self._has_reward and self.options.judge:
            _list_reward(row, self.options.judge)
        elif not VERDICT_KEYS.isdisjoint(row):
            # Our own marks would pass for details of the verdict.
            marks = {name: row.pop(name) for name in (OPTIONS, FORMERLY) if name in row}
            self._verdicts.nest(row, f"{self.harness.file.title}, {place}")
            row |= marks

    def _rows_of(self, draft: Draft, place: str, in_sheet: bool) -> Iterable[Record]:
        response = draft.get("response")
        if response is None:
            has_only_reasoning = "response" in draft and draft.get("reasoning")
            if not has_only_reasoning:
                _settle_grade(draft)
                return [(place, draft)]
        elif not (in_sheet or _may_be_nested(response)):
            return [(place, self._with_reply(draft, Reply.of_text(response), place))]
        return self._row_for_each_reply(draft, place, in_sheet)

    def _map_given(self, draft: Draft, record: Mapping[str, Any]) -> None:
        """Applies --field. A column that it reads from is not kept a second time."""
        paths = {name: _joined_paths(record, path) for name, path in self._given.items()}
        used = {plain_name(column_of(record, path)) for group in paths.values() for path in group}
        for column in list(draft):
            if plain_name(column).removeprefix("source_") not in used:
                continue
            is_our_field = column == "task" or (self.harness.name and column in self.harness.paths)
            if not is_our_field:
                del draft[column]
        for name, group in paths.items():
            values = [dig(record, path) for path in group]
            if len(values) > 1:
                values = [_joined_texts(values)]
            draft[name] = values[0] if values else None

    def _settle_problem(self, draft: Draft) -> None:
        self._thinking = None
        prompt = draft.get("problem")
        if prompt is not None:
            if not isinstance(prompt, str):
                prompt = kinds.converted("problem", prompt, prompt_text)
            draft["problem"], self._thinking = _read_prompt(prompt, self.options.template)
        self._echoes.start_record(prompt or "")
        golds = draft.get("gold")
        if isinstance(golds, list) and len(golds) != 1 and draft.get("correct") is not None:
            draft["golds"] = draft.pop("gold")  # alternatives or parts: only the harness knows

    def _complete_problem(
        self, draft: Draft, record: Mapping[str, Any], formerly: Draft
    ) -> Options | None:
        """Adds to the problem its options and whatever --problems gives. Returns the options."""
        typed = not isinstance(record, SheetRow)
        bare_problem = draft.get("problem")
        options = draft.pop(OPTIONS, None) or options_of(record, typed=typed)
        if options:
            self._add_options(draft, options)
        has_cot = draft.get("response") is not None or draft.get("steps") or draft.get("turns")
        if self.problems and has_cot:
            had_gold = draft.get("gold") is not None
            listed = self.problems.fill(draft, self.harness.problem_count)
            if listed:
                bare_problem = listed.stem
                self._take_benchmark(draft, listed, formerly)
                if had_gold:
                    options = options or listed.options
                else:  # the list's gold is a letter already
                    options = None
                    draft |= listed.extra
        if not options and "choice" in (self.options.task, draft.get("task")):
            options = Options(options_in(draft.get("problem") or "") or LETTERS, typed=typed)

        unseen = draft.pop(UNSEEN, None)
        if unseen and draft.get("problem"):
            draft["problem"] = f"{identify(draft['problem'])[0]}\n\n[{unseen}]"
        if draft.get("problem") != bare_problem:
            formerly["problem"] = bare_problem
        return options

    def _take_benchmark(self, draft: Draft, listed: ListedProblem, formerly: Draft) -> None:
        if self.harness.mixes_benchmarks and not draft.get("benchmark"):
            draft["benchmark"] = listed.benchmark or listed.file
            formerly["benchmark"] = None

    def _add_options(self, draft: Draft, options: Options) -> None:
        if draft.get("gold") is None and "gold" not in self._given:
            draft["gold"] = choice_gold(draft)
        problem = draft.get("problem")
        if problem and not options_in(problem):
            draft["problem"] = with_options(identify(problem)[0], options)

    def _row_for_each_reply(self, draft: Draft, place: str, in_sheet: bool) -> Iterator[Record]:
        """Expands a response that may be a list or a chat completion."""
        response = draft.pop("response", None)
        may_be_packed = (
            in_sheet or "response" in self._given or self._column_of("response").endswith("s")
        )
        all_replies = kinds.converted("response", response, partial(replies, packed=may_be_packed))
        count = len(all_replies)
        if in_sheet and len(str(response)) == FULL_CELL:
            self._count("Responses that a spreadsheet seems to have cut at its limit", place)
        if count == 0:
            self.harness.failed(place)
        if count > 1:
            _share_out(draft, count, is_scored=bool(self.options.judge))
        is_list = count != 1 or isinstance(response, list | tuple)
        parallel = _parallel_lists(draft, count, is_list=is_list)
        for index, reply in enumerate(all_replies):
            its_place = f"{place}, response {index + 1}" if count > 1 else place
            row = draft | {name: values[index] for name, values in parallel.items()}
            yield its_place, self._with_reply(row, reply, its_place)

    def _with_reply(self, row: Draft, reply: Reply, place: str) -> Draft:
        if reply.finish_reason:
            row["finish_reason"] = reply.finish_reason
        elif row.get("finish_reason", "") is None:
            del row["finish_reason"]
        elif "finish_reason" in row:
            reply = replace(reply, finish_reason=row["finish_reason"])
        if isinstance(row.get("reasoning", ""), str | None):
            reasoning = row.pop("reasoning", None)
            if reasoning:
                reply = reply.with_thinking(reasoning)
        _settle_grade(row)
        if reply.has_turns:
            self._set_turns(row, reply.turns())
        else:
            self._set_response(row, reply, place)
        return row

    def _set_turns(self, row: Draft, turns: list[dict[str, str]]) -> None:
        if turns and turns[0]["speaker"] == "model":
            turns[0]["text"] = self._opened(turns[0]["text"])
        if row.get("turns") is not None:
            row["source_turns"] = row["turns"]
        row["turns"] = turns

    def _set_response(self, row: Draft, reply: Reply, place: str) -> None:
        text = self._echoes.without_prompt(reply.text(), place)
        opened = self._opened(text)
        if reply.ended_in_reasoning:
            self._count("Finished responses that are all reasoning, which holds the answer", place)
        elif opened != text:
            if self._thinking != "<think>":
                row[FORMERLY] = row.get(FORMERLY, {}) | {"response": text}
            text = opened
        if not text or text.isspace():
            self._count("Empty responses, which count as rollouts", place)
        row["response"] = text

    def _opened(self, text: str) -> str:
        """Starts the text with the marker by which its prompt opened the thinking."""
        if self._thinking and not text.lstrip().startswith(self._thinking):
            return f"{self._thinking}\n{text}"
        return text

    def _count(self, remark: str, place: str) -> None:
        self.notes.count(remark, f"{self.harness.file.title}, {place}")


def _may_be_nested(response: Any) -> bool:
    """Says whether a response may be a list or an object, also if it is saved as JSON text."""
    if isinstance(response, str):
        return response.startswith(("[", "{"))
    return response is not None


def _lists_verdicts(draft: Draft) -> bool:
    """Says whether the draft has a score or a verdict for each of its responses."""
    if VERDICT_KEYS.isdisjoint(draft):
        return False
    return any(isinstance(unpacked(draft.get(name)), list) for name in ("score", "verdict"))


def _joined_paths(record: Mapping[str, Any], path: str) -> list[str]:
    """Splits `facts+question`, unless that is the name of one column."""
    if not path:
        return []
    parts = path.split("+")
    if len(parts) == 1 or path in record or dig(record, path) is not None:
        return [path]
    return parts


def _joined_texts(values: list[Any]) -> str:
    """A part may be a list of sentences, or a table."""
    texts = []
    for value in values:
        is_list_of_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if is_list_of_texts:
            texts.append("\n".join(value))
        elif value is not None:
            texts.append(str(value))
    return "\n\n".join(filter(None, texts))


def _settle_grade(row: Draft) -> None:
    if not isinstance(row.get("correct"), bool | None):
        grade = as_grade(row["correct"])
        if grade is not None:
            row["correct"] = grade


def _list_reward(draft: Draft, judge: str) -> None:
    """Makes the reward a vote. A reward function that passed over the row has cast none."""
    score = draft.pop("score", None)
    is_nan = score != score
    if score is None or is_nan:
        return
    vote = {"judge": judge, "score": float(score) if isinstance(score, bool) else score}
    draft["votes"] = [*(draft.get("votes") or []), vote]


def _parallel_lists(draft: Draft, count: int, *, is_list: bool) -> dict[str, list[Any]]:
    """Returns the fields that list one value for each response."""
    parallel = {}
    for name, value in draft.items():
        if name in FOR_EACH_RESPONSE:
            value = unpacked(value)
        elif not is_list or name in OF_ALL_RESPONSES:
            continue
        if isinstance(value, list) and len(value) == count:
            parallel[name] = value
    return parallel


def _share_out(draft: Draft, count: int, *, is_scored: bool) -> None:
    """Checks that what the record says of its responses can be said of each."""
    correct = unpacked(draft.get("correct"))
    if correct not in (None, "") and not (isinstance(correct, list) and len(correct) == count):
        raise FieldError(
            "correct",
            f"must list one value for each of the {count} responses. To leave it out and check the"
            " answers here, give ",
            Option("fields", {"correct": ""}),
        )
    scores = unpacked(draft.get("score"))
    if is_scored and isinstance(scores, list) and len(scores) != count:
        raise FieldError("score", f"must list one value for each of the {count} responses")
    for name in ("votes", "labels"):
        if draft.get(name):
            raise FieldError(name, f"cannot be shared by {count} responses. Give each its own row")
    shared_id = draft.pop("id", None)
    if shared_id is not None:
        field = "problem_id" if draft.get("problem_id") is None else "source_id"
        draft[field] = shared_id


@lru_cache(maxsize=20_000)  # each comes G times
def _read_prompt(text: str, template: str | None) -> tuple[str, str | None]:
    """Returns the prompt inside the user's template, and the marker if it opens the thinking."""
    prompt = kinds.converted("problem", text, prompt_text)
    opens = _OPENS_THINKING.search(prompt, max(0, len(prompt) - _END_OF_PROMPT))
    marker = opens[1] if opens else None
    if template:
        prompt = _within(template, prompt)
    return prompt, marker


def _within(template: str, prompt: str) -> str:
    """Returns the part of the prompt that stands where the template has `{problem}`."""
    before, _, after = template.partition("{problem}")
    before = before.strip()
    after = after.strip()
    if before in prompt and after in prompt:
        start = prompt.find(before) + len(before)
        end = prompt.rfind(after)
        if start < end:
            return prompt[start:end]
    raise FieldError("problem", "does not fit ", Option("template"))
