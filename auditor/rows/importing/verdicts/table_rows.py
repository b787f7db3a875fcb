"""Tables in which each row is one vote or one label."""

from collections import Counter
from typing import Any
from unicodedata import normalize

from auditor.rows.format.columns import DAMAGED, OF_A_ROLLOUT, VERDICT_ROW, shows_votes
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.summary import Notes
from cot_audit_store.errors import Option

Values = dict[str, Any]
SCORES = ("score", "step_scores")
DETAILS = ("verdict", "text", "slot", "error_step", "error_kind", "note", "at")
VERDICT_KEYS = frozenset({"verdict", "label", "text", *SCORES})  # a row without any has no verdict
_STAY_IN_THE_ROW = OF_A_ROLLOUT | {VERDICT_ROW, DAMAGED}


def plain_person(name: object) -> str:
    """Returns what the ways to type one person's name have in common."""
    return normalize("NFKC", str(name)).strip().removesuffix(".").casefold()


def _has(draft: Values, *names: str) -> bool:
    return any(draft.get(name) not in (None, "") for name in names)


def _add_to_list(draft: Values, field: str, entries: list[Values]) -> None:
    earlier = draft.get(field) or []
    if not isinstance(earlier, list):  # JSON that a spreadsheet has cut
        draft[DAMAGED] = (*draft.get(DAMAGED, ()), field)
        earlier = []
    draft[field] = [*earlier, *entries]


class VerdictRows:
    def __init__(self, options: ImportOptions, notes: Notes) -> None:
        self._notes = notes
        self._given = {"annotator": options.annotator, "judge": options.judge}
        self._asked_for = bool(
            any(self._given.values()) or options.attach or "verdict" in options.fields
        )
        self._is_scored = any(options.fields.get(name) for name in SCORES)
        self._slots: Counter[int] = Counter()
        self._spellings: Values = {}

    def nest(self, draft: Values, place: str) -> None:
        """Moves the row's verdict, if it is one, into its `votes` or `labels`."""
        has_cot = _has(draft, "response", "steps")
        if "label" in draft and "verdict" not in draft and not has_cot:
            draft["verdict"] = draft.pop("label")
        is_judged = self._is_judged(draft) and not draft.keys().isdisjoint(("text", *SCORES))
        if "verdict" not in draft and not is_judged:
            return
        is_rollout = has_cot and _has(draft, "gold", "correct")
        says_whose = self._asked_for or self._is_scored or not draft.keys().isdisjoint(self._given)
        if is_rollout and not says_whose:
            self._notes.say(
                "The column 'verdict' is kept, but not as votes or labels."
                " For that, give --judge or --annotator."
            )
            return
        draft[VERDICT_ROW] = True
        if not (_has(draft, "judge", *VERDICT_KEYS) or self._given["judge"]):
            for column in (*DETAILS, *self._given):  # nobody has filled this row in yet
                draft.pop(column, None)
            draft["labels"] = draft.get("labels") or []
            if _has(draft, "id") and not is_rollout:
                draft.pop("response", None)
            return
        if not (has_cot or _has(draft, "id")):
            raise FieldError("id", "is missing. A verdict needs it, or 'problem' and 'response'")
        kind, name = self._whose(draft)
        is_blind = not shows_votes(draft)
        details = (*DETAILS, kind, *(SCORES if kind == "judge" else ()))
        if is_rollout:
            own = [column for column in draft if column in details]
        else:
            own = [column for column in draft if column not in _STAY_IN_THE_ROW]
        entry = {column: draft.pop(column) for column in own} | {kind: name}
        if kind == "judge":
            _add_to_list(draft, "votes", self._vote(entry, draft, place))
        elif _has(entry, "verdict"):
            _add_to_list(draft, "labels", [entry if is_blind else entry | {"saw_votes": True}])
        if _has(draft, "id") and "answer_check" in draft and "run" not in draft:
            draft.pop("response", None)  # a trimmed export only names stored rollouts

    def _vote(self, entry: Values, draft: Values, place: str) -> list[Values]:
        voter = hash(str([entry["judge"], *map(draft.get, ("id", "run", "problem", "response"))]))
        entry.setdefault("slot", self._slots[voter])
        self._slots[voter] += 1
        if not _has(entry, "verdict", *SCORES) and ("verdict" in entry or "text" not in entry):
            self._notes.count("Rows with an empty verdict, which are votes without one", place)
        return [entry]

    def _is_judged(self, draft: Values) -> bool:
        return bool(
            self._given["judge"]
            or self._is_scored
            or ("judge" in draft and "response" not in draft)
        )

    def _whose(self, draft: Values) -> tuple[str, Any]:
        kinds = [kind for kind, name in self._given.items() if name]
        kinds = kinds or [kind for kind in self._given if _has(draft, kind)]
        if len(kinds) != 1:
            raise FieldError(
                "verdict",
                "needs one of ",
                Option("annotator"),
                " or ",
                Option("judge"),
                ", to say whose it is",
            )
        name = draft.get(kinds[0]) or self._given[kinds[0]]
        if kinds[0] == "annotator":  # "Ana" and "ana." in one column are one person
            name = self._spellings.setdefault(plain_person(name), name)
        return kinds[0], name
