"""Having a judge's model settle the undecided answers, with one question for each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from auditor.estimates.snapshot import Snapshot
from auditor.judging.options import Progress
from auditor.judging.pending_votes import PendingVotes
from cot_audit_judge.answer_question import question_on, read_settlement
from cot_audit_judge.engines.base import Engine, Reply, Request, Sampling, TooLong
from cot_audit_judge.engines.opening import Launcher
from cot_audit_judge.grading import settle
from cot_audit_judge.methods import method_of
from cot_audit_judge.runner import Runner
from cot_audit_store import judges, rollouts, runs, settled_answers
from cot_audit_store.database import Database
from cot_audit_store.records import Rollout
from cot_audit_store.settled_answers import Answer, Givers, Settled

Replied = tuple[Answer, Reply | None]  # without a reply, the question did not fit the context


class AnswerQuestion(NamedTuple):
    answer: Answer
    rollout_id: str  # of the first rollout that gives the answer
    request: Request


def undecided_in(db: Database, snapshot: Snapshot, names: Iterable[str] = ()) -> Givers:
    """Returns the undecided answers in the snapshot's curves, or in those of some runs."""
    if not snapshot.population.groups.unchecked.any():
        return {}
    chosen = set(runs.chosen(names, snapshot.curves))
    stored = rollouts.curves(db, db.setting("published"))
    numbers = [number for number, curve in stored.items() if curve in chosen]
    return settled_answers.undecided(db, numbers, first=int(snapshot.rollouts.number.min()))


class Settling:
    """The answers that this judge's model has not been asked about, and what it says of them."""

    def __init__(self, pending: PendingVotes) -> None:
        self._pending = pending
        self._db = pending.db
        self._model = str(pending.judge.model)
        self._snapshot = pending.snapshots.current()
        self.open = self._not_yet_asked()
        self.progress = Progress(len(self.open), noun="answers")
        self.failures: list[str] = []

    def undecided(self) -> Givers:
        return undecided_in(self._db, self._snapshot, self._pending.options.run)

    def _not_yet_asked(self) -> Givers:
        pending = self._pending
        if method_of(pending.judge).calls_a_function or pending.judge.scope == "labelled":
            return {}
        settled = Settled(self._db)
        unasked = [
            (answer, numbers)
            for answer, numbers in self.undecided().items()
            if all(entry.model != self._model for entry in settled.logs.get(answer, ()))
        ]
        return dict(unasked[: pending.options.limit])

    def question_on(self, rollout: Rollout) -> AnswerQuestion:
        request = Request(question_on(rollout), Sampling.of(self._pending.judge.settings))
        return AnswerQuestion(Answer.of(rollout), rollout.id, request)

    def questions(self) -> Iterator[AnswerQuestion]:
        # Saving replies reads the rollouts of their problems, so a problem's come together.
        firsts = [self.open[answer][0] for answer in sorted(self.open)]
        return map(self.question_on, chain.from_iterable(rollouts.pages(self._db, firsts)))

    async def run(self, launcher: Launcher) -> None:
        engine = launcher.start(self._pending.judge.settings, self._longest())
        jobs = (partial(_ask, engine, question) for question in self.questions())
        await Runner(self.save, self.count, self.failures).run(jobs, engine.capacity)

    def _longest(self) -> Iterator[Request]:
        """The engine that starts here goes on to judge the CoTs, so it needs room for those too."""
        pending = self._pending
        may_be_correct = np.array(list(chain.from_iterable(self.open.values())))
        yield from pending.longest(np.concatenate([pending.owed_rollouts, may_be_correct]))
        requests = (question.request for question in self.questions())
        yield max(requests, key=lambda request: len(request.prompt))

    def save(self, replies: list[Replied]) -> None:
        entries = []
        for answer, reply in replies:
            settlement = reply and read_settlement(reply, self._model)
            if settlement:
                entries.append((answer, settlement))
        if not entries:
            return
        with self._db.write():
            # The judge is stored even if it casts no vote, so that it can be removed.
            judges.save(self._db, replace(self._pending.judge, votes=0))
            settle(self._db, entries)

    def count(self, saved: list[Replied]) -> None:
        for _, reply in saved:
            self.progress.outcomes[self._outcome(reply)] += 1
            if reply:
                self.progress.tokens += reply.tokens or 0
        self.progress.done += len(saved)
        self._pending.options.on_progress(self.progress)

    def _outcome(self, reply: Reply | None) -> str:
        if reply is None:
            return "too long"
        settlement = read_settlement(reply, self._model)
        if settlement is None:
            return "cut off"
        return {True: "correct", False: "wrong", None: "unsure"}[settlement.correct]


async def _ask(engine: Engine, question: AnswerQuestion) -> Replied:
    try:
        return question.answer, await engine.generate(question.request)
    except TooLong:
        return question.answer, None
