"""A better prompt from the labels: taught on one half of the problems, scored on the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, zip_longest
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from auditor.estimates.consensus import consensus_of, counted_labels
from auditor.estimates.snapshot import Snapshot, Snapshots
from auditor.judging import guidelines
from auditor.judging.definition import define
from auditor.judging.guidelines import Lesson
from auditor.judging.judge_run import JudgeRun, sole_writer
from auditor.judging.metering import Meter, MeteredEngine
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import PendingVotes
from auditor.stats.arrays import Integers
from auditor.stats.comparison import vote_strata
from auditor.stats.gain import Cases, Gain, gain, risk_of
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY
from cot_audit_judge import prompts
from cot_audit_judge.engines import overrides, request_fields
from cot_audit_judge.engines.base import Engine, Sampling
from cot_audit_judge.engines.opening import Launcher, launching
from cot_audit_judge.markup import after_thinking
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge, Label, Rollout

MOST_LESSONS = 16
WORTH_SHOWING = 0.05  # the gain for which labels are counted, where none was seen
FIRST_LABELS = 50
PRICED_ROLLOUTS = 500  # at most so many prompts are measured, to price an adoption
POWER = 0.8  # the chance that the labels asked for show such a gain


@dataclass
class Improvement:
    old: str
    new: str | None = None  # the judge with the new prompt, if one was written
    guidelines: list[str] = field(default_factory=list)
    taught_by: int = 0  # cases
    scored_on: int = 0  # cases, of other problems
    gain: Gain | None = None
    level: float = 0.95  # of the gain's interval
    recommended: bool = False
    reason: str | None = None  # why there is no gain to show
    more_labels: int | None = None  # that could show one
    unlabelled: int = 0  # correct rollouts that could still get a label
    tokens: int = 0  # that this call paid for, in prompts and replies
    prompt_tokens: int = 0  # of those
    tokens_per_vote: dict[str, float | None] = field(default_factory=dict)  # in replies
    votes_to_adopt: int = 0  # at most
    tokens_to_adopt: int = 0  # expected of those votes, in prompts and replies
    prompt_tokens_to_adopt: int = 0  # of those


class Labelled(NamedTuple):
    rollout: Rollout
    log: list[Label]
    is_sound: bool
    is_sampled: bool
    call: int  # of the old judge's majority


def _tallies(snapshot: Snapshot, judge: Judge, numbers: Sequence[int] | Integers) -> Integers:
    stored = next(one for one in snapshot.judges if one.name == judge.name)
    return np.asarray(snapshot.tallies(np.array(numbers, np.int64))[:, snapshot.column_of(stored)])


def _labelled(db: Database, snapshot: Snapshot, judge: Judge) -> list[Labelled]:
    """The distinct CoTs that both people and the judge have decided."""
    logs = labels.all_logs(db)
    numbers = list(snapshot.positions(sorted(logs)))
    calls = decide(MAJORITY, _tallies(snapshot, judge, numbers)).tolist()
    found: dict[int, Labelled] = {}
    for rollout, call in zip(rollouts.by_numbers(db, numbers), calls, strict=True):
        log = logs[rollout.number]
        if (people := consensus_of(log)) and people.word and call != UNDECIDED:
            case = Labelled(rollout, log, people.word == "sound", people.sampled, call)
            found.setdefault(rollout.digest, case)
    return list(found.values())


def _lessons(db: Database, judge: Judge, cases: list[Labelled]) -> list[Lesson]:
    """Wrong acceptances and wrong rejections in turn, and of each those with a note first."""
    wrong = [case for case in cases if case.call != case.is_sound]
    votes = judges.votes_on(db, [case.rollout.number for case in wrong])
    kinds: dict[str, list[Lesson]] = {"flawed": [], "sound": []}
    for rollout, log, is_sound, *_ in wrong:
        word = "sound" if is_sound else "flawed"
        texts = (
            v.text for v in votes[rollout.number] if v.judge == judge.name and v.verdict != word
        )
        reasons = after_thinking(next(filter(None, texts), "")) or ""
        own = [label for label in counted_labels(log) if label.verdict == word]
        kinds[word].append(Lesson(rollout, own, reasons))
    for each in kinds.values():
        each.sort(
            key=lambda lesson: (not any(x.note for x in lesson.labels), lesson.rollout.digest)
        )
    return list(filter(None, chain(*zip_longest(*kinds.values()))))[:MOST_LESSONS]


class Trial:
    def __init__(
        self, db: Database, snapshots: Snapshots, old: Judge, options: JudgeOptions
    ) -> None:
        self.db, self.snapshots, self.old, self.options = db, snapshots, old, options
        cases = _labelled(db, snapshots.current(), old)
        self.lessons = _lessons(db, old, [case for case in cases if case.rollout.half == "tune"])
        self.cases = [case for case in cases if case.rollout.half == "test"]
        self.numbers = [case.rollout.number for case in self.cases]
        self.labelled = len(cases)
        self.meter = Meter()
        snapshot = snapshots.current()
        left = len(snapshot.numbers) - len(snapshot.positions(labels.all_logs(db)))
        self.result = Improvement(
            old.name, taught_by=len(self.lessons), scored_on=len(self.cases), unlabelled=left
        )

    def not_shown(self, reason: str) -> Improvement:
        return replace(self.result, reason=reason, more_labels=max(FIRST_LABELS, self.labelled))

    async def run(self) -> Improvement:
        result = await self._outcome()
        tokens = self.meter.prompt_tokens + self.meter.reply_tokens
        return replace(result, tokens=tokens, prompt_tokens=self.meter.prompt_tokens)

    async def _outcome(self) -> Improvement:
        if not self.lessons:
            return self.not_shown("the judge got no labelled case wrong in the half that teaches")
        if len({case.is_sound for case in self.cases}) < 2:
            return self.not_shown("the half that scores needs both sound and flawed cases")
        old, options = self.old, self.options
        async with launching(options, old.model) as launcher:
            start = self._start(launcher.model, in_process=not launcher.engine)
            sampling = Sampling.of(start.settings)
            longest = PendingVotes(self.db, self.snapshots, start, options).longest(
                np.array(self.numbers)
            )
            room = guidelines.added_to(
                "", [" " * guidelines.LONGEST_GUIDELINE] * guidelines.MOST_GUIDELINES
            )
            requests = [replace(one, prompt=one.prompt + room) for one in longest]
            engine = launcher.start(
                start.settings, [guidelines.request(self.lessons, sampling), *requests]
            )
            launcher.engine = MeteredEngine(engine, self.meter)
            if not (new := await self._candidate(launcher.engine, start)):
                return self.not_shown("the model wrote no guideline that does not copy a case")
            await self._vote(launcher, new, self.numbers)
            return self._scored(new, await self._old_calls(launcher))

    def _start(self, model: str, *, in_process: bool) -> Judge:
        """The judge whose prompt gets the guidelines: the old one, unless that was imported."""
        old, options = self.old, self.options
        if old.model == model and not options.prompt:
            names = ("temperature", "top_p", "max_tokens", request_fields.SETTING)
            sampling = {name: old.settings[name] for name in names if name in old.settings}
            settings = old.settings | options.in_place_of(sampling)
            arguments = options.engine_arguments
            settings = overrides.recorded(settings, model, arguments, in_process)
            settings = overrides.as_begun(settings, old.settings, arguments)
            return replace(old, settings=settings, votes=old.votes or 1)
        manner = ("protocol", "thinking", "force_verdict")
        kept: dict[str, Any] = {name: old.settings.get(name) for name in manner}
        kept["request_arguments"] = self._request_arguments(model)
        kept |= {"prompt": options.prompt or old.prompt, "votes": old.votes or None}
        asked = replace(options, name=None, say=lambda _: None, **kept)
        return define(self.db, model, asked, in_process)

    def _request_arguments(self, model: str) -> dict[str, Any]:
        """The old judge's request fields were chosen for its model, and another may refuse them."""
        given = dict(self.options.request_arguments)
        stored: dict[str, Any] = self.old.settings.get(request_fields.SETTING, {})
        if model == self.old.model:
            return stored | given
        if left_out := sorted(stored.keys() - given.keys()):
            self.options.say(
                f"{model} is not sent {', '.join(left_out)}, as {self.old.model} was."
                " To send a field, give --request-arg."
            )
        return given

    def _tried(self) -> list[Judge]:
        return [j for j in judges.listed(self.db) if j.settings.get("improves") == self.old.name]

    def _on_trial(self, judge: Judge, ending: str, **settings: object) -> Judge:
        taken = {one.name for one in judges.listed(self.db)}
        names = (f"{self.old.name}-{ending}{n if n > 1 else ''}" for n in count(1))
        name = next(name for name in names if name not in taken)
        own = {k: v for k, v in judge.settings.items() if k != "improves"} | settings
        own["labelled_only"] = True
        return Judge(name, judge.model, judge.prompt, own, judge.votes, rule=self.old.rule)

    async def _candidate(self, engine: Engine, start: Judge) -> Judge | None:
        """The same lessons give the same judge, so a second call only resumes the first."""
        source = short_id(
            start.model, start.prompt, sorted(start.settings.items()), *map(str, self.lessons)
        )
        if known := [one for one in self._tried() if one.settings.get("lessons") == source]:
            return known[0]
        self.options.say(f"Writing guidelines from {len(self.lessons)} of the judge's mistakes.")
        lines = await guidelines.write(engine, self.lessons, Sampling.of(start.settings))
        if not lines:
            return None
        keys = {lesson.rollout.problem_key for lesson in self.lessons}
        new = self._on_trial(
            replace(start, prompt=guidelines.added_to(str(start.prompt), lines)),
            "improved",
            improves=self.old.name,
            lessons=source,
            guidelines=lines,
            taught_by=sorted(keys.union(start.settings.get("taught_by", ()))),
        )
        judges.save(self.db, new)
        return new

    async def _vote(self, launcher: Launcher, judge: Judge, numbers: list[int]) -> None:
        with sole_writer(self.db, judge):
            pending = PendingVotes(self.db, self.snapshots, judge, self.options)
            pending.check_prompt(np.array(numbers))
            judge_run = JudgeRun(pending, sum(1 for _ in pending.owed_on(numbers)))
            await judge_run.run(launcher, np.array(numbers), pending.owed_on(numbers))
        if failures := judge_run.failures:
            raise AuditError(
                f"{len(failures):,} request(s) failed. Run it again. The first: {failures[0]}"
            )

    async def _old_calls(self, launcher: Launcher) -> Integers:
        """A case that was picked by hand may have been picked because the judge was unlucky on it.

        Any second try would then look better, so on those the old prompt gets one too.
        """
        old, calls = self.old, np.array([case.call for case in self.cases])
        picked = [at for at, case in enumerate(self.cases) if not case.is_sampled]
        if picked and old.model != launcher.model:
            self.options.say(
                f"{len(picked):,} labels were not chosen by a queue. If they were chosen where"
                f" {old.name} looked wrong, any other judge will seem better than it is."
            )
        elif picked:
            known = (
                one for one in judges.listed(self.db) if one.settings.get("repeats") == old.name
            )
            again = next(known, None) or self._on_trial(old, "again", repeats=old.name)
            numbers = [self.numbers[at] for at in picked]
            await self._vote(launcher, again, numbers)
            calls[picked] = decide(MAJORITY, _tallies(self.snapshots.current(), again, numbers))
        return calls

    def _scored(self, new: Judge, old_calls: Integers) -> Improvement:
        snapshot = self.snapshots.current()
        truth = np.array([case.is_sound for case in self.cases])
        every = _tallies(snapshot, self.old, snapshot.numbers)
        sizes = np.bincount(vote_strata(every[decide(MAJORITY, every) != UNDECIDED]), minlength=5)
        cases = Cases(
            np.array([case.rollout.problem_key for case in self.cases]),
            vote_strata(_tallies(snapshot, self.old, self.numbers)),
            truth,
            old_calls != truth,
            decide(MAJORITY, _tallies(snapshot, new, self.numbers)) != truth,  # undecided is wrong
        )
        evidence = short_id(new.settings["lessons"], *(one.tolist() for one in (*cases, sizes)))
        trial = judges.trial_number(self.db, self.old.name, evidence)
        found = gain(cases, sizes, trial, snapshot.population.rng("improvement"))
        more_labels = None if found.is_clear else _rounded(_growth(found, trial) * self.labelled)
        stored = {one.name: one for one in snapshot.judges}
        reply_tokens = {
            name: judges.mean_tokens(self.db, stored[name]) for name in (self.old.name, new.name)
        }
        is_unjudged = _tallies(snapshot, new, snapshot.numbers)[:, :2].sum(axis=1) == 0
        unjudged = snapshot.numbers[is_unjudged]
        votes = len(unjudged) * new.votes
        prompt_tokens = round(votes * self._prompt_tokens_per_vote(new, unjudged))
        return replace(
            self.result,
            new=new.name,
            guidelines=new.settings["guidelines"],
            gain=found,
            level=1 - 2 * risk_of(trial),
            recommended=found.is_clear,
            more_labels=more_labels,
            tokens_per_vote=reply_tokens,
            votes_to_adopt=votes,
            tokens_to_adopt=prompt_tokens + round(votes * (reply_tokens[new.name] or 0)),
            prompt_tokens_to_adopt=prompt_tokens,
        )

    def _prompt_tokens_per_vote(self, judge: Judge, numbers: Integers) -> float:
        """The mean over these rollouts, which may be much longer than the labelled ones."""
        rng = self.snapshots.current().population.rng("price of adoption")
        sample = np.sort(rng.permutation(numbers)[:PRICED_ROLLOUTS])
        pending = PendingVotes(self.db, self.snapshots, judge, self.options)
        sizes = []
        for owed in pending.owed_on(sample):
            requests = [question.request for question in owed.questions(self.db)]
            sizes.append(sum(request.rough_tokens for request in requests if request))
        return self.meter.scaled(sum(sizes) / max(len(sizes), 1))


def _growth(found: Gain, trial: int) -> float:
    """The further labels that the next trial needs, as a share of those that there are."""
    z = NormalDist().inv_cdf
    error = (found.value - found.low) / z(1 - risk_of(trial))
    sought = found.value if found.value > 0 else WORTH_SHOWING
    return max(((z(1 - risk_of(trial + 1)) + z(POWER)) * error / sought) ** 2 - 1, 0.2)


def _rounded(number: float) -> int:
    """Up, to two digits: it is a rough figure."""
    unit = 10 ** max(1, int(math.log10(number)) - 1)
    return int(math.ceil(number / unit) * unit)


async def improve(db: Database, snapshots: Snapshots, options: JudgeOptions) -> Improvement:
    old = judges.named(db, options.name)
    if old is None:
        raise AuditError("There is no judge to improve. Run `cot-audit judge` and `review` first.")
    if "engine" in old.settings:
        raise AuditError(
            f"{old.name} is no model, so it has no prompt. Choose another ", Option("name"), "."
        )
    return await Trial(db, snapshots, old, replace(options, name=old.name)).run()


def adopt(db: Database, name: str) -> None:
    """A prompt of the user's own is taken to have been tuned, as the manual advises it to be."""
    judge, added = judges.named(db, name), dict[str, object]()
    assert judge
    known = {one.prompt for one in judges.listed(db) if one.can_be_default}
    if judge.labelled_only and judge.prompt not in {None, prompts.JUDGE_PROMPT, *known}:
        read = rollouts.by_numbers(db, sorted(labels.all_logs(db)))
        keys = sorted({one.problem_key for one in read if one.half == "tune"})
        added["taught_by"] = judge.settings.get("taught_by", keys)
    judges.open_to_all(db, name, added)
