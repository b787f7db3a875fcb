"""Where a harness shuffles the options for each repeat, the repeats are still one problem.

That problem lists them without letters, and each response starts with its own lettering.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from auditor.rows.format.columns import is_export
from auditor.rows.importing.choices import Options, PlacedRow, seen_first, with_options
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.summary import Notes
from cot_audit_judge.answers.choices import ORDER_CLOSES, ORDER_OPENS, by_letter, split_at_options
from cot_audit_store import rollouts
from cot_audit_store.imports import Import

LETTERED = "(lettered)"  # where a joined row keeps the fields that it came with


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
    if (index := by_letter(letter, options)) is None:
        return None
    text = "\n- ".join([f"{stem}\n\nOptions:", *sorted(options)])
    return Question(text, options, options[index])


def _asked(row: Mapping[str, Any]) -> Question | None:
    """Of a response to a multiple choice."""
    gold, problem = row.get("gold"), row.get("problem")
    if not (isinstance(gold, str) and len(gold) == 1 and gold.isalpha() and problem):
        return None
    is_response = not is_export(row) and isinstance(row.get("response"), str)
    return _question(problem, gold) if is_response else None


class Shuffles:
    """Those of one import. `joined` gains the questions that its sources show to be shuffled."""

    def __init__(self, job: Import, notes: Notes, joined: set[int], *, drawn: bool) -> None:
        self._job, self._notes, self._joined, self._drawn = job, notes, joined, drawn
        self._first_orders: dict[int, int] = {}  # in the sources read so far
        self._left_apart: set[int] = set()

    @property
    def were_found_late(self) -> bool:
        """A source has shuffled questions that an earlier one has brought with their letters."""
        return not self._left_apart.isdisjoint(self._joined)

    @cached_property
    def _stored_orders(self) -> dict[str, set[int]]:
        """Of the questions that earlier imports stored with their letters."""
        orders: dict[str, set[int]] = {}
        for text in rollouts.problem_texts(self._job.db):
            if found := _question(text, "A"):
                orders.setdefault(found.text, set()).add(hash(found.options))
        return orders

    def rows(self, rows: Iterable[PlacedRow], title: str) -> Iterator[PlacedRow]:
        orders: dict[int, int] = {}
        repeats: Counter[bool] = Counter()  # by whether the order differs

        def see(placed: PlacedRow) -> bool:
            if found := _asked(placed[1]):
                if found.key in orders:
                    repeats[orders[found.key] != hash(found.options)] += 1
                orders.setdefault(found.key, hash(found.options))
            return bool(found)

        is_decided = False
        for place, row in seen_first(rows, see):
            if found := _asked(row):
                if not is_decided:  # by now, all the rows have been seen
                    self._decide(orders, repeats)
                    is_decided = True
                self._settle(row, found, f"{title}, {place}")
            yield place, row

    def _decide(self, orders: dict[int, int], repeats: Counter[bool]) -> None:
        # A set may hold one question twice by accident, which is no shuffling.
        within = 2 * repeats[True] >= max(repeats[False], len(orders))
        moved = sum(self._first_orders.setdefault(key, one) != one for key, one in orders.items())
        if within or 3 * moved >= len(orders):
            self._joined.update(orders)

    def _settle(self, row: dict[str, Any], found: Question, place: str) -> None:
        is_joined = found.key in self._joined or self._job.has_problem(identify(found.text)[1])
        # A pass over the problems is too much for each few rows of `sample`.
        stored = None if self._drawn else self._stored_orders.get(found.text)
        if stored and (is_joined or hash(found.options) not in stored):
            self._notes.count(
                "Rollouts whose problem an earlier import has with its options in another order,"
                " and which count apart from it (to join them, `remove` the runs and import all"
                " their files in one command)",
                place,
            )
        if not is_joined:
            self._left_apart.add(found.key)
            return
        listed = with_options("", Options(found.options)).strip()
        row |= {
            LETTERED: {name: row[name] for name in ("problem", "response", "gold")},
            "problem": found.text,
            "response": f"{ORDER_OPENS}{listed}{ORDER_CLOSES}{row['response']}",
            "gold": found.gold,
        }
        row.setdefault("task", "choice")
        self._notes.say(
            "The options are shuffled for each repeat. The repeats count as one problem, and"
            " each response is shown with the order that its model saw."
        )
