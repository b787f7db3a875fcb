"""The row format, and any other table whose columns have usual names."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from auditor.importing.choices import options_of, with_options
from auditor.importing.files import NoRollouts
from auditor.importing.harnesses.harness import Harness, Values
from auditor.importing.prompts.messages import has_reply, with_input, with_passage
from auditor.rowformat.columns import (
    COLUMN_ALIASES,
    KNOWN,
    WEAK_ALIASES,
    dig,
    is_export,
    own_name,
    plain_name,
    some_columns,
    unpacked,
)
from auditor.rowformat.fields import FieldError

CONVERSATIONS = ("messages", "conversations")
AS_THEY_ARE = ("steps", "votes", "labels", "human_verdict", "judge_verdict")
VERDICTS = frozenset({"votes", "labels", "human_verdict", "verdict", "judge", "annotator"})
# These are as often the reference, the prompt or a bare answer as they are a CoT.
DOUBTFUL = frozenset(
    {"solution", "solutions", "text", "content", "rationale", *COLUMN_ALIASES["reasoning"]}
)


class Plan(NamedTuple):
    renamed: dict[str, str]  # each column, and its name in the draft
    copied: dict[str, str]  # our field, and the column that also keeps its own name
    problem: str | None  # its column, where others may add to it. None in the row format


class PlainTable(Harness):
    def prepare(self, head: Sequence[Values]) -> None:
        self._given = self.options.fields
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._sample = {k: v for record in reversed(head) for k, v in record.items() if v}
        self._ids_name_rollouts = _ids_name_rollouts(head)

    def check_has_rollouts(self, head: Sequence[Values], place: str) -> None:
        names = {*self._given, *(plain_name(column) for record in head for column in record)}
        if self._conversation(names):
            return
        has_verdicts = names & VERDICTS or {"id", "label"} <= names or self.options.judge
        if has_verdicts or names & {*COLUMN_ALIASES["response"], "steps"}:
            if names & {
                *COLUMN_ALIASES["problem"],
                *COLUMN_ALIASES["problem_id"],
                *COLUMN_ALIASES["id"],
                *CONVERSATIONS,
            }:
                return
            raise NoRollouts(
                f"{self.file.title}, {place}: field 'problem' is missing; there are"
                f" {some_columns(head[0])}. Name its column with --field problem=COLUMN."
            )
        doubtful = [
            path
            for column, value in head[0].items()
            for path in ([f"{column}.{k}" for k in value] if isinstance(value, dict) else [column])
            if plain_name(str(path).rpartition(".")[2]) in (*DOUBTFUL, *COLUMN_ALIASES["response"])
        ]
        found = (
            f"it may be {' or '.join(doubtful)}"
            if doubtful
            else f"there are {some_columns(head[0])}"
        )
        raise NoRollouts(
            f"{self.file.title}, {place}: field 'response' is missing; {found}."
            " Name the column of the model's CoTs with --field response=COLUMN."
        )

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        columns = tuple(record)
        plan = self._plans.get(columns) or self._plans.setdefault(columns, self._plan(record))
        draft = dict(zip(plan.renamed.values(), record.values(), strict=True))
        for name, column in plan.copied.items():
            draft[name] = record[column]
        if plan.problem:
            draft["problem"] = self._whole_problem(draft, plan.problem)
        return draft

    def _whole_problem(self, draft: Values, column: str) -> Any:
        problem = with_input(draft["problem"], plain_name(column), draft)
        if problem is not draft["problem"]:
            self.notes.say(
                "Each problem is an instruction followed by its 'input'."
                " To read one column alone, give --field problem=COLUMN."
            )
        if isinstance(unpacked(draft.get("options") or draft.get("choices")), list):
            problem = with_options(problem, options_of(draft))
        return with_passage(problem, draft)

    def _conversation(self, names: Container[str]) -> str | None:
        """The column that holds a reply among messages, or as a completion's choices."""
        for name in (*CONVERSATIONS, "choices"):
            value = self._sample.get(name) if name in names else None
            if has_reply(value) or isinstance(dig(value, "0.message"), dict):
                return name
        return None

    def _plan(self, record: Values) -> Plan:
        taken = {plain_name(path) for path in self._given.values()}
        if is_export(record):
            return Plan({column: column for column in record}, {}, None)
        columns = {plain_name(c): c for c in reversed(list(record))}
        columns |= {column: column for column in record if column in KNOWN}
        columns = {name: column for name, column in columns.items() if name not in taken}
        is_ours = "problem" in columns and bool(columns.keys() & {"response", "steps"})
        chosen = {name: columns[name] for name in (*AS_THEY_ARE, *VERDICTS) if name in columns}
        for field in COLUMN_ALIASES:
            if field not in self._given and (column := self._column(field, columns, is_ours)):
                chosen[field] = column
        has_cots = "response" in {*chosen, *self._given}
        if "id" in chosen and has_cots and not (is_ours or self._id_is_the_rollouts(chosen)):
            chosen["problem_id"] = chosen.pop("id")
        self._tell({k: v for k, v in chosen.items() if plain_name(v) != k})
        # The row format promises to keep every other field, so there a column is also copied.
        shared = {"problem"} if chosen.get("problem") == chosen.get("response") else set()
        copied = {
            field: column
            for field, column in chosen.items()
            if field in shared or (is_ours and field != "reasoning" and plain_name(column) != field)
        }
        moved = {column: field for field, column in chosen.items() if field not in copied}
        keep = (lambda column: column) if is_ours and not self._given else own_name
        renamed = {column: moved.get(column) or keep(column) for column in record}
        return Plan(renamed, copied, None if is_ours else chosen.get("problem"))

    def _id_is_the_rollouts(self, chosen: Mapping[str, str]) -> bool:
        labelled = self.options.attach or VERDICTS & chosen.keys()
        return bool(self._ids_name_rollouts or labelled or "problem_id" in {*chosen, *self._given})

    def _column(self, field: str, columns: Mapping[str, str], is_ours: bool) -> str | None:
        if is_ours and (field in columns or field == "response"):
            return columns.get(field)
        found = [name for name in COLUMN_ALIASES[field] if name in columns]
        if field == "gold":
            found = _likeliest_golds(found, columns, is_ours)
        if len(found) > 1 and field in ("response", "gold"):
            raise FieldError(
                field,
                f"could be {' or '.join(repr(columns[name]) for name in found)}."
                f" Choose with --field {field}=COLUMN",
            )
        name = found[0] if found else self._by_content(field, columns)
        return columns[name] if name else None

    def _by_content(self, field: str, columns: Mapping[str, str]) -> str | None:
        if field == "correct" and _is_flag(self._sample.get(columns.get("score", ""))):
            return "score"
        if field == "problem":
            return next((name for name in CONVERSATIONS if name in columns), None)
        return self._conversation(columns) if field == "response" else None

    def _tell(self, chosen: Mapping[str, str]) -> None:
        self.read_from |= chosen
        if chosen:
            pairs = ", ".join(f"{column!r} as {field}" for field, column in chosen.items())
            self.notes.say(f"Read {pairs}. Use --field to change that.")


def _likeliest_golds(found: list[str], columns: Container[str], is_ours: bool) -> list[str]:
    if "gold" in found:
        return ["gold"]
    sure = [name for name in found if name not in WEAK_ALIASES]
    if sure or (is_ours and "correct" in columns):
        return sure
    # Beside a `label`, an `answer` may be the model's.
    return [*found, "label"] if found and "label" in columns and "correct" not in columns else found


def _is_flag(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return all(isinstance(item, bool) for item in items)


def _ids_name_rollouts(head: Sequence[Values]) -> bool:
    """Outside the row format an `id` is usually the problem's, unless one problem has several."""
    ids = {str(dig(record, "id")) for record in head}
    column = next((name for name in COLUMN_ALIASES["problem"] if head and dig(head[0], name)), "")
    return len(ids) == len(head) > len({str(dig(record, column)) for record in head})
