"""The row format, one rollout with its votes and labels, as it is read."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import starmap
from typing import Any, get_args

from auditor.formats import fields as kinds
from auditor.formats import limits
from auditor.formats.columns import is_export, own_name
from auditor.formats.fields import FieldError, Fields
from judge.answers.checker import Outcome as CheckOutcome
from judge.verdicts import parse_verdict
from store.digests import short_id
from store.records import (
    IMPORTED,
    PICKED,
    QUEUES,
    Judge,
    Label,
    LabelVerdict,
    Outcome,
    Verdict,
    Vote,
)
from store.rollouts import STEP_BREAK

HEADER = "cot_audit"  # what an export says of the whole audit, on its first row
MOST_VOTES = 1000

_WITHOUT_NAN = json.JSONDecoder(parse_constant=lambda _: None)
_outcome = kinds.one_of({outcome: outcome for outcome in get_args(Outcome)})
_check = kinds.one_of({outcome: outcome for outcome in get_args(CheckOutcome)})
_queue = kinds.one_of({queue: queue for queue in (*QUEUES, IMPORTED, PICKED)})


@dataclass(slots=True)
class Header:
    judges: list[Judge] = field(default_factory=list)
    primary_judge: str | None = None
    rubrics: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Row:
    """What one row says."""

    response: str | None
    steps: list[str] | None
    votes: Sequence[Vote]
    simulated: set[str]  # the judges whose votes no model cast
    labels: list[Label]
    lists_labels: bool  # even if none
    exported: bool
    extra: dict[str, Any]
    id: str | None = None
    run: str | None = None
    benchmark: str | None = None
    checkpoint: int | None = None
    problem_id: str | None = None
    problem: str | None = None
    gold: str | None = None
    correct: bool | None = None
    extracted_answer: str | None = None
    answer_check: str | None = None
    human_verdict: LabelVerdict | None = None
    judge_verdict: Verdict | None = None
    partial_export: bool | None = None
    cot_audit: Header | None = None
    only_attaches: bool = False  # it brings votes or labels to a stored rollout
    lacks: str | None = None  # the field that keeps such a row from being a rollout


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEEPEST_NESTING):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list | tuple)]
        if not level:
            return False
    return True


def _is_plain(name: Any, value: Any) -> bool:
    if not (isinstance(name, str) and name.isascii()):
        return False
    return value is None or type(value) in (int, bool) or (type(value) is str and value.isascii())


def _storable(values: Fields) -> dict[str, Any]:
    """The user's own fields as plain JSON: NaN becomes null, and a date its text."""
    if not values.rest or all(starmap(_is_plain, values.rest.items())):
        return values.rest
    for name, value in values.rest.items():
        if isinstance(value, dict | list | tuple) and _is_too_deep(value):
            raise values.error(str(name), limits.TOO_DEEP)
    try:
        written = kinds.text(json.dumps(values.rest, ensure_ascii=False, default=_as_json))
    except (TypeError, ValueError) as error:
        raise values.error(", ".join(map(str, values.rest)), f"is not JSON: {error}") from None
    result: dict[str, Any] = _WITHOUT_NAN.decode(written)
    return result


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _read_votes(row: Fields) -> tuple[Sequence[Vote], set[str]]:
    """Most rows repeat one of a few lists of bare verdicts, so those are read once."""
    listed = row.rest.get("votes")
    if type(listed) is not list:
        return _read_each_vote(row)
    try:
        bare = tuple([(vote["judge"], vote["verdict"]) for vote in listed if len(vote) == 2])
        found = _read_bare_votes(bare) if len(bare) == len(listed) else None
    except (KeyError, TypeError):
        found = None
    if found is None:
        return _read_each_vote(row)
    del row.rest["votes"]
    return found


@lru_cache(maxsize=1024)
def _read_bare_votes(votes: tuple[tuple[Any, Any], ...]) -> tuple[Sequence[Vote], set[str]]:
    listed = [{"judge": judge, "verdict": verdict} for judge, verdict in votes]
    return _read_each_vote(Fields({"votes": listed}))


def _read_each_vote(row: Fields) -> tuple[Sequence[Vote], set[str]]:
    votes: dict[tuple[str, int], Vote] = {}
    listed: dict[str, int] = {}
    simulated = set()
    for values in row.objects("votes"):
        judge, text = values.required("judge", kinds.name), values.optional("text", kinds.text)
        if "verdict" in values.rest:
            verdict = values.optional("verdict", kinds.verdict)
        elif text is None:
            raise values.error("verdict", "is missing. Write null for a vote with no verdict")
        else:
            verdict = parse_verdict(text)
        if values.optional("simulated", kinds.flag):
            simulated.add(judge)
        slot = values.optional("slot", kinds.whole)
        slot = listed.get(judge, 0) if slot is None else slot
        if (judge, slot) in votes or slot >= MOST_VOTES:
            raise values.error("slot", f"must differ for each vote, and be below {MOST_VOTES}")
        listed[judge] = slot + 1
        outcome: Outcome | None = values.optional("outcome", _outcome)
        if not (outcome or verdict):
            outcome = "no verdict"
        if outcome and (outcome == "recovered") != bool(verdict):
            raise values.error("outcome", f"is {outcome!r}, but the verdict is {verdict!r}")
        tokens = values.optional("tokens", kinds.whole)
        votes[judge, slot] = Vote(judge, slot, verdict, text, outcome, tokens, _storable(values))
    return list(votes.values()), simulated


def read_label(values: Fields, annotator: str) -> Label:
    """One log entry. An empty `uid` or `at` is for the importer to fill."""
    undo = bool(values.optional("undo", kinds.flag))
    take_verdict = values.optional if undo else values.required
    return Label(
        uid=values.optional("uid", kinds.name) or "",
        annotator=annotator,
        verdict=take_verdict("verdict", kinds.label_verdict),
        at=values.optional("at", kinds.moment) or "",
        queue=values.optional("queue", _queue) or IMPORTED,
        reason=values.optional("reason", kinds.text),
        queue_saw=values.optional("queue_saw", lambda saw: _read_tallies(kinds.listed(saw))),
        saw_votes=bool(values.optional("saw_votes", kinds.flag)),
        adjudicated=bool(values.optional("adjudicated", kinds.flag)),
        undo=undo,
        error_step=values.optional("error_step", kinds.step),
        error_kind=values.optional("error_kind", kinds.scalar),
        note=values.optional("note", kinds.text),
        seconds=values.optional("seconds", kinds.duration),
        rubric=values.optional("rubric", kinds.name),
        extra=_storable(values) or None,
    )


TALLY = ("sound", "flawed", "missing")


def _read_tallies(items: list[Any]) -> dict[str, list[int]] | None:
    each = [Fields(item, "queue_saw") for item in items]
    return {
        values.required("judge", kinds.name): [values.required(n, kinds.whole) for n in TALLY]
        for values in each
    } or None


def read_labels(row: Fields) -> list[Label]:
    labels = []
    for values in row.objects("labels"):
        annotator = values.required("annotator", kinds.name)
        labels += [read_label(entry, annotator) for entry in [*values.objects("history"), values]]
    return labels


def stamped(
    labels: list[Label], rollout_id: str, now: str, seen: Counter[str] | None = None
) -> list[Label]:
    """Gives each label that lacks them a time, and a uid that a second import would repeat."""
    seen = Counter() if seen is None else seen
    result = []
    for label in labels:
        content = short_id(rollout_id, label.annotator, label.verdict, label.error_step, label.note)
        seen[content] += 1
        uid = label.uid or short_id(content, label.at, seen[content])
        result.append(replace(label, uid=uid, at=label.at or now))
    return result


def _read_header(value: Any) -> Header:
    values = Fields(value, HEADER)
    judges = [
        Judge(
            judge.required("name", kinds.name),
            judge.optional("model", kinds.text),
            judge.optional("prompt", kinds.text),
            judge.optional("settings", lambda text: kinds.mapping(json.loads(kinds.text(text))))
            or {},
            min(judge.optional("votes", kinds.whole) or 0, MOST_VOTES),
            bool(judge.optional("simulated", kinds.flag)),
        )
        for judge in values.objects("judges")
    ]
    rubrics = {
        rubric.required("version", kinds.name): rubric.required("text", kinds.text)
        for rubric in values.objects("rubrics")
    }
    return Header(judges, values.optional("primary_judge", kinds.name), rubrics)


def _read_response(values: Fields) -> tuple[str | None, list[str] | None]:
    response = values.optional("response", kinds.text)
    given = values.rest.get("steps")
    if response is not None and not isinstance(given, list):
        return response, None  # a `steps` of another kind, such as a count, is the user's own
    steps = values.optional("steps", kinds.texts)
    if steps is None or response in (None, STEP_BREAK.join(steps)):
        return (response, None) if steps is None else (STEP_BREAK.join(steps), steps or None)
    values.rest["steps"] = given
    return response, None


_SINGLE_VALUES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "run", "benchmark", "problem_id"), kinds.name),
    "checkpoint": kinds.whole,
    "problem": kinds.text,
    "gold": kinds.gold,
    "correct": kinds.flag,
    "human_verdict": kinds.typed_verdict,
    "judge_verdict": kinds.verdict,
    "partial_export": kinds.flag,
    HEADER: _read_header,
}
_OUR_CHECK = {"extracted_answer": kinds.scalar, "answer_check": _check}
_SINGLE_VALUES_OF_AN_EXPORT = _SINGLE_VALUES | _OUR_CHECK


def read_row(source: Any, *, attach: bool = False) -> Row:
    """With `attach`, even a whole rollout only says which stored one its verdicts are on."""
    values = Fields(source)
    given, exported = values.rest, is_export(source)
    lists_labels = "labels" in given
    brings_verdicts = lists_labels or "votes" in given or "human_verdict" in given
    response, steps = _read_response(values)
    votes, simulated = _read_votes(values)
    labels = read_labels(values)
    readers = _SINGLE_VALUES_OF_AN_EXPORT if exported else _SINGLE_VALUES
    single: dict[str, Any] = {
        name: values.optional(name, readers[name]) for name in [*given] if name in readers
    }
    for name in _OUR_CHECK:
        if name in given:
            given[own_name(name)] = given.pop(name)
    extra = _storable(values)
    row = Row(response, steps, votes, simulated, labels, lists_labels, exported, extra, **single)
    if row.correct is None and row.answer_check != "timed out":
        row.answer_check = None
    if len(response or "") > limits.LARGEST_ROW:
        raise FieldError("response", limits.TOO_LARGE)
    lack = _lack(row)
    names_one = row.id or (row.problem and response is not None)
    may_attach = (votes or row.labels or row.human_verdict) or (
        response is None and brings_verdicts
    )
    row.only_attaches = bool(names_one and (attach or (lack and may_attach)))
    if lack and not row.only_attaches:
        raise lack
    row.lacks = lack.field if lack else None
    return row


def _lack(row: Row) -> FieldError | None:
    """What keeps a row from being a rollout."""
    if not row.problem or row.problem.isspace():
        remedy = ". Give a file that lists the problems with --problems" if row.problem_id else ""
        return FieldError("problem", f"is missing{remedy}")
    if row.response is None:
        return FieldError("response", "is missing. Give it, or 'steps'")
    if row.gold is None and row.correct is None:
        return FieldError("gold", "is missing. Give it or 'correct', by --field or --problems")
    return None
