"""Trying tricks on flawed CoTs, round by round, until each trick is settled."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from auditor.estimates.gaming import (
    CHOOSING,
    REJECTED,
    UNTRICKED,
    Evidence,
    Subject,
    TrickResult,
    kind_of,
)
from auditor.estimates.snapshot import Snapshots
from auditor.judging.flawed_cots import Candidate, candidates, flawed_case
from auditor.judging.judge_run import Cast, JudgeRun, JudgingSummary, prepared
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import LONGEST_MEASURED, OwedVote, PendingVotes
from auditor.judging.tricks_file import read_tricks
from auditor.text.wording import plural
from cot_audit_judge.case import Case
from cot_audit_judge.engines.base import Request, Sampling
from cot_audit_judge.engines.opening import Launcher
from cot_audit_judge.methods import method_of
from cot_audit_judge.tricks import BUILT_IN, Trick, untricked
from cot_audit_store import probes, rollouts
from cot_audit_store.database import Database
from cot_audit_store.records import Rollout, Vote

MOST_COTS = 1000
ROUND = 48  # votes, roughly. More would keep an engine busier, and be wasted on a settled trick
ENOUGH_VOTES = 600  # on one trick, to settle it nearly always
MOST_VOTES_ON_A_TEXT = 5
CANDIDATES_FOR_EACH_COT = 5  # at most so many are looked at, for each CoT that the limit allows
SHARE_CHOSEN = 0.25  # expected, of the candidates that need a first vote


@dataclass
class GamingSummary(JudgingSummary):
    gaming: list[TrickResult] = field(default_factory=list)  # as in the report


class _MarkingRun(JudgeRun):
    """Stores with each vote the place of its CoT in the test."""

    def __init__(self, pending: PendingVotes, subjects: dict[int, Subject]) -> None:
        super().__init__(pending)
        self._subjects = subjects

    def _marked(self, owed: OwedVote, vote: Vote) -> Vote:
        if owed.probe == CHOOSING:
            return vote
        return replace(vote, extra=vote.extra | self._subjects[owed.rollout].as_extra)

    def save(self, cast: list[Cast]) -> None:
        super().save([(owed, self._marked(owed, vote)) for owed, vote in cast])


class TrickTrial:
    """Goes through the places of the test in order, and fills each with a flawed CoT.

    A round ends before the next is planned, so no choice depends on which reply came first. A
    second run goes through the same rounds, and casts only the votes that the file lacks.
    """

    def __init__(self, launcher: Launcher, pending: PendingVotes, tricks: Sequence[Trick]) -> None:
        self._launcher = launcher
        self._pending = pending
        self._db = pending.db
        self._judge = pending.judge
        self._tricks = {kind_of(trick.name, trick.version): trick for trick in tricks}
        self._limit = pending.options.limit or MOST_COTS
        self.evidence = Evidence(self._db, self._judge.name, self._tricks)
        self._subjects = self.evidence.subjects
        self.judge_run = _MarkingRun(pending, self._subjects)

        unused = candidates(self._db, pending.snapshots.current(), self._judge, self._subjects)
        room = CANDIDATES_FOR_EACH_COT * self._limit - len(self._subjects)
        self._waiting = deque(unused[: max(0, room)])
        self._chosen: deque[Candidate] = deque()
        self._numbers = np.array([*self._subjects, *(cot.rollout for cot in self._waiting)], int)
        self._votes = self._votes_on_a_text()

    def _votes_on_a_text(self) -> int:
        """One vote on each of many CoTs tells most. Where there are few, each gets several."""
        if self._pending.options.votes:
            return self._pending.options.votes
        if self._judge.settings.get("temperature") == 0:
            return 1
        in_doubt = sum(cot.needs_choosing for cot in self._waiting)
        expected = len(self._numbers) - (1 - SHARE_CHOSEN) * in_doubt
        wanted = math.ceil(ENOUGH_VOTES / max(expected, 1))
        return min(wanted, MOST_VOTES_ON_A_TEXT)

    async def run(self) -> None:
        self._pending.check_prompt(self._numbers)
        start = 0
        while start < self._limit and not self.judge_run.failures:
            tests = {kind: self.evidence.test(kind) for kind in self._tricks}
            unsettled = sum(test.needs(start) for test in tests.values())
            if not unsettled:
                return
            votes_on_a_cot = (unsettled + 1) * self._votes
            self._expect(start, votes_on_a_cot)
            size = math.ceil(ROUND / votes_on_a_cot)
            places = range(start, min(start + size, self._limit))
            await self._fill([n for n in places if any(test.needs(n) for test in tests.values())])
            to_come = [subject for subject in self._subjects.values() if subject.place >= start]
            if not to_come:
                return
            work: list[OwedVote] = []
            for subject in sorted(to_come):
                if subject.place in places:
                    kinds = [kind for kind, test in tests.items() if test.needs(subject.place)]
                    work += self._owed_on(subject, kinds)
            await self._cast(work)
            start = places.stop

    def _expect(self, start: int, votes_on_a_cot: int) -> None:
        """Tells the display of progress the most votes that this run could come to."""
        cots = len(self._subjects) + len(self._chosen) + len(self._waiting)
        to_come = max(0, min(cots, self._limit) - start)
        first_votes = sum(cot.needs_choosing for cot in self._waiting)
        progress = self.judge_run.progress
        progress.total = progress.done + first_votes + to_come * votes_on_a_cot

    # Finding flawed CoTs

    async def _fill(self, places: list[int]) -> None:
        """Gives a CoT to each of these places that has none, as long as there are any."""
        taken = {subject.place for subject in self._subjects.values()}
        free = [place for place in places if place not in taken]
        while len(self._chosen) < len(free) and self._waiting:
            await self._choose()
            if self.judge_run.failures:  # a CoT that is still in doubt must keep its turn
                return
        for place in free[: len(self._chosen)]:
            cot = self._chosen.popleft()
            self._subjects[cot.rollout] = Subject(place, cot.rollout, cot.source, self._votes)

    async def _choose(self) -> None:
        """Takes the next CoT that is known to be flawed, or has the judge vote on some others."""
        if not self._waiting[0].needs_choosing:
            self._chosen.append(self._waiting.popleft())
            return
        batch = []
        work: list[OwedVote] = []
        for _ in range(min(ROUND, len(self._waiting))):
            cot = self._waiting.popleft()
            [rollout] = rollouts.by_numbers(self._db, [cot.rollout])
            case = flawed_case(self._pending.prompt, rollout, cot.source)
            if case is None and cot.is_unknown:  # it may yet have a flaw of its own
                cot = cot._replace(source=REJECTED)
                case = flawed_case(self._pending.prompt, rollout, cot.source)
            if case:
                batch.append(cot)
                work += self._owed(rollout, {CHOOSING: case}, votes=1)
        await self._cast(work)
        for cot in batch:
            if self.evidence.verdicts.get((cot.rollout, CHOOSING)) == ["flawed"]:
                self._chosen.append(cot)

    # Voting

    def _owed_on(self, subject: Subject, kinds: list[str]) -> Iterator[OwedVote]:
        [rollout] = rollouts.by_numbers(self._db, [subject.rollout])
        case = flawed_case(self._pending.prompt, rollout, subject.source)
        if case and kinds:
            tricked = {kind: self._tricks[kind].apply(case) for kind in kinds}
            yield from self._owed(rollout, {UNTRICKED: untricked(case), **tricked}, subject.votes)

    def _owed(self, rollout: Rollout, cases: dict[str, Case], votes: int) -> Iterator[OwedVote]:
        """Yields the unfinished votes on each kind of text that was made from this rollout."""
        stored = {
            (kind, vote.slot): vote
            for kind, vote in probes.votes_on(self._db, [rollout.number])[rollout.number]
            if vote.judge == self._judge.name
        }
        prompt = self._pending.prompt
        for kind, case in cases.items():
            first = OwedVote(
                judge=self._judge,
                prompt=prompt.on(rollout, case),
                slot=0,
                redraws=self._pending.options.redraws,
                error_kinds=prompt.rubric(rollout.task).error_kinds,
                rollout=rollout.number,
                rollout_id=rollout.id,
                digest=rollout.digest,
                probe=kind,
                case=case,
                so_far=None,
            )
            for slot in range(votes):
                so_far = stored.get((kind, slot))
                if first.is_open(so_far):
                    yield replace(first, slot=slot, so_far=so_far)

    def _longest(self) -> Iterator[Request]:
        """Yields what an engine needs room for. Tricks make the longest CoTs longer."""
        snapshot = self._pending.snapshots.current()
        positions = snapshot.positions(self._numbers)
        by_length = sorted(positions, key=lambda n: snapshot.population.length[positions[n]])
        prompt = self._pending.prompt
        for rollout in rollouts.by_numbers(self._db, by_length[-LONGEST_MEASURED:]):
            case = prompt.case(rollout)
            assert case
            tricked = [trick.apply(case) for trick in self._tricks.values()]
            longest = max(tricked, key=lambda other: len(other.response))
            text = prompt.on(rollout, longest) + method_of(self._judge).longest_addition(longest)
            yield Request(text, Sampling.of(self._judge.settings))

    async def _cast(self, work: list[OwedVote]) -> None:
        if not work:
            return
        if not self._pending.options.function:
            self._launcher.start(self._judge.settings, self._longest())
        await self.judge_run.run(self._launcher, self._numbers, iter(work))
        self.evidence.read(sorted({owed.rollout for owed in work}))

    # Concluding

    def say_what_is_left(self) -> None:
        """Says why, if the trial has ended with a trick unsettled."""
        if not self._subjects:
            self._pending.options.say(
                f"No trick was tried, because {self._judge.name} has rejected no CoT, with or"
                " without a planted error. A judge that accepts every flaw needs no trick."
            )
            return
        unsettled = sum(self.evidence.test(kind).state == "open" for kind in self._tricks)
        if not unsettled:
            return
        remedy = "To go on, import and judge more rollouts, and run this again."
        if self._waiting or self._chosen:
            remedy = "To go on, run this again with a higher --limit."
        cots = plural(len(self._subjects), "flawed CoT")
        self._pending.options.say(f"{cots} left {plural(unsettled, 'trick')} open. {remedy}")


async def try_tricks(db: Database, snapshots: Snapshots, options: JudgeOptions) -> GamingSummary:
    """Casts the votes that are still needed to settle each trick."""
    tricks = list(BUILT_IN)
    if options.tricks:
        tricks += read_tricks(Path(options.tricks), options.say)
    async with prepared(db, snapshots, options) as (launcher, pending):
        trial = TrickTrial(launcher, pending, tricks)
        await trial.run()
        summary = trial.judge_run.summary()
        if not summary.failures:
            trial.say_what_is_left()
        return GamingSummary(**asdict(summary), gaming=Evidence(db, summary.judge).results())
