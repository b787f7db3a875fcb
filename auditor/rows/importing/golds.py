"""What rows say of golds and grades, and where that differs from the stored rollouts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from auditor.rows.importing.id_assigner import Entry
from auditor.rows.importing.matching import Match
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.tasks import set_task
from auditor.rows.importing.thinking import lacks_its_end
from auditor.text.wording import plural
from cot_audit_judge.answers import AnswerChecker
from cot_audit_judge.grading import golds_differ, grade
from cot_audit_judge.tasks import TASKS
from cot_audit_store import corrections, rollouts
from cot_audit_store.corrections import BY_IMPORT, Correction
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.imports import Import
from cot_audit_store.records import ENDS_IN_THINKING, FIRST_INDEX, Curve, Rollout, timestamp

# The own fields that an import works out, and that a later reading of the row may not have.
WORKED_OUT = (FIRST_INDEX, ENDS_IN_THINKING, "source_gold")
GRADES = {True: "correct", False: "wrong", None: "undecided"}
EXAMPLES = 3


class CorrectedGolds:
    """The corrections in force when the import began, which new rollouts inherit."""

    def __init__(self, db: Database) -> None:
        self._by_problem: dict[int, list[Correction]] = defaultdict(list)
        for problem_key, correction in corrections.golds_in_force(db):
            self._by_problem[problem_key].append(correction)

    def of(self, problem_key: int, gold: str | None) -> Correction | None:
        for correction in self._by_problem.get(problem_key, ()):
            if gold and correction.gold_before and not golds_differ(correction.gold_before, gold):
                return correction
        return None

    def now(self, problem_key: int, gold: str | None) -> str | None:
        correction = self.of(problem_key, gold)
        return correction.gold_after if correction else gold

    def correct(self, rollout: Rollout) -> Correction | None:
        """Leaves the answer to be checked anew, and returns the start of the log's entry."""
        correction = self.of(rollout.problem_key, rollout.gold)
        if correction is None or not TASKS[rollout.task].has_gold:
            return None
        entry = correction._replace(gold_before=rollout.gold, correct_before=rollout.correct)
        rollout.gold = correction.gold_after
        rollout.answer_check = None
        return entry


class Change(NamedTuple):
    """A stored rollout as it would be. Its texts are left out, since there may be very many."""

    place: str  # where the import says so
    source: str
    gold_before: str | None
    correct_before: bool | None
    flag_before: bool | None
    after: Rollout

    @property
    def has_new_gold(self) -> bool:
        return golds_differ(self.gold_before, self.after.gold)

    @property
    def has_new_grade(self) -> bool:
        return self.correct_before not in (None, self.after.correct)

    @property
    def has_new_flag(self) -> bool:
        return {self.flag_before, self.after.harness_correct} == {True, False}

    @property
    def disagrees(self) -> bool:
        """To fill in what was unknown, such as the results of tests, is only to add."""
        return self.has_new_gold or self.has_new_grade or self.has_new_flag

    @property
    def is_seen_in_results(self) -> bool:
        return (self.gold_before, self.correct_before) != (self.after.gold, self.after.correct)

    @property
    def matters(self) -> bool:
        """A row may also say less than is stored, such as no flag, and change nothing by that."""
        return self.disagrees or self.is_seen_in_results

    def __str__(self) -> str:
        parts = []
        if self.has_new_gold:
            parts.append(f"the gold {self.gold_before!r:.60} becomes {self.after.gold!r:.60}")
        if self.has_new_grade:
            parts.append(f"{GRADES[self.correct_before]} becomes {GRADES[self.after.correct]}")
        elif self.has_new_flag:
            parts.append(f"its file calls it {GRADES[self.after.harness_correct]}, to no effect")
        return f"{self.place}: {', and '.join(parts)}"


class GradeChanges:
    """Gathers the changes of one import. They take effect only if it is published."""

    def __init__(self, job: Import, checker: AnswerChecker, notes: Notes, *, update: bool) -> None:
        self._job = job
        self._checker = checker
        self._notes = notes
        self._update = update
        self._last_correction = job.db.last_id("corrections")
        self._changes: dict[int, Change] = {}  # by each rollout's number
        self._source = ""
        # The golds that the source being read has changed, and those that it has left as they are.
        self._changed_golds: dict[tuple[int, str], Change] = {}
        self._kept_golds: set[tuple[int, str | None]] = set()
        self._given_up: dict[int, list[Change]] = defaultdict(list)  # by a problem's key
        job.on_publish.append(self._store)

    def start_source(self, name: str) -> None:
        self._source = name
        self._changed_golds = {}
        self._kept_golds = set()

    def see(self, matches: Sequence[Match], were_met: Sequence[bool]) -> None:
        """`were_met` says of each row whether an earlier row of this import had its rollout."""
        differing = []
        for (entry, stored, is_new), was_met in zip(matches, were_met, strict=True):
            if entry.rollout is None or (entry.row.is_verdict_row and not is_new):
                self._point_out(entry, stored)
            else:
                if stored.number in self._changes:
                    stored = self._so_far(stored)
                after = stored if is_new else self._as_the_row_says(entry, stored)
                if after is not stored:
                    differing.append((entry, stored, after, was_met))
                if after.gold == stored.gold:
                    self._kept_golds.add((stored.problem_key, entry.rollout.harness_gold))
        grade(self._checker, [after for _, _, after, _ in differing])
        for entry, stored, after, was_met in differing:
            change = self._change(entry.place, stored, after)
            if was_met:
                _refuse_second_opinion(change)
            elif change.matters or stored.task != after.task or self._update:
                self._changes[stored.number] = change
            if change.has_new_gold:
                self._changed_golds[stored.problem_key, str(stored.gold)] = change

    def end_source(self) -> None:
        """A source that still gives some rows a gold has not corrected it for the problem."""
        for (problem_key, gold), change in self._changed_golds.items():
            if (problem_key, gold) not in self._kept_golds:
                self._given_up[problem_key].append(change)

    def finish(
        self, new_tasks: Mapping[Curve, str], opened: Collection[Curve], going: Collection[int]
    ) -> None:
        """Passes the changes on to the rollouts that the rows do not list.

        A corrected gold holds in every run, or the runs could not be compared. `opened` are the
        curves whose prompt is now known to have opened the thinking.
        """
        db = self._job.db
        numbers = set(rollouts.of_problems(db, self._given_up)) if self._given_up else set()
        if curves := {*new_tasks, *opened}:
            every = self._job.every_rollout()
            numbers.update(number for number, curve, *_ in every if curve in curves)
        for page in rollouts.pages(db, sorted(numbers.difference(going))):
            afters = [self._passed_on(stored, new_tasks, opened) for stored in page]
            grade(self._checker, afters)
            for stored, after in zip(page, afters, strict=True):
                pending = self._changes.get(stored.number)
                if _grading(after) != _grading(stored):
                    place = pending.place if pending else f"{stored.id!r} of {stored.curve}"
                    self._changes[stored.number] = self._change(place, stored, after)

    def differences(self) -> list[str]:
        """In words, with a few examples."""
        changes = [change for change in self._changes.values() if change.disagrees]
        by_curve: dict[Curve, list[Change]] = defaultdict(list)
        for change in changes:
            by_curve[change.after.curve].append(change)
        lines = [f"In {curve}, {_counted(of_curve)}." for curve, of_curve in by_curve.items()]
        return lines + [f"  {change}." for change in changes[:EXAMPLES]]

    def changed(self) -> list[Rollout]:
        """The rollouts whose gold or grade is now another."""
        return [change.after for change in self._changes.values() if change.is_seen_in_results]

    def _point_out(self, entry: Entry, stored: Rollout) -> None:
        row = entry.row
        gold = entry.rollout.gold if entry.rollout else row.gold
        has_new_gold = golds_differ(gold, stored.gold) and golds_differ(gold, stored.harness_gold)
        if has_new_gold or row.correct not in (None, stored.correct, stored.harness_correct):
            self._notes.count(
                "Rows whose gold or `correct` is not the audit's, which a table of verdicts never"
                " changes",
                entry.place,
            )

    def _as_the_row_says(self, entry: Entry, stored: Rollout) -> Rollout:
        """A copy that is yet to be graded, or the stored rollout itself if the row agrees."""
        given = entry.rollout
        assert given is not None
        if entry.row.exported and entry.from_sheet and golds_differ(given.gold, stored.gold):
            # A spreadsheet turns a gold such as 1/2 into a date.
            self._notes.count("Golds that differ in the sheet, which stay as they are", entry.place)
            return stored
        if given.gold == stored.harness_gold and golds_differ(given.gold, stored.gold):
            self._notes.count(
                "Rows with a gold that was corrected since, which stays corrected (to change it,"
                " press ! in `review`)",
                entry.place,
            )
        has_known_gold = given.gold in (stored.gold, stored.harness_gold)
        agrees = has_known_gold and _what_it_says(given) == _what_it_says(stored)
        if agrees and given.person_correct is None:
            return stored
        after = replace(stored, harness_correct=given.harness_correct)
        if given.gold is not None:
            after.harness_gold = given.harness_gold
            is_new = golds_differ(given.gold, stored.gold)
            if stored.gold is None or (is_new and golds_differ(given.gold, stored.harness_gold)):
                after.gold = given.gold
        if given.person_correct is not None:
            after.person_gold = given.person_gold
            after.person_correct = given.person_correct
        if not entry.row.exported:
            own = {name: value for name, value in stored.extra.items() if name not in WORKED_OUT}
            after.extra = own | given.extra
        elif "passed" in stored.extra and "passed" not in given.extra:
            after.extra = stored.extra | {"passed": given.harness_correct}
        set_task(after, given.task)
        if (after.gold, _marks(after)) != (stored.gold, _marks(stored)):
            after.answer_check = None
        return after

    def _passed_on(
        self, stored: Rollout, new_tasks: Mapping[Curve, str], opened: Collection[Curve]
    ) -> Rollout:
        pending = self._changes.get(stored.number)
        after = self._so_far(stored)
        set_task(after, new_tasks.get(stored.curve, after.task))
        if stored.curve in opened and lacks_its_end(after) and ENDS_IN_THINKING not in after.extra:
            after.extra = after.extra | {ENDS_IN_THINKING: True}
            after.answer_check = None
        if (pending and pending.has_new_gold) or not (after.gold and TASKS[after.task].has_gold):
            return after
        for change in self._given_up.get(stored.problem_key, ()):
            if not golds_differ(change.gold_before, stored.gold):
                after.gold = change.after.gold
                after.answer_check = None
        return after

    def _so_far(self, stored: Rollout) -> Rollout:
        """A copy of the rollout, with the change that this import already has for it."""
        pending = self._changes.get(stored.number)
        latest = pending.after if pending else stored
        return replace(latest, problem=stored.problem, response=stored.response)

    def _change(self, place: str, stored: Rollout, after: Rollout) -> Change:
        light = replace(after, problem="", response="", steps=None, reference=None)
        return Change(
            place, self._source, stored.gold, stored.correct, stored.harness_correct, light
        )

    def _store(self, db: Database) -> None:
        if not self._changes:
            return
        if db.last_id("corrections") != self._last_correction:
            raise AuditError("Someone corrected an answer during the import. Import again.")
        at = timestamp()
        corrections.save_grades(db, [change.after for change in self._changes.values()])
        log = [
            Correction(
                number,
                BY_IMPORT,
                at,
                f"Corrected by importing {change.source}",
                change.gold_before,
                change.after.gold,
                change.correct_before,
                change.after.correct,
            )
            for number, change in self._changes.items()
            if change.has_new_gold or change.has_new_grade
        ]
        corrections.log(db, log)


def _marks(rollout: Rollout) -> tuple[bool, bool]:
    """The own fields that the answer check reads."""
    return FIRST_INDEX in rollout.extra, bool(rollout.extra.get(ENDS_IN_THINKING))


def _what_it_says(rollout: Rollout) -> tuple[object, ...]:
    return rollout.harness_gold, rollout.harness_correct, rollout.task, _marks(rollout)


def _grading(rollout: Rollout) -> tuple[object, ...]:
    return rollout.gold, rollout.correct, rollout.answer_check, rollout.extra


def _refuse_second_opinion(change: Change) -> None:
    if change.disagrees:
        field = "gold" if change.has_new_gold else "correct"
        raise AuditError(
            f"{change.place}: this import has the rollout {change.after.id!r} twice, with another"
            f" {field!r} here. Keep one of the two rows."
        )


def _counted(changes: Sequence[Change]) -> str:
    regraded = [change.after.correct for change in changes if change.has_new_grade]
    parts = [
        f"{regraded.count(value):,} to {word}"
        for value, word in GRADES.items()
        if value in regraded
    ]
    new_golds = sum(change.has_new_gold for change in changes)
    if new_golds:
        parts.insert(0, f"{new_golds:,} to another gold")
    summary = f"{plural(len(changes), 'rollout')} would change"
    return f"{summary}: {', '.join(parts)}" if parts else summary
