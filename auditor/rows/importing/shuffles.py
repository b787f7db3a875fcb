"""Where a harness shuffles the options for each repeat, the repeats are still one problem.

That problem lists them without letters, and each response starts with its own lettering.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from auditor.rows.format.columns import is_export
from auditor.rows.format.turns import lists_turns
from auditor.rows.importing.choices import Options, PlacedRow, seen_first, with_options
from auditor.rows.importing.former_readings import LETTERED, ORDER
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.summary import Notes
from cot_audit_judge.answers.choices import ORDER_CLOSES, ORDER_OPENS, by_letter, split_at_options
from cot_audit_store import rollouts
from cot_audit_store.imports import Import


class Question(NamedTuple):
    text: str  # with the options in no one's order
    options: tuple[str, ...]
    gold: str

    @property
    def key(self) -> int:
        return hash((self.text, self.gold))


@lru_cache(maxsize=20_000)  # each problem comes G times
def _question(problem: str, letter: str) -> Question | None:
    stem, options = split_at_options(identify(problem)[0])
    index = by_letter(letter, options)
    if index is None:
        return None
    text = "\n- ".join([f"{stem}\n\nOptions:", *sorted(options)])
    return Question(text, options, options[index])


def _asked(row: Mapping[str, Any]) -> Question | None:
    """Returns the question, if the row is a response to a multiple choice."""
    gold = row.get("gold")
    problem = row.get("problem")
    if not (isinstance(gold, str) and len(gold) == 1 and gold.isalpha() and problem):
        return None
    return _question(problem, gold) if _has_response(row) and not is_export(row) else None


def _has_response(row: Mapping[str, Any]) -> bool:
    if isinstance(row.get("response"), str):
        return True
    return bool(row.get("steps")) or lists_turns(row.get("turns"))


class _Orders:
    """The orders in which one source lists the options of its questions."""

    def __init__(self) -> None:
        self.first: dict[int, int] = {}  # by each question's key
        self.same_repeats = 0
        self.other_repeats = 0

    def see(self, placed: PlacedRow) -> bool:
        """Counts a row, and returns whether it answers a multiple choice."""
        question = _asked(placed[1])
        if question is None:
            return False
        order = hash(question.options)
        if question.key not in self.first:
            self.first[question.key] = order
        elif self.first[question.key] == order:
            self.same_repeats += 1
        else:
            self.other_repeats += 1
        return True


class Shuffles:
    """Joins the shuffled questions of one import. Their keys are added to `joined`."""

    def __init__(self, job: Import, notes: Notes, joined: set[int], *, drawn: bool) -> None:
        self._job = job
        self._notes = notes
        self._joined = joined
        self._drawn = drawn
        self._first_orders: dict[int, int] = {}  # in the sources read so far
        self._left_apart: set[int] = set()

    @property
    def were_found_late(self) -> bool:
        """A source has shuffled questions that an earlier one has brought with their letters."""
        return not self._left_apart.isdisjoint(self._joined)

    @cached_property
    def _stored_orders(self) -> dict[str, set[int]]:
        """The orders of the questions that earlier imports stored with their letters."""
        orders: dict[str, set[int]] = {}
        for text in rollouts.problem_texts(self._job.db):
            question = _question(text, "A")
            if question:
                orders.setdefault(question.text, set()).add(hash(question.options))
        return orders

    def rows(self, rows: Iterable[PlacedRow], title: str) -> Iterator[PlacedRow]:
        """Yields a source's rows, each with its question joined if that is shuffled."""
        orders = _Orders()
        is_decided = False
        for place, row in seen_first(rows, orders.see):
            question = _asked(row)
            if question:
                if not is_decided:  # by now, all the rows have been seen
                    self._decide(orders)
                    is_decided = True
                self._settle(row, question, f"{title}, {place}")
            yield place, row

    def _decide(self, orders: _Orders) -> None:
        questions = len(orders.first)
        # A set may hold one question twice by accident, which is no shuffling.
        differs_within = 2 * orders.other_repeats >= max(orders.same_repeats, questions)
        moved = 0
        for key, order in orders.first.items():
            if self._first_orders.setdefault(key, order) != order:
                moved += 1
        differs_from_earlier_files = 3 * moved >= questions
        if differs_within or differs_from_earlier_files:
            self._joined.update(orders.first)

    def _settle(self, row: dict[str, Any], question: Question, place: str) -> None:
        is_joined = question.key in self._joined or self._job.has_problem(
            identify(question.text)[1]
        )
        # A pass over the problems is too much for each few rows of `sample`.
        stored = None if self._drawn else self._stored_orders.get(question.text)
        if stored and (is_joined or hash(question.options) not in stored):
            self._notes.count(
                "Rollouts whose problem an earlier import has with its options in another order,"
                " and which count apart from it (to join them, `remove` the runs and import all"
                " their files in one command)",
                place,
            )
        if not is_joined:
            self._left_apart.add(question.key)
            return
        listed = with_options("", Options(question.options)).strip()
        row |= {
            LETTERED: {name: row[name] for name in ("problem", "gold")},
            ORDER: f"{ORDER_OPENS}{listed}{ORDER_CLOSES}",
            "problem": question.text,
            "gold": question.gold,
        }
        row.setdefault("task", "choice")
        self._notes.say(
            "The options are shuffled for each repeat. The repeats count as one problem, and"
            " each response is shown with the order that its model saw."
        )
