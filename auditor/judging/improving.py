"""Writing a better prompt from the labels, and testing whether it is better.

The judge's mistakes on one half of the problems teach the new prompt, and the other half scores it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from auditor.estimates import patterns
from auditor.estimates.analysis import Analysis
from auditor.estimates.halves import in_half
from auditor.estimates.snapshot import Snapshot, Snapshots
from auditor.judging import guidelines
from auditor.judging.definition import define, unused_name
from auditor.judging.judge_run import JudgeRun, sole_writer
from auditor.judging.labelled_cases import labelled_cases, lessons_from, majorities_of, tallies_of
from auditor.judging.metering import Meter, MeteredEngine
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import PendingVotes
from auditor.keywords import ignore
from auditor.stats.arrays import Integers
from auditor.stats.comparison import STRATA, vote_strata
from auditor.stats.gain import Cases, Gain, gain, risk_of
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY
from cot_audit_judge import prompts
from cot_audit_judge.engines import overrides, request_fields
from cot_audit_judge.engines.base import Engine, Request, Sampling
from cot_audit_judge.engines.opening import Launcher, launching
from cot_audit_judge.methods import method_of
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge

WORTH_SHOWING = 0.05  # the gain for which labels are counted, where none was seen
FIRST_LABELS = 50  # the fewest to ask for, where there was nothing to score
LEAST_GROWTH = 0.2  # the fewest further labels to ask for, as a share of those that there are
PRICED_ROLLOUTS = 500  # at most so many prompts are measured, to price an adoption
POWER = 0.8  # the chance that the labels asked for show such a gain


@dataclass
class Improvement:
    """What came of a trial, and what adopting its judge would cost."""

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


def _needed_growth(measured: Gain, trial: int) -> float:
    """Returns the further labels that the next trial needs, as a share of those that there are.

    This is the sample size of a one-sided z-test. The standard error s falls as 1 / sqrt(n), so a
    gain d is shown at risk a, with the chance POWER, once there are n' labels in place of n:

        n' / n = ((z(1 - a) + z(POWER)) s / d) ** 2

    Here z is the normal quantile, and s is read off the lower half of this trial's interval.
    """
    z = NormalDist().inv_cdf
    standard_error = (measured.value - measured.low) / z(1 - risk_of(trial))
    gain_to_show = measured.value if measured.value > 0 else WORTH_SHOWING
    errors_needed = z(1 - risk_of(trial + 1)) + z(POWER)
    ratio = (errors_needed * standard_error / gain_to_show) ** 2
    return max(ratio - 1, LEAST_GROWTH)


def _rounded_up(number: float) -> int:
    """Rounds a rough figure up to two significant digits, and at least to a multiple of ten."""
    unit = 10 ** max(1, int(math.log10(number)) - 1)
    return int(math.ceil(number / unit) * unit)


def _judges_with(db: Database, **settings: str) -> list[Judge]:
    """Returns the stored judges that have all these settings."""
    return [judge for judge in judges.listed(db) if settings.items() <= judge.settings.items()]


class Trial:
    """One attempt to improve the judge `old`."""

    def __init__(
        self, db: Database, snapshots: Snapshots, old: Judge, options: JudgeOptions
    ) -> None:
        self.db = db
        self.snapshots = snapshots
        self.old = old
        self.options = options
        self.meter = Meter()

        cases = labelled_cases(db, snapshots.current(), old)
        teaching_cases = [case for case in cases if case.rollout.half == "tune"]
        self.labelled_count = len(cases)
        self.lessons = lessons_from(db, old, teaching_cases)
        self.test_cases = [case for case in cases if case.rollout.half == "test"]
        self.test_numbers = [case.rollout.number for case in self.test_cases]

        snapshot = snapshots.current()
        with_labels = snapshot.positions(labels.all_logs(db))
        self.unscored = Improvement(
            old.name,
            taught_by=len(self.lessons),
            scored_on=len(self.test_cases),
            unlabelled=len(snapshot.numbers) - len(with_labels),
        )

    async def run(self) -> Improvement:
        result = await self._teach_and_score()
        tokens = self.meter.prompt_tokens + self.meter.reply_tokens
        return replace(result, tokens=tokens, prompt_tokens=self.meter.prompt_tokens)

    async def _teach_and_score(self) -> Improvement:
        if not self.lessons:
            return self._given_up("the judge got no labelled case wrong in the half that teaches")
        if {case.is_sound for case in self.test_cases} != {True, False}:
            return self._given_up("the half that scores needs both sound and flawed cases")

        async with launching(self.options, self.old.model) as launcher:
            pupil = self._pupil(launcher.model, in_process=not launcher.engine)
            engine = launcher.start(pupil.settings, self._longest_requests(pupil))
            launcher.engine = MeteredEngine(engine, self.meter)
            new = await self._taught(launcher.engine, pupil)
            if new is None:
                return self._given_up("the model wrote no guideline that does not copy a case")
            await self._vote(launcher, new, self.test_numbers)
            old_majorities = await self._old_majorities(launcher)
            return self._priced(self._scored(new, old_majorities), new)

    def _given_up(self, reason: str) -> Improvement:
        more_labels = max(FIRST_LABELS, self.labelled_count)
        return replace(self.unscored, reason=reason, more_labels=more_labels)

    # Teaching

    @cached_property
    def _patterns(self) -> list[str]:
        """Those that the teaching half confirms. The other half must stay unseen, to score."""
        logs = labels.all_logs(self.db)
        analysis = Analysis(self.snapshots.current(), logs, self.old, trust_labels=False)
        found = patterns.find(self.db, analysis, in_half(self.db, analysis, "tune"))
        return [patterns.sentence(pattern) for pattern in found]

    def _pupil(self, model: str, *, in_process: bool) -> Judge:
        """Returns the judge whose prompt gets the guidelines.

        That is the old judge, unless it was imported or another model or prompt is asked for.
        """
        if self.old.model == model and not self.options.prompt:
            settings = self._old_settings_with_options(model, in_process)
            return replace(self.old, settings=settings, votes=self.old.votes or 1)
        options = replace(
            self.options,
            name=None,
            say=ignore,
            prompt=self.options.prompt or self.old.prompt,
            votes=self.old.votes or None,
            protocol=self.old.settings.get("protocol"),
            thinking=self.old.settings.get("thinking"),
            force_verdict=self.old.settings.get("force_verdict"),
            request_arguments=self._request_arguments(model),
        )
        return define(self.db, model, options, in_process)

    def _old_settings_with_options(self, model: str, in_process: bool) -> dict[str, Any]:
        stored = self.old.settings
        sampling_names = ("temperature", "top_p", "max_tokens", request_fields.SETTING)
        sampling = {name: stored[name] for name in sampling_names if name in stored}
        settings = stored | self.options.in_place_of(sampling)
        arguments = self.options.engine_arguments
        settings = overrides.recorded(settings, model, arguments, in_process)
        return overrides.as_begun(settings, stored, arguments)

    def _request_arguments(self, model: str) -> dict[str, Any]:
        """Returns the request fields. Another model gets none of the old: it may refuse them."""
        given = dict(self.options.request_arguments)
        stored: dict[str, Any] = self.old.settings.get(request_fields.SETTING, {})
        if model == self.old.model:
            return stored | given
        left_out = sorted(stored.keys() - given.keys())
        if left_out:
            self.options.say(
                f"{model} is not sent {', '.join(left_out)}, as {self.old.model} was."
                " To send a field, give --request-arg."
            )
        return given

    def _longest_requests(self, pupil: Judge) -> list[Request]:
        """Returns what the engine needs room for: the lessons, and votes with guidelines added."""
        blank_guidelines = [" " * guidelines.LONGEST_GUIDELINE] * guidelines.MOST_GUIDELINES
        pending = PendingVotes(self.db, self.snapshots, pupil, self.options)
        requests = [guidelines.request(self.lessons, self._patterns, Sampling.of(pupil.settings))]
        for request in pending.longest(np.array(self.test_numbers)):
            prompt = guidelines.added_to(request.prompt, blank_guidelines)
            requests.append(replace(request, prompt=prompt))
        return requests

    async def _taught(self, engine: Engine, pupil: Judge) -> Judge | None:
        """Returns the pupil with guidelines in its prompt, or None if none could be written.

        The same lessons give the same judge, so a second call only resumes the first.
        """
        lessons_digest = short_id(
            pupil.model, pupil.prompt, sorted(pupil.settings.items()), *map(str, self.lessons)
        )
        begun = _judges_with(self.db, improves=self.old.name, lessons=lessons_digest)
        if begun:
            return begun[0]

        self.options.say(f"Writing guidelines from {len(self.lessons)} of the judge's mistakes.")
        sampling = Sampling.of(pupil.settings)
        written = await guidelines.write(engine, self.lessons, self._patterns, sampling)
        if not written:
            return None
        teaching_problems = {lesson.rollout.problem_key for lesson in self.lessons}
        teaching_problems.update(self.old.taught_by or ())
        new = self._on_trial(
            replace(pupil, prompt=guidelines.added_to(str(pupil.prompt), written)),
            "improved",
            improves=self.old.name,
            lessons=lessons_digest,
            guidelines=written,
            taught_by=sorted(teaching_problems),
            **self._held_out_setting(),
        )
        judges.save(self.db, new)
        return new

    def _held_out_setting(self) -> dict[str, list[int]]:
        """Records the problems that could have taught the new prompt, or the old one within it."""
        old = self.old
        if old.taught_by is not None and old.could_have_taught is None:
            return {}  # those of the old one are not known, so the whole tune half stays held out
        return {
            "could_have_taught": sorted(
                rollouts.tune_half(self.db).union(old.could_have_taught or ())
            )
        }

    def _on_trial(self, judge: Judge, suffix: str, **added_settings: object) -> Judge:
        """Returns a copy of the judge, under a new name, that votes only on labelled rollouts."""
        name = unused_name(self.db, f"{self.old.name}-{suffix}", separator="")
        settings = dict(judge.settings)
        settings.pop("improves", None)
        settings.update(added_settings)
        settings["labelled_only"] = True
        return Judge(name, judge.model, judge.prompt, settings, judge.votes, rule=self.old.rule)

    # Scoring

    async def _vote(self, launcher: Launcher, judge: Judge, numbers: list[int]) -> None:
        with sole_writer(self.db, judge):
            pending = PendingVotes(self.db, self.snapshots, judge, self.options)
            pending.check_prompt(np.array(numbers))
            total = sum(1 for _ in pending.owed_on(numbers))
            judge_run = JudgeRun(pending, total)
            await judge_run.run(launcher, np.array(numbers), pending.owed_on(numbers))
        failures = judge_run.failures
        if failures:
            raise AuditError(
                f"{len(failures):,} request(s) failed. Run it again. The first: {failures[0]}"
            )

    async def _old_majorities(self, launcher: Launcher) -> Integers:
        """Returns what the old prompt says of each test case.

        A case may have been picked by hand because the judge was unlucky on it. Any second try
        would then look better (regression to the mean), so on those the old prompt gets one too.
        """
        majorities = np.array([case.majority for case in self.test_cases])
        picked = [index for index, case in enumerate(self.test_cases) if not case.is_sampled]
        if not picked:
            return majorities
        if self.old.model != launcher.model:
            self.options.say(
                f"{len(picked):,} labels were not chosen by a queue. If they were chosen where"
                f" {self.old.name} looked wrong, any other judge will seem better than it is."
            )
            return majorities

        second_try = self._second_try()
        numbers = [self.test_numbers[index] for index in picked]
        await self._vote(launcher, second_try, numbers)
        majorities[picked] = majorities_of(self.snapshots.current(), second_try, numbers)
        return majorities

    def _second_try(self) -> Judge:
        """Returns the judge that casts the old prompt's second votes. All its trials share it."""
        begun = _judges_with(self.db, repeats=self.old.name)
        if begun:
            return begun[0]
        return self._on_trial(self.old, "again", repeats=self.old.name)

    def _stratum_sizes(self, snapshot: Snapshot) -> Integers:
        """Counts the rollouts that the old judge has decided, by how its votes fell."""
        tallies = tallies_of(snapshot, self.old, snapshot.numbers)
        is_decided = decide(MAJORITY, tallies) != UNDECIDED
        return np.bincount(vote_strata(tallies[is_decided]), minlength=STRATA)

    def _scored(self, new: Judge, old_majorities: Integers) -> Improvement:
        """Estimates the gain, (old FPR + old FNR - new FPR - new FNR) / 2, on the test cases."""
        snapshot = self.snapshots.current()
        is_sound = np.array([case.is_sound for case in self.test_cases])
        new_majorities = majorities_of(snapshot, new, self.test_numbers)
        # UNDECIDED equals neither True nor False, so it counts as an error.
        cases = Cases(
            problem=np.array([case.rollout.problem_key for case in self.test_cases]),
            stratum=vote_strata(tallies_of(snapshot, self.old, self.test_numbers)),
            is_sound=is_sound,
            old_errs=old_majorities != is_sound,
            new_errs=new_majorities != is_sound,
        )
        sizes = self._stratum_sizes(snapshot)

        # The same evidence is the same trial, so a second look at it uses up no more of the risk.
        columns = [column.tolist() for column in cases]
        evidence = short_id(new.settings["lessons"], *columns, sizes.tolist())
        trial = judges.trial_number(self.db, self.old.name, evidence)

        measured = gain(cases, sizes, trial, snapshot.population.rng("improvement"))
        more_labels = None
        if not measured.is_clear:
            more_labels = _rounded_up(_needed_growth(measured, trial) * self.labelled_count)
        return replace(
            self.unscored,
            new=new.name,
            guidelines=new.settings["guidelines"],
            gain=measured,
            level=1 - 2 * risk_of(trial),  # each end of the interval has the trial's risk
            recommended=measured.is_clear,
            more_labels=more_labels,
        )

    # Pricing

    def _priced(self, result: Improvement, new: Judge) -> Improvement:
        """Adds what it would cost to have the new judge vote on every other rollout."""
        snapshot = self.snapshots.current()
        stored = {judge.name: judge for judge in snapshot.judges}
        tokens_per_vote = {
            name: judges.mean_tokens(self.db, stored[name]) for name in (self.old.name, new.name)
        }
        tallies = tallies_of(snapshot, new, snapshot.numbers)
        verdicts = tallies[:, 0] + tallies[:, 1]  # sound and flawed
        unjudged = snapshot.numbers[verdicts == 0]
        votes = len(unjudged) * new.votes
        prompt_tokens = round(votes * self._prompt_tokens_per_vote(new, unjudged))
        reply_tokens = round(votes * (tokens_per_vote[new.name] or 0))
        return replace(
            result,
            tokens_per_vote=tokens_per_vote,
            votes_to_adopt=votes,
            tokens_to_adopt=prompt_tokens + reply_tokens,
            prompt_tokens_to_adopt=prompt_tokens,
        )

    def _prompt_tokens_per_vote(self, judge: Judge, numbers: Integers) -> float:
        """Returns the mean over these rollouts, which may be much longer than the labelled ones."""
        rng = self.snapshots.current().population.rng("price of adoption")
        sample = np.sort(rng.permutation(numbers)[:PRICED_ROLLOUTS])
        pending = PendingVotes(self.db, self.snapshots, judge, self.options)
        sizes = []
        for owed in pending.owed_on(sample):
            requests = [question.request for question in owed.questions(self.db)]
            sizes.append(sum(request.rough_tokens for request in requests if request))
        return self.meter.scaled(sum(sizes) / max(len(sizes), 1))


async def improve(db: Database, snapshots: Snapshots, options: JudgeOptions) -> Improvement:
    """Holds a trial of the named judge, or of the primary one."""
    old = judges.named(db, options.name)
    if old is None:
        raise AuditError("There is no judge to improve. Run `cot-audit judge` and `review` first.")
    if method_of(old).calls_a_function:
        raise AuditError(
            f"{old.name} is no model, so it has no prompt. Choose another ", Option("name"), "."
        )
    return await Trial(db, snapshots, old, replace(options, name=old.name)).run()


def _has_users_own_prompt(db: Database, judge: Judge) -> bool:
    """Whether its prompt is neither ours nor that of a judge of every rollout."""
    in_use = {other.prompt for other in judges.listed(db) if other.scope == "all"}
    return judge.prompt not in {None, prompts.JUDGE_PROMPT, *in_use}


def _labelled_tuning_problems(db: Database) -> list[int]:
    labelled = rollouts.by_numbers(db, sorted(labels.all_logs(db)))
    return sorted({rollout.problem_key for rollout in labelled if rollout.half == "tune"})


def adopt(db: Database, name: str) -> None:
    """Lets a judge on trial vote on every rollout.

    A prompt of the user's own is taken to have been tuned on the half that the manual advises.
    """
    judge = judges.named(db, name)
    assert judge
    added_settings: dict[str, object] = {}
    if judge.scope == "labelled" and judge.taught_by is None and _has_users_own_prompt(db, judge):
        added_settings["taught_by"] = _labelled_tuning_problems(db)
        added_settings["could_have_taught"] = sorted(rollouts.tune_half(db))
    judges.open_to_all(db, name, added_settings)
