"""The row format, and any other table whose columns have usual names."""

from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from auditor.rows.format.columns import (
    COLUMN_ALIASES,
    KNOWN,
    REFERENCE_ALIASES,
    WEAK_ALIASES,
    dig,
    is_export,
    own_name,
    plain_name,
    sounds_like_response,
    unpacked,
)
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.choices import options_of, with_options
from auditor.rows.importing.files import NoRollouts
from auditor.rows.importing.harnesses.columns import (
    advice,
    first_text,
    holds_golds,
    is_prose,
    shown,
    task_in,
    text_columns,
)
from auditor.rows.importing.harnesses.harness import UNSEEN, Harness, Values, reference_column
from auditor.rows.importing.prompts.messages import has_reply, with_input, with_passage
from cot_audit_judge.tasks import DEFAULT_TASK, TASKS
from cot_audit_store.digests import short_id
from cot_audit_store.errors import Option

CONVERSATIONS = ("messages", "conversations")
AS_THEY_ARE = ("steps", "votes", "labels", "human_verdict", "judge_verdict")
VERDICTS = frozenset({"votes", "labels", "human_verdict", "verdict", "judge", "annotator"})
CODE_COLUMNS = frozenset({"passed", "graded_list", "entry_point", "test_list"})
IMAGE_COLUMNS = ("image", "image_path", "image_url", "image_file", "image_id")


class Plan(NamedTuple):
    renamed: dict[str, str]  # each column, and its name in the draft
    copied: dict[str, str]  # our field, and the column that also keeps its own name
    problem: str | None  # its column, where others may add to it. None in the row format
    image: str | None = None  # the column that names the problem's picture


class PlainTable(Harness):
    def prepare(self, head: Sequence[Values]) -> None:
        self._given = self.options.fields
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._sample = {k: v for record in reversed(head) for k, v in record.items() if v}
        self._head, self._ids_name_rollouts = head, _ids_name_rollouts(head)
        self._names = {*self._given, *map(plain_name, self.columns)}
        if CODE_COLUMNS & self._names and not self._names & {*COLUMN_ALIASES["gold"]} - {
            "reference"
        }:
            self.task = "code"

    @cached_property
    def has_cots(self) -> bool:
        is_named = self._names & {*COLUMN_ALIASES["response"], "steps"}
        return bool(is_named or self._conversation(self._names) or self._like_responses)

    @cached_property
    def _like_responses(self) -> list[str]:
        # A bare `proof` may be the data set's own, unless another column has that or names a model.
        is_drawn = self._names & {*COLUMN_ALIASES["run"], *REFERENCE_ALIASES} - {"solution"}
        proofs = ("model_proof", "generated_proof", *(("proof", "proofs") if is_drawn else ()))
        return [
            plain_name(column)
            for column in self.columns
            if (sounds_like_response(plain_name(column)) or plain_name(column) in proofs)
            and any(is_prose(row.get(column)) for row in self._head)
        ]

    def check_has_rollouts(self, place: str) -> None:
        names = self._names
        has_verdicts = names & VERDICTS or {"id", "label"} <= names or self.options.judge
        tells = (
            name for field in ("problem", "problem_id", "id") for name in COLUMN_ALIASES[field]
        )
        if not (self.has_cots or has_verdicts):
            missing = "response"
        elif names.isdisjoint([*tells, *CONVERSATIONS]) and not self._conversation(names):
            missing = "problem"
        else:
            return
        columns = {plain_name(column): column for column in self.columns}
        taken = {
            field: columns[name]
            for field, aliases in COLUMN_ALIASES.items()
            for name in reversed(aliases)
            if name in columns and field != "reasoning"
        }
        if "gold" not in taken and holds_golds(self._head, "correct"):
            taken["gold"] = "correct"
        raise NoRollouts(
            f"{self.file.title}, {place}: field {missing!r} is missing. ",
            *advice(missing, self._head, taken | dict(self._given)),
        )

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        columns = tuple(record)
        plan = self._plans.get(columns) or self._plans.setdefault(columns, self._plan(record))
        draft = dict(zip(plan.renamed.values(), record.values(), strict=True))
        for name, column in plan.copied.items():
            draft[name] = record[column]
        if plan.problem:
            draft["problem"] = self._whole_problem(draft, plan.problem)
        if plan.image and isinstance(image := record[plan.image], str) and image:
            draft[UNSEEN] = f"image {PurePath(image).name if len(image) < 200 else short_id(image)}"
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
        if has_cots and "reference" not in self._given and (column := self._reference(chosen)):
            chosen["reference"] = column
        self._tell({k: v for k, v in chosen.items() if plain_name(v) != k})
        if "response" in chosen and not is_ours:
            self._point_out_bare_answers(chosen)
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
        image = next((columns[name] for name in IMAGE_COLUMNS if name in columns), None)
        return Plan(renamed, copied, None if is_ours else chosen.get("problem"), image)

    def _reference(self, chosen: Mapping[str, str]) -> str | None:
        """Not a column that changes from one rollout of a problem to the next, or repeats them."""
        paths = dict(chosen) | dict(self._given)
        column = reference_column(self._sample, list(paths.values()))
        if column is None or column == "reference":
            return column
        texts: dict[str, Any] = {}
        for row in self._head:
            problem, response = (dig(row, paths.get(name, "")) for name in ("problem", "response"))
            text = row.get(column)
            if text and (
                texts.setdefault(str(problem), text) != text or str(text) in first_text(response)
            ):
                return None
        return column

    def _point_out_bare_answers(self, chosen: Mapping[str, str]) -> None:
        values = [row.get(chosen["response"]) for row in self._head]
        others = [
            c
            for c in text_columns(self._head, [])
            if c not in chosen.values() or c == chosen.get("reference")
        ]
        is_bare = all(first_text(value) and not is_prose(value) for value in values)
        if is_bare and others and "reasoning" not in chosen:
            self.notes.say(
                f"The column {chosen['response']!r} has answers and no reasoning. If the model's"
                " reasoning is in one of these, `remove` the run and import it with"
                f" --field reasoning=COLUMN:{shown(self._head, others)}"
            )

    def _id_is_the_rollouts(self, chosen: Mapping[str, str]) -> bool:
        labelled = self.options.attach or VERDICTS & chosen.keys()
        return bool(self._ids_name_rollouts or labelled or "problem_id" in {*chosen, *self._given})

    def _column(self, field: str, columns: Mapping[str, str], is_ours: bool) -> str | None:
        if field in ("gold", "correct") and self._gold_is_called_correct(columns):
            return columns["correct"] if field == "gold" else None
        if is_ours and (field in columns or field == "response"):
            return columns.get(field)
        found = [name for name in COLUMN_ALIASES[field] if name in columns]
        if field == "gold":
            found = _likeliest_golds(self._without_reference(found, columns), columns, is_ours)
        if field == "response" and not (found or "steps" in columns or self._conversation(columns)):
            found = [name for name in self._like_responses if name in columns]
        if len(found) > 1 and field in ("response", "gold"):
            raise FieldError(
                field,
                f"could be {' or '.join(repr(columns[name]) for name in found)}. Give ",
                Option("fields", {field: "COLUMN"}),
                " to choose:",
                shown(self._head, [columns[name] for name in found]),
            )
        name = found[0] if found else self._by_content(field, columns)
        return columns[name] if name else None

    def _gold_is_called_correct(self, columns: Mapping[str, str]) -> bool:
        has_gold = "gold" in self._given or any(name in columns for name in COLUMN_ALIASES["gold"])
        return "correct" in columns and not has_gold and holds_golds(self._head, columns["correct"])

    def _without_reference(self, golds: list[str], columns: Mapping[str, str]) -> list[str]:
        """A `reference` is the gold only where a gold is needed, and no answer stands beside it."""
        task = TASKS[self.options.task or task_in(self._sample) or self.task or DEFAULT_TASK]
        is_worked = len(golds) > 1 and is_prose(self._sample.get(columns.get("reference", "")))
        return [name for name in golds if name != "reference" or (task.has_gold and not is_worked)]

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
