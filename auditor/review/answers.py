"""A person's way through the answers that the check left undecided."""

from collections.abc import Sequence
from typing import NamedTuple

from auditor.review.cases import Case, cases_of
from auditor.review.recording import one_spelling
from cot_audit_judge.grading import is_correct, settle
from cot_audit_store import rollouts, runs, settled_answers
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import UNDECIDED_CHECKS, Rollout, just_after, timestamp
from cot_audit_store.settled_answers import Answer, Settled, Settlement, in_force


class AnswerCase(NamedTuple):
    rollout: Rollout  # the first that gives the answer
    rollouts: int
    settlement: Settlement | None  # the one in force


class _Undo(NamedTuple):
    place: int
    earlier: bool | None  # what the person had said of the answer before


def _log_of(db: Database, answer: Answer) -> list[Settlement]:
    return Settled(db, [answer.problem_key]).logs.get(answer, [])


def record(db: Database, answer: Answer, annotator: str, correct: bool | None) -> int:
    """Stores a person's word, and returns the number of rollouts whose grade it changes."""
    with db.write():
        log = _log_of(db, answer)
        # The latest word counts, so it must be the latest even if a colleague's clock is ahead.
        at = max([timestamp(), *(just_after(entry.at) for entry in log)])
        return settle(db, [(answer, Settlement(correct, annotator, None, at))])


def settle_answer_of(db: Database, rollout_id: str, annotator: str, correct: bool | None) -> int:
    (rollout,) = rollouts.by_numbers(db, [rollouts.number_of(db, rollout_id)])
    if rollout.answer_check not in UNDECIDED_CHECKS or is_correct(rollout) is not None:
        raise AuditError(
            f"The answer of {rollout_id!r} was never undecided. To change its grade, use"
            " `report_answer`."
        )
    return record(db, Answer.of(rollout), annotator, correct)


def undecided_cases(db: Database, run: Sequence[str]) -> list[Case]:
    givers = settled_answers.undecided(db, runs.curve_numbers(db, run))
    return cases_of(db, [numbers[0] for numbers in givers.values()])


class AnswerSession:
    """The undecided answers come first, then those that a model settled, and then people's."""

    def __init__(self, db: Database, annotator: str | None, run: Sequence[str] = ()) -> None:
        self.db = db
        self.annotator = one_spelling(db, annotator)
        curves = runs.curve_numbers(db, run)
        logs = Settled(db).logs
        undecided = settled_answers.undecided(db, curves)
        self._givers = undecided | settled_answers.settled(db, curves, logs.keys())
        by_people = {answer for answer, log in logs.items() if _is_by_a_person(in_force(log))}

        def turn(answer: Answer) -> tuple[bool, bool, int, int]:
            """An answer that more rollouts give matters more. A problem's then come together."""
            rollout_count = len(self._givers[answer])
            return answer not in undecided, answer in by_people, -rollout_count, answer.problem_key

        self.answers = sorted(self._givers, key=turn)
        self.undecided = set(undecided)
        self.unchecked = self._givers.keys() - self.undecided - by_people  # a model's word alone
        self.settled_now = 0
        self.place = 0  # past the last answer once nothing is left
        self._undos: list[_Undo] = []
        self._go_to_work()

    def case(self) -> AnswerCase | None:
        if self.place >= len(self.answers):
            return None
        answer = self.answers[self.place]
        numbers = self._givers[answer]
        (rollout,) = rollouts.by_numbers(self.db, numbers[:1])
        return AnswerCase(rollout, len(numbers), in_force(_log_of(self.db, answer)))

    def move(self, by: int) -> None:
        self.place = min(max(self.place + by, 0), len(self.answers))

    def settle(self, correct: bool) -> None:
        """Settles the open answer, and goes on to the next that no person has settled."""
        log = _log_of(self.db, self.answers[self.place])
        own = [entry for entry in log if entry.annotator == self.annotator]
        earlier = in_force(own)
        self._record(self.place, correct)
        self._undos.append(_Undo(self.place, earlier.correct if earlier else None))
        self.settled_now += 1
        self.place += 1
        self._go_to_work()

    def undo(self) -> bool:
        """Takes back the last word of this session and returns to its answer, if there is one."""
        if not self._undos:
            return False
        place, earlier = self._undos[-1]
        self._record(place, earlier)
        self._undos.pop()
        self.settled_now -= 1
        self.place = place
        return True

    def _record(self, place: int, correct: bool | None) -> None:
        answer = self.answers[place]
        record(self.db, answer, self.annotator, correct)
        self._look_at(answer)

    def _look_at(self, answer: Answer) -> None:
        """Files the answer under who has settled it by now."""
        settlement = in_force(_log_of(self.db, answer))
        self.undecided.discard(answer)
        self.unchecked.discard(answer)
        if settlement is None:
            self.undecided.add(answer)
        elif not _is_by_a_person(settlement):
            self.unchecked.add(answer)

    def _go_to_work(self) -> None:
        """Passes over the answers that a person has settled, as a colleague may just have."""
        while self.place < len(self.answers):
            answer = self.answers[self.place]
            if self._is_open(answer):
                self._look_at(answer)
            if self._is_open(answer):
                return
            self.place += 1

    def _is_open(self, answer: Answer) -> bool:
        return answer in self.undecided or answer in self.unchecked


def _is_by_a_person(settlement: Settlement | None) -> bool:
    return settlement is not None and settlement.annotator is not None
