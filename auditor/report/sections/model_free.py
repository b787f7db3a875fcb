"""A check on the model: CoT-Pass@1 and the error rates from the cases drawn at random alone."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.blocks import UNITS, Table
from auditor.report.curve_rows import CurveKeys, curve_of, keys_of
from auditor.report.section import (
    Chapter,
    Conclusion,
    Method,
    Section,
    Sentence,
    Source,
    Topic,
    View,
)
from auditor.report.sections import rates, summaries
from auditor.report.sections.provenance import decider
from auditor.report.sections.summaries import short_name
from auditor.report.selection import ShownCurve
from auditor.report.wording import apart, in_percent, shown
from auditor.stats.arrays import Flags, Floats
from auditor.stats.curves import curve_figures
from auditor.stats.figures import interval_around
from auditor.stats.metrics import PassAtK
from auditor.stats.rates import ratio
from auditor.stats.referee import RandomDraws
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, Figure
from auditor.text.wording import plural
from cot_audit_store.consensus import Consensus
from cot_audit_store.records import Curve

FEWEST_DRAWS = 10
# A draw was from the whole file if its pool had this share of the unread rollouts, less those
# that other people may have been reading.
WHOLE_SHARE = 0.9
MOST_HELD = 200
# What the estimator takes an unread rollout to be, by the majority's decision on it.
GUESSES = {0: 0.0, 1: 1.0, UNDECIDED: 0.5}
Checked = Literal["cot_pass_at_1", "fpr", "fnr"]


class Check(TypedDict):
    figure: Checked
    curve: CurveKeys | None
    draws: int
    model_free: Figure
    audited: Figure
    apart: bool


Figures = list[Check]


class Part(summaries.Part):
    model_free: Figures


class _Sample(NamedTuple):
    """The random cases. Each array has an entry for each correct rollout."""

    draws: RandomDraws
    is_imported: Flags  # it is part of a sample that was imported
    is_from_whole_file: Flags  # a queue drew it from all that was unread

    @property
    def has_verdict(self) -> Flags:
        return ~np.isnan(self.draws.drawn_at) & (self.draws.verdict >= 0)


def _sample(analysis: Analysis) -> _Sample:
    """Goes through the cases in the order in which they were read. Each has one turn."""
    population = analysis.population
    logs = analysis.logs
    size = len(analysis.votes)
    read_at = np.full(size, np.inf)
    drawn_at = np.full(size, np.nan)
    is_imported = np.zeros(size, bool)
    is_from_whole_file = np.zeros(size, bool)
    positions = analysis.snapshot.positions(number for number in logs if logs[number])
    unread = size
    firsts = {number: Consensus(logs[number]).first_entry for number in positions}
    for turn, number in enumerate(sorted(positions, key=lambda number: firsts[number].at)):
        position = positions[number]
        original = population.original[position]
        is_first_copy = np.isinf(read_at[original])
        chance = firsts[number].probability
        if Consensus(logs[number]).is_in_random_sample:
            drawn_at[position] = 0
            is_imported[position] = True
        elif chance and is_first_copy:
            drawn_at[position] = turn
            pool = population.copies[original] / chance
            is_large_pool = pool >= WHOLE_SHARE * unread - MOST_HELD
            is_from_whole_file[position] = is_large_pool and not firsts[number].in_chosen_runs
        if is_first_copy:
            read_at[original] = turn
            unread -= population.copies[original]
    draws = RandomDraws(analysis.labels.verdict, read_at[population.original], drawn_at)
    return _Sample(draws, is_imported, is_from_whole_file)


def _check(
    name: Checked, curve: Curve | None, draws: int, values: Floats, audited: Figure | None
) -> Iterator[Check]:
    """`values` are the estimate, followed by draws around it."""
    if audited is None or np.isnan(values[0]):
        return
    model_free = interval_around(values[0], values[1:])
    yield {
        "figure": name,
        "curve": keys_of(curve) if curve else None,
        "draws": draws,
        "model_free": model_free,
        "audited": audited,
        "apart": apart(model_free, audited),
    }


def _check_curves(
    analysis: Analysis, sample: _Sample, curves: list[ShownCurve], rng: np.random.Generator
) -> Iterator[Check]:
    population = analysis.population
    decision = decide(MAJORITY, analysis.rated_votes)
    group_size = population.groups.size[population.group]
    has_verdict = sample.has_verdict
    for curve in curves:
        inside = population.curve == curve.number
        count = int(has_verdict[inside].sum())
        if count < FEWEST_DRAWS:
            continue
        # CoT-Pass@1 is the sum of this weight over the sound rollouts.
        weight = 1 / (group_size * len(curve.groups.size))
        parts = [
            sample.draws.sound_total(inside & (decision == decided), weight, guess, rng)
            for decided, guess in GUESSES.items()
        ]
        sound = analysis.successes_in(curve.number, "audited")
        metric = PassAtK(curve.groups.size, [1])
        audited = curve_figures(curve.groups, sound, metric)[1] if sound else None
        yield from _check("cot_pass_at_1", curve.curve, count, np.sum(parts, axis=0), audited)


def _check_rates(
    analysis: Analysis, sample: _Sample, audited: rates.Rates, rng: np.random.Generator
) -> Iterator[Check]:
    """An imported sample speaks for its curve. A queue's draws speak for all others together."""
    curve = analysis.population.curve
    sampled_curves = np.unique(curve[sample.is_imported])
    in_other_curves = ~np.isin(curve, sampled_curves)
    usable = sample.has_verdict & (sample.is_from_whole_file | ~in_other_curves)
    count = int(usable.sum())
    if count < FEWEST_DRAWS or (in_other_curves.any() and not usable[in_other_curves].any()):
        return
    draws = sample.draws._replace(drawn_at=np.where(usable, sample.draws.drawn_at, np.nan))
    strata = [in_other_curves, *(curve == number for number in sampled_curves)]
    decision = decide(MAJORITY, analysis.rated_votes)
    weight = np.ones(len(decision))

    def sound_among(decided: int) -> Floats:
        chosen = decision == decided
        totals = [draws.sound_total(rows & chosen, weight, decided, rng) for rows in strata]
        return np.asarray(np.sum(totals, axis=0))

    sound_rejected = sound_among(0)
    sound_accepted = sound_among(1)
    flawed_accepted = (decision == 1).sum() - sound_accepted
    flawed_rejected = (decision == 0).sum() - sound_rejected
    fpr = ratio(flawed_accepted, flawed_accepted + flawed_rejected)
    fnr = ratio(sound_rejected, sound_rejected + sound_accepted)
    yield from _check("fpr", None, count, fpr, audited["fpr"])
    yield from _check("fnr", None, count, fnr, audited["fnr"])


def figures(source: Source) -> Figures:
    analysis = source.analysis
    if not any(label.probability for log in analysis.logs.values() for label in log):
        return []
    rng = analysis.population.rng("model-free")
    sample = _sample(analysis)
    checks = list(_check_curves(analysis, sample, source.curves, rng))
    if rate_rows := source.once(rates.figures):
        checks += _check_rates(analysis, sample, rates.pooled(rate_rows), rng)
    return checks


def _name(report: Part, check: Check) -> str:
    if check["curve"] is None:
        return f"the {decider(report)}'s {check['figure'].upper()}"
    return f"CoT-Pass@1 of {short_name(report, curve_of(check['curve']))}"


def table(report: Part) -> Iterator[Table]:
    yield Table(
        "A check that uses no model",
        ["figure", "random\ncases", "from those alone", "audited", "overlap"],
        [
            [
                _name(report, check),
                f"{check['draws']:,}",
                shown(check["model_free"]),
                shown(check["audited"]),
                "NO" if check["apart"] else "yes",
            ]
            for check in report["model_free"]
        ],
        f"The cases drawn at random, with their labels taken as true. {UNITS}",
    )


def _warning(report: Part, failed: list[Check]) -> str:
    first = failed[0]
    text = (
        f"The cases drawn at random contradict the model. They put {_name(report, first)}"
        f" at {in_percent(first['model_free'])}, and the audited figure is"
        f" {in_percent(first['audited'])}."
    )
    if len(failed) > 1:
        text += f" They contradict {plural(len(failed) - 1, 'more figure')} too."
    return f"{text} Label more with `cot-audit review --queue random` before you quote either."


def sentences(report: Part, _: Source) -> Iterator[Sentence]:
    checks = report["model_free"]
    failed = [check for check in checks if check["apart"]]
    if failed:
        weakness = "the cases drawn at random contradict it"
        yield Conclusion(Topic.MODEL, warning=_warning(report, failed), weakness=weakness)
    if checks:
        yield Method(
            Topic.ERRORS,
            "Des Raj's estimator on the cases drawn at random, which uses no model, gave an"
            f" interval that overlaps the audited one for {len(checks) - len(failed)}"
            f" of the {plural(len(checks), 'figure')} checked.",
        )


SECTION = Section(figures, Chapter.CHECKS, [View("model-free", table)], sentences)
