"""Corrected golds: those that a file brings, and those that new rollouts inherit."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from auditor.importing.id_assigner import Entry
from auditor.importing.summary import Notes
from auditor.importing.tasks import check_answers
from cot_audit_judge.answers import AnswerChecker, same_gold
from cot_audit_judge.tasks import TASKS
from cot_audit_store import corrections, rollouts
from cot_audit_store.corrections import BY_IMPORT, Correction
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve, Rollout, timestamp


class CorrectedGolds:
    """Those in force when the import began."""

    def __init__(self, db: Database) -> None:
        self._by_problem: dict[int, list[Correction]] = defaultdict(list)
        for problem_key, correction in corrections.golds_in_force(db):
            self._by_problem[problem_key].append(correction)

    def of(self, problem_key: int, gold: str | None) -> Correction | None:
        made = self._by_problem.get(problem_key, ())
        return next((one for one in made if same_gold(one.gold_before or "", gold or "")), None)

    def now(self, problem_key: int, gold: str | None) -> str | None:
        return found.gold_after if (found := self.of(problem_key, gold)) else gold

    def correct(self, rollout: Rollout) -> Correction | None:
        """Leaves the answer to be checked anew, and returns the start of the log's entry."""
        if (
            not (found := self.of(rollout.problem_key, rollout.gold))
            or not TASKS[rollout.task].has_gold
        ):
            return None
        entry = found._replace(gold_before=rollout.gold, correct_before=rollout.correct)
        rollout.gold, rollout.correct, rollout.answer_check = found.gold_after, None, None
        return entry


def differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other and not same_gold(one, other))


class GoldChanges:
    """What rows say otherwise than the stored rollouts. It takes effect when the import ends."""

    def __init__(self, job: Import, golds: CorrectedGolds, notes: Notes) -> None:
        self._job, self._golds, self._notes = job, golds, notes
        self._at = timestamp()
        self._source, self._note = 0, ""  # sources count from 1
        self._met = array("i")  # by each rollout's number: see `meet`
        self._correctors: set[tuple[int, int]] = set()  # a source, and a problem that it corrected
        self._changes: dict[int, Correction] = {}
        self._new_golds: dict[int, dict[str, Correction]] = defaultdict(dict)  # by problem and gold
        self._outcomes: list[tuple[str, int]] = []
        job.on_publish.append(self._store)

    def start_source(self, name: str) -> None:
        self._source += 1
        self._note = f"Corrected by importing {name}"

    def meet(self, number: int, *, is_new: bool) -> int:
        """Returns the source that first had the rollout, negative if it added it."""
        if number >= len(self._met):
            self._met.extend([0] * (number + 1))
        self._met[number] = self._met[number] or (-self._source if is_new else self._source)
        return self._met[number]

    @cached_property
    def _last_notes(self) -> dict[int, str | None]:
        changes = corrections.listed(self._job.db)
        return {one.rollout: one.note for one in changes if one.gold_before != one.gold_after}

    def see(self, entry: Entry, stored: Rollout) -> None:
        given = entry.rollout
        if given is None or (entry.from_sheet and entry.row.exported):
            return
        new_gold = differ(stored.gold, given.gold) and TASKS[given.task].has_gold
        new_flag = given.correct not in (None, stored.correct)
        if self.meet(stored.number, is_new=False) < 0:
            if not (new_gold or new_flag) or self._golds.of(given.problem_key, given.gold):
                return
            raise AuditError(
                f"{entry.place}: field 'id' repeats {given.id!r} with another"
                f" {'gold' if new_gold else 'correct'!r}. Keep one of the two rows."
            )
        if not (new_gold or new_flag):
            return
        note = self._note
        earlier = self._golds.of(given.problem_key, given.gold) if new_gold else None
        # Only the file that made a correction takes it back. Any other is older than it.
        is_older = earlier and self._last_notes.get(stored.number) != note
        if earlier and is_older and not differ(earlier.gold_after, stored.gold):
            self._notes.count(
                "Rows with a gold that was corrected since, which stays corrected (to change it,"
                " press ! in `review`)",
                entry.place,
            )
        elif new_gold or (new_flag and not stored.corrected):
            gold = given.gold if new_gold else stored.gold
            correct = given.correct if new_flag else None  # an unchanged one is of the old gold
            change = Correction(
                stored.number, BY_IMPORT, self._at, note, stored.gold, gold, stored.correct, correct
            )
            self._changes[stored.number] = change
            if new_gold:
                self._new_golds[stored.problem_key][str(stored.gold)] = change
                self._correctors.add((self._source, stored.problem_key))
            what = "gold was corrected" if new_gold else "`correct` was changed"
            self._notes.count(
                f"Rollouts whose {what}, with their votes and labels kept", entry.place
            )

    def check_again(self, checker: AnswerChecker) -> Counter[Curve]:
        """Returns how many correct answers each curve gains."""
        gained: Counter[Curve] = Counter()
        self._changes |= {change.rollout: change for change in self._in_other_files()}
        for page in self._pages(list(self._changes)):
            changes = [self._changes[one.number] for one in page]
            after = [
                replace(one, gold=c.gold_after, correct=c.correct_after, answer_check=None)
                for one, c in zip(page, changes, strict=True)
            ]
            check_answers(checker, after)
            for one, change in zip(after, changes, strict=True):
                self._changes[one.number] = change._replace(correct_after=one.correct)
                self._outcomes += [(one.answer_check, one.number)] if one.answer_check else []
                gained[one.curve] += bool(one.correct) - bool(change.correct_before)
        return gained

    def _in_other_files(self) -> Iterator[Correction]:
        """A problem has one gold in every run, or the runs could not be compared."""
        if not self._new_golds:
            return
        keys = rollouts.problem_keys(self._job.db)
        others = [
            number
            for number, _, problem, *_ in self._job.every_rollout()
            if keys[problem] in self._new_golds and number not in self._changes
            # The file that corrects a problem may mean the other golds that it gives it.
            if number >= len(self._met)
            or (abs(self._met[number]), keys[problem]) not in self._correctors
        ]
        for page in self._pages(others):
            for one in (one for one in page if TASKS[one.task].has_gold):
                made = self._new_golds[one.problem_key]
                if old := next((g for g in made if one.gold and not differ(g, one.gold)), None):
                    self._notes.count("Rollouts of other files that got a corrected gold", one.id)
                    yield made[old]._replace(
                        rollout=one.number,
                        gold_before=one.gold,
                        correct_before=one.correct,
                        correct_after=None,
                    )

    def _pages(self, numbers: list[int]) -> Iterator[list[Rollout]]:
        for start in range(0, len(numbers), rollouts.PAGE):
            yield rollouts.by_numbers(self._job.db, numbers[start : start + rollouts.PAGE])

    def _store(self, db: Database) -> None:
        if self._changes:
            corrections.apply(db, list(self._changes.values()))
            corrections.set_checks(db, self._outcomes)
