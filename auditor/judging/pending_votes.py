"""The votes that a judge still owes, in the order to cast them."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, groupby, islice
from math import inf
from typing import TypeVar

import numpy as np

from auditor.estimates.snapshot import Snapshots
from auditor.judging.definition import fingerprint
from auditor.judging.judge_prompt import JudgePrompt
from auditor.judging.options import JudgeOptions
from auditor.planning.judging import FIRST_ROUND, JudgingPlan
from auditor.stats.arrays import Integers
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, RULES, Rule
from cot_audit_judge.case import Case
from cot_audit_judge.engines.base import Request, Sampling
from cot_audit_judge.functions import false_sums
from cot_audit_judge.probes import CLEAN
from cot_audit_judge.step_checks import Question, StepChecks, parts_of
from cot_audit_judge.voting import VoteRequest
from cot_audit_store import columns, judges, labels, probes, rollouts, vote_parts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.records import Judge, Rollout, Vote

T = TypeVar("T")
PAGE = 16
# A round of batch files toward a precision may take a day, so it has at least this many rollouts
# or, in a small file, this share of them.
BATCH_ROUND, BATCH_SHARE = 500, 0.25
LAST_ROUND = 128  # rollouts. So few are all under way before their votes could change the plan
LONGEST_MEASURED = 32
REMEMBERED_VOTES = 1024

Work = tuple[str | None, int, int]  # the kind of probe, the text and the slot


@dataclass(frozen=True, kw_only=True)
class OwedVote(VoteRequest):
    rollout: int
    rollout_id: str
    digest: int
    probe: str | None
    case: Case
    so_far: Vote | None  # what the slot holds

    @property
    def work(self) -> Work:
        return self.probe, self.digest, self.slot

    @property
    def in_steps(self) -> bool:
        return self.judge.settings.get("protocol") == "steps"

    @cached_property
    def parts_key(self) -> str:
        return short_id(fingerprint(self.judge), self.prompt, self.slot)

    def is_open(self, vote: Vote | None) -> bool:
        if self.in_steps or "engine" in self.judge.settings:  # these store only finished votes
            return vote is None or vote.outcome == "too long"
        return self.next_request(vote) is not None

    def checks(self, db: Database) -> StepChecks:
        replies = vote_parts.read(db, self.parts_key)
        parts = parts_of(self.case.steps or [])
        return StepChecks(self, parts, false_sums(self.case), replies, self.so_far)

    def questions(self, db: Database) -> list[Question]:
        """Those that can be put to a model now."""
        return self.checks(db).open() if self.in_steps else [Question("", self, self.so_far)]


def copy_of(vote: Vote) -> Vote:
    """For an identical CoT: the same vote, at no cost."""
    return replace(vote, tokens=0)


class PendingVotes:
    def __init__(
        self, db: Database, snapshots: Snapshots, judge: Judge, options: JudgeOptions
    ) -> None:
        self.db, self.snapshots, self.judge, self.options = db, snapshots, judge, options
        self._published = db.setting("published")  # rollouts imported later wait for the next run
        self._tried: set[tuple[int, int]] = set()  # slots that ended without a verdict in this run
        self.prompt, self._snapshot = JudgePrompt(db, judge), snapshots.current()
        stored = {one.name: one.votes for one in judges.listed(db)}
        # Figures count the votes that a rollout lacks as missing, so a larger -n waits.
        self.recorded = replace(judge, votes=stored.get(judge.name) or judge.votes)
        every = self._snapshot.rollouts.number  # wrong answers may have been judged too
        self._digests, self._characters = columns.texts(db, every)
        cast = self._tallies(every)
        unfinished = (cast[:, 0] + cast[:, 1] < judge.votes) | (cast[:, 2] > 0)
        is_correct = self._snapshot.rollouts.state == columns.CORRECT
        self._votes = cast[is_correct]
        if options.rule:
            unfinished &= (decide(MAJORITY, cast) == UNDECIDED) | ~is_correct
        in_parts = np.isin(every, vote_parts.rollouts(db, judge.name))
        is_touched = cast.any(axis=1) | in_parts
        self.begun = every[is_touched & (unfinished | in_parts)]
        if options.limit is not None:
            owing = (n for n, _ in groupby(owed.rollout for owed in self.owed_on(self.begun)))
            self.begun = np.array(list(islice(owing, options.limit)), np.int64)
        numbers = self._labelled() if judge.labelled_only else self._snapshot.numbers
        self.untouched = numbers[~is_touched[self._places(numbers)]]
        self.wrong = self._wrong_answers()
        self._unasked = np.isin(self._snapshot.numbers, self.untouched)
        self._on_their_way = Counter[int]()  # the votes on each rollout
        self.landed = deque[tuple[int, int, str | None]]()  # rollout, slot and verdict, once saved
        self._finished: dict[Work, Vote] = {}
        self._last_plan: JudgingPlan | None = None
        self._planned_early = False  # while votes were on their way

    def _rollouts(self, numbers: Iterable[int]) -> Iterator[list[Rollout]]:
        return (rollouts.by_numbers(self.db, page) for page in pages(map(int, numbers), PAGE))

    def check_prompt(self, numbers: Integers) -> None:
        """Meets a rollout that cannot fill the prompt before anything is paid for."""
        for rollout in chain.from_iterable(self._rollouts(numbers if self.prompt.fields else [])):
            self.prompt.row_values(rollout)

    def _tallies(self, numbers: Integers) -> Integers:
        column = self._snapshot.column_of(self.judge)
        if column is None:
            return np.zeros((len(numbers), 3), np.int16)
        return np.asarray(self._snapshot.tallies(numbers)[:, column])

    def _labelled(self) -> Integers:
        return np.array(list(self._snapshot.positions(sorted(labels.all_logs(self.db)))), np.int64)

    def _wrong_answers(self) -> Integers:
        """A random sample of each curve's, which a larger one contains."""
        table, wanted = self._snapshot.rollouts, self.options.wrong
        order = self._snapshot.population.rng("wrong answers").permutation(
            len(table.number) if wanted else 0
        )
        order = order[table.state[order] == columns.WRONG]
        chosen = [
            order[table.curve[order] == curve][:wanted] for curve in np.unique(table.curve[order])
        ]
        return table.number.take(np.concatenate([order[:0], *chosen]))

    def _places(self, numbers: Sequence[int] | Integers) -> Integers:
        return np.searchsorted(self._snapshot.rollouts.number, numbers)

    @cached_property
    def _duplicates(self) -> dict[int, list[int]]:
        """For each text that occurs more than once, its rollouts."""
        distinct, counts = np.unique(self._digests, return_counts=True)
        repeated = np.isin(self._digests, distinct[counts > 1])
        duplicates = defaultdict(list)
        for digest, number in zip(
            self._digests[repeated], self._snapshot.rollouts.number[repeated], strict=True
        ):
            duplicates[int(digest)].append(int(number))
        return dict(duplicates)

    def duplicates_of(self, digest: int) -> list[int]:
        return self._duplicates.get(digest, []) if self.prompt.is_same_on_duplicates else []

    def first_of_each_text(self, numbers: Integers) -> Integers:
        return np.sort(np.unique(self._digests[self._places(numbers)], return_index=True)[1])

    def _stored(self, page: list[Rollout], probe: str | None) -> dict[int, list[Vote]]:
        numbers = [rollout.number for rollout in page]
        if not probe:
            return judges.votes_on(self.db, numbers)
        found = probes.votes_on(self.db, numbers)
        return {n: [vote for kind, vote in found[n] if kind == probe] for n in numbers}

    def owed_on(self, numbers: Iterable[int], probe: str | None = None) -> Iterator[OwedVote]:
        """The unfinished slots of these rollouts. Texts are read a page at a time."""
        for page in self._rollouts(numbers):
            stored = self._stored(page, probe)
            for rollout in page:
                if (case := self.prompt.case(rollout, probe)) is None:
                    continue
                prompt = self.prompt.on(rollout, case)
                slots = {v.slot: v for v in stored[rollout.number] if v.judge == self.judge.name}
                kinds = self.prompt.rubric(rollout.task).error_kinds
                wanted = self._deciding(slots) if self.options.rule and rollout.correct else inf
                for slot in sorted({*range(self.judge.votes), *slots}):
                    owed = OwedVote(
                        *(self.judge, prompt, slot, self.options.redraws, kinds),
                        rollout=rollout.number,
                        rollout_id=rollout.id,
                        digest=rollout.digest,
                        probe=probe,
                        case=case,
                        so_far=slots.get(slot),
                    )
                    is_tried = not probe and (rollout.number, slot) in self._tried
                    if wanted > 0 and owed.is_open(owed.so_far) and not is_tried:
                        wanted -= 1
                        yield owed

    def _deciding(self, slots: dict[int, Vote]) -> float:
        """The fewest further votes that could decide the majority."""
        verdicts, votes = (
            [vote.verdict for vote in slots.values()],
            max(self.judge.votes, len(slots)),
        )
        return min(
            votes // 2 + 1 - verdicts.count("sound"), (votes + 1) // 2 - verdicts.count("flawed")
        )

    def finished_duplicate(self, owed: OwedVote) -> Vote | None:
        """A copy of a stored vote that did this very work. A clean probe's is the judge's own."""
        if owed.work in self._finished:  # a search for each of many duplicates would be quadratic
            return self._finished[owed.work]
        numbers = self.duplicates_of(owed.digest) or [owed.rollout] * (owed.probe == CLEAN)
        if not numbers or owed.probe not in (None, CLEAN):
            return None
        vote = judges.vote_among(self.db, self.judge.name, owed.slot, numbers)
        if not vote or owed.is_open(vote):
            return None
        if len(self._finished) >= REMEMBERED_VOTES:
            self._finished.clear()
        return self._finished.setdefault(owed.work, copy_of(vote))

    @property
    def expected(self) -> int:
        """At most this many rollouts are still to be started."""
        limit, untouched = self.options.limit, len(self.untouched)
        return untouched if limit is None else min(limit - len(self.begun), untouched)

    def _take_in_landed(self) -> list[int]:
        """Brings the tallies up to date. Returns the rollouts that have no vote on its way now."""
        landed = [self.landed.popleft() for _ in range(len(self.landed))]
        self._tried.update((number, slot) for number, slot, verdict in landed if not verdict)
        self._on_their_way -= Counter(number for number, _, _ in landed)
        places = self._snapshot.positions(number for number, _, _ in landed)
        for page in pages(places, 1000):
            for number, tallies in judges.tallies_on(self.db, page).items():
                self._votes[places[number]] = tallies[self.judge.name]
        if places:
            self._last_plan = None
        return [number for number in places if number not in self._on_their_way]

    def _plan(self) -> JudgingPlan:
        waiting = bool(self._on_their_way)
        if self._last_plan is None or (self._planned_early and not waiting):
            self._last_plan, self._planned_early = None, waiting  # frees its draws first
            population, options = self._snapshot.population, self.options
            rules: Sequence[Rule] = [MAJORITY] if options.rule else RULES
            self._last_plan = JudgingPlan(
                population, self._votes, options.precision, rules, waiting
            )
        return self._last_plan

    def _undecided(self, numbers: list[int]) -> list[int]:
        tallies = self._votes[np.searchsorted(self._snapshot.numbers, numbers)]
        return list(compress(numbers, decide(MAJORITY, tallies) == UNDECIDED))

    def unfinished(self) -> Iterator[OwedVote]:
        """What was left half done, and the sample of wrong answers."""
        return self.owed_on(dict.fromkeys([*self.begun, *self.wrong]))

    def planned(self, first: Iterable[OwedVote] = ()) -> Iterator[OwedVote]:
        """Planned as it is read, from the votes saved by then. Call it again once all are in."""
        self._on_their_way.clear()  # their requests have failed
        for owed in chain(first, self._rounds()):
            self._on_their_way[owed.rollout] += 1
            yield owed

    def _next_round(self, room: int) -> Integers:
        if room <= LAST_ROUND and not self.options.precision:
            return self._plan().ranked(~self._unasked)
        coming = np.array(list(self._snapshot.positions(self._on_their_way).values()), int)
        return self._plan().next_round(~self._unasked, coming)

    def _rounds(self) -> Iterator[OwedVote]:
        while True:
            at_rest, numbers = self._take_in_landed(), self._snapshot.numbers
            chosen = self._undecided(at_rest) if self.options.rule else []
            room = self.expected - len(self.untouched) + int(self._unasked.sum())
            if room > 0 and not self._plan().is_precise:
                places = self._next_round(room)[:room]
                self._unasked[places] = False
                chosen += numbers[places].tolist()
            if not chosen:
                return
            yield from self.owed_on(chosen)

    def _planned_at_once(self, one_round: bool) -> Iterator[OwedVote]:
        plan = self._plan()
        count = 0 if plan.is_precise else self.expected
        if one_round and plan.precision:
            share = max(BATCH_SHARE * len(self._votes), FIRST_ROUND * len(self._snapshot.curves))
            count = min(count, max(min(BATCH_ROUND, int(share)), int((~plan.unjudged).sum()) // 3))
        return self.owed_on(self._snapshot.numbers[plan.ranked(~self._unasked)[:count]])

    def distinct_work(
        self, *, one_round: bool
    ) -> Iterator[tuple[OwedVote, list[Question] | Vote | None]]:
        """For work whose results will not be seen on the way. Each vote comes with its questions,
        or with a duplicate's finished vote, or with None where a duplicate's request will serve it.
        """
        requested: set[Work] = set()
        for owed in chain(self.unfinished(), self._planned_at_once(one_round)):
            if owed.work in requested:
                yield owed, None
            elif vote := self.finished_duplicate(owed):
                yield owed, vote
            else:
                if self.duplicates_of(owed.digest):
                    requested.add(owed.work)
                yield owed, owed.questions(self.db)

    def conclude(self) -> float | None:
        """Given a precision: the widest half-width. If enough is judged, `status` is told."""
        db, judge, options = self.db, self.judge, self.options
        self._take_in_landed()
        self._on_their_way.clear()
        was_short = self.recorded.votes < judge.votes or (judge.rule and not options.rule)
        if was_short and judge.votes <= min(judges.vote_counts(db, judge.name), default=0):
            judges.save(db, judge)  # every judged rollout now has all its votes
            judges.clear_rule(db, judge.name)
        plan = self._plan() if options.precision else None
        is_decided = judge.rule and (decide(MAJORITY, self._votes) != UNDECIDED).all()
        if (is_decided or (plan and plan.is_precise)) and db.setting(
            "published"
        ) == self._published:
            judges.mark_precise(db, judge.name)
        return plan.widest if plan else None

    def longest(self, numbers: Integers) -> Iterator[Request]:
        """First requests on the longest of these CoTs."""
        order = np.argsort(-self._characters[self._places(numbers)])[:LONGEST_MEASURED]
        for rollout in chain.from_iterable(self._rollouts(numbers[order])):
            if case := self.prompt.case(rollout):
                parts = parts_of(case.steps or []) if "protocol" in self.judge.settings else []
                prompt = self.prompt.on(rollout, case) + max(parts, key=len, default="")
                yield Request(prompt, Sampling.of(self.judge.settings))


def pages(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while page := list(islice(rest, size)):
        yield page
