"""The row format, one rollout with its votes and labels, as it is read."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any, get_args

from auditor.rows.format import fields as kinds
from auditor.rows.format import limits
from auditor.rows.format.columns import DAMAGED, VERDICT_ROW, is_export, own_name, shows_votes
from auditor.rows.format.exported import GRADINGS, HEADER, Grading, VoteView
from auditor.rows.format.fields import FieldError, Fields, own_fields
from auditor.rows.format.header import Header, read_header
from auditor.rows.importing.files import SheetRow
from auditor.rows.importing.former_readings import ORDER
from auditor.rows.importing.harnesses.advice import PATH
from auditor.rows.importing.harnesses.columns import task_in
from auditor.rows.importing.responses import after_order, read_response, with_turns_as_steps
from auditor.rows.importing.verdicts.listed import (
    read_answer_reports,
    read_gradings,
    read_labels,
    read_settlements,
    read_sightings,
    read_votes,
)
from cot_audit_judge.answers.checker import Outcome as CheckOutcome
from cot_audit_judge.tasks import DEFAULT_TASK, TASKS
from cot_audit_store.corrections import Correction
from cot_audit_store.errors import Option
from cot_audit_store.records import UNDECIDED_CHECKS, Label, LabelVerdict, Verdict, Vote
from cot_audit_store.settled_answers import Settlement
from cot_audit_store.turns import Turns


@dataclass(slots=True)
class Row:
    """What one row says."""

    response: str | None
    steps: list[str] | None
    votes: Sequence[Vote]
    simulated: Set[str]  # the judges whose votes no model cast
    labels: list[Label]
    lists_labels: bool  # even if none
    exported: bool
    extra: dict[str, Any]
    turns: Turns = ()
    id: str | None = None
    run: str | None = None
    benchmark: str | None = None
    checkpoint: int | None = None
    problem_id: str | None = None
    problem: str | None = None
    gold: str | None = None
    correct: bool | None = None
    task: str | None = None
    reference: str | None = None
    shared_verdict: Verdict | None = None
    extracted_answer: str | None = None
    answer_check: str | None = None
    human_verdict: LabelVerdict | None = None
    judge_verdict: Verdict | None = None
    answer_reports: list[Correction] | None = None
    sightings: list[VoteView] | None = None
    gradings: list[Grading] | None = None
    settlements: list[Settlement] | None = None
    partial_export: bool | None = None
    cot_audit: Header | None = None
    label_entries: int | None = None  # how long the log was when a sheet was exported
    shows_votes: bool = False  # so that a verdict typed into the row is not blind
    verdict_cell: object = None  # `human_verdict` as it was typed
    has_verdict_cell: bool = False
    # A row of a table of verdicts. To a stored rollout it brings its verdicts and nothing else.
    is_verdict_row: bool = False
    only_attaches: bool = False  # it brings votes or labels to a stored rollout
    lacks: str | None = None  # in words, the field that keeps such a row from being a rollout
    damaged: tuple[str, ...] = ()  # the cells that could not be read, and were left out


_SINGLE_VALUES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "run", "benchmark", "problem_id"), kinds.name),
    "checkpoint": kinds.whole,
    "problem": kinds.text,
    "gold": kinds.gold,
    "correct": kinds.flag,
    "human_verdict": kinds.typed_verdict,
    "judge_verdict": kinds.verdict,
    "partial_export": kinds.flag,
    "label_entries": kinds.whole,
    HEADER: read_header,
}
# Outside an export, columns of these names are the user's own.
_ONLY_IN_AN_EXPORT: dict[str, Callable[[Any], Any]] = {
    "extracted_answer": kinds.scalar,
    "answer_check": kinds.word_among(get_args(CheckOutcome)),
    "answer_reports": read_answer_reports,
    "sightings": read_sightings,
    GRADINGS: read_gradings,
    "settlements": read_settlements,
}
_SINGLE_VALUES_OF_AN_EXPORT = _SINGLE_VALUES | _ONLY_IN_AN_EXPORT


def _take_shared_names(
    given: dict[str, Any], *, exported: bool, has_flag: bool, has_verdict_cell: bool
) -> dict[str, Any]:
    """Takes the fields whose names people also use for their own. The value tells whose it is."""
    taken: dict[str, Any] = {}
    task = task_in(given)
    if task:
        taken["task"] = task
        del given["task"]
    if "reference" in given and isinstance(given["reference"], str | None):
        taken["reference"] = kinds.text(given.pop("reference") or "").strip() or None
    if exported:  # these are worked out anew
        given.pop("p_sound", None)
        if "passed" in given and not has_flag:  # added to code that `sample` drew
            taken["correct"] = Fields(given).optional("passed", kinds.flag)
            del given["passed"]
        if given.get("half", "") in (None, "tune", "test"):
            del given["half"]
    if exported or has_verdict_cell:
        shared = given.pop("shared_verdict", None)
        taken["shared_verdict"] = shared if shared in get_args(Verdict) else None
    return taken


def read_row(source: Any, *, attach: bool = False, task: str | None = None) -> Row:
    """Reads a row. With `attach`, it only says which stored rollout its verdicts are on.

    A row with an id and a verdict needs nothing else. A cell of it that cannot be read is left out,
    and the row then only brings its verdicts to a stored rollout.
    """
    try:
        return _read_row(source, attach, task)
    except FieldError as error:
        if not _can_do_without(source, error.field):
            raise
        rest = type(source)(source)
        del rest[error.field]
        rest[DAMAGED] = (*source.get(DAMAGED, ()), error.field)
    return read_row(rest, attach=attach, task=task)


def _needs_only_its_verdict(source: Any) -> bool:
    if not (isinstance(source, dict) and source.get("id") not in (None, "")):
        return False
    return VERDICT_ROW in source or (isinstance(source, SheetRow) and "human_verdict" in source)


def _can_do_without(source: Any, field: str) -> bool:
    if not _needs_only_its_verdict(source) or field not in source:
        return False
    return field not in ("id", "human_verdict") and not isinstance(source[field], list)


def _read_row(source: Any, attach: bool, task: str | None) -> Row:
    values = Fields(source)
    is_marked = values.rest.pop(VERDICT_ROW, False)
    damaged = tuple(values.rest.pop(DAMAGED, ()))
    if damaged and not (attach or _needs_only_its_verdict(source)):
        raise FieldError(damaged[0], "was cut or changed by a spreadsheet")

    row = _read_fields(values, source)
    row.damaged = damaged
    row.is_verdict_row = is_marked
    if task and not row.exported:
        row.task = task
    if "human_verdict" in source:
        row.verdict_cell = source["human_verdict"]
        row.has_verdict_cell = True
        row.shows_votes = shows_votes(source)
        if not row.exported:
            row.is_verdict_row = True
        elif "run" not in source:
            attach = True  # a sheet whose columns were deleted brings only its verdicts

    lack = _lack(row)
    must_attach = attach or bool(damaged)
    if lack or must_attach:
        row.only_attaches = _names_a_rollout(row) and (must_attach or _has_verdicts(row, source))
    if lack and not row.only_attaches:
        raise lack
    if damaged:
        row.lacks = f"{damaged[0]!r} was cut or changed by a spreadsheet"
    elif lack:
        row.lacks = f"{lack.field!r} is missing"
    return row


def _read_fields(values: Fields, source: Any) -> Row:
    """Takes our fields out of `values`. Those that remain become the row's `extra`."""
    exported = is_export(source)
    lists_labels = "labels" in source
    response = read_response(values, exported=exported)
    votes, simulated = read_votes(values)
    labels = read_labels(values) if lists_labels else []
    response = with_turns_as_steps(response, values, votes, labels)
    order = values.rest.pop(ORDER, "")
    if order:
        response = after_order(order, response)
    single = values.present(_SINGLE_VALUES_OF_AN_EXPORT if exported else _SINGLE_VALUES)
    if values.rest:
        single |= _take_shared_names(
            values.rest,
            exported=exported,
            has_flag="correct" in single,
            has_verdict_cell="human_verdict" in source,
        )
        values.rest = {
            own_name(name) if name in _ONLY_IN_AN_EXPORT else name: value
            for name, value in values.rest.items()
        }
    extra = own_fields(values)
    if response.text and len(response.text) > limits.LARGEST_ROW:
        raise FieldError("response", limits.TOO_LARGE)
    row = Row(
        response.text,
        response.steps,
        votes,
        simulated,
        labels,
        lists_labels,
        exported,
        extra,
        response.turns,
        **single,
    )
    if row.correct is None and row.answer_check not in UNDECIDED_CHECKS:
        row.answer_check = None
    return row


def _names_a_rollout(row: Row) -> bool:
    return bool(row.id or (row.problem and row.response is not None))


def _has_verdicts(row: Row, source: Any) -> bool:
    if row.votes or row.labels or row.has_verdict_cell or row.is_verdict_row:
        return True
    # Without a response, even empty lists show that the row is about verdicts.
    return row.response is None and ("labels" in source or "votes" in source)


def _lack(row: Row) -> FieldError | None:
    """Returns the error that keeps a row from being a rollout, if there is one."""
    if not row.problem or row.problem.isspace():
        if not row.problem_id:
            return FieldError("problem", "is missing. If this row is no rollout, take it out")
        return FieldError(
            "problem",
            "is missing. Give a file that lists the problems with ",
            Option("problems"),
            ", or name the text with ",
            Option("fields", {"problem": PATH}),
        )
    if row.response is None:
        return FieldError("response", "is missing. Give it, or 'steps' or 'turns'")
    if row.gold is None and row.correct is None and TASKS[row.task or DEFAULT_TASK].has_gold:
        return FieldError(
            "gold",
            "is missing. Name the right answer with ",
            Option("fields", {"gold": PATH}),
            ", or give your data set as ",
            Option("problems"),
            ". If a flag or a score of 0 or 1 says whether the answer is right, and is not a"
            " judge's opinion, name it with ",
            Option("fields", {"correct": PATH}),
            ". For proofs, which have no final answer, give ",
            Option("task", "proof", quoted=True),
        )
    return None
