"""The search for patterns in the judge's errors. Only those that are confirmed come out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from auditor.estimates import traits
from auditor.estimates.analysis import Analysis
from auditor.estimates.flaws import flaw
from auditor.estimates.traits import By, Trait
from auditor.stats.arrays import Flags, Floats, Integers, logit
from auditor.stats.figures import DECIMALS
from auditor.stats.patterns import NO_LABEL, Cots, evidence, standing_for_unread
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.soundness import SoundnessDraws
from auditor.stats.terms import MAJORITY
from auditor.text.phrases import Wording
from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.records import Rollout

RISK = 0.05  # of finding any pattern where there is none
# How the risk is shared out. A family that has nothing to test leaves its share to the others.
SHARES = {"rollouts": 4, "fields": 2, "words": 3, "kinds": 1, "positions": 1}
MOST_PHRASES = 3  # for each error
SURE = 0.999  # the model is never taken to be surer

# Of the unread CoTs that the judge accepts, and of those that it rejects, a sample is loaded.
SAMPLED_CHARACTERS = 1_500_000
FEWEST_SAMPLED = 150
MOST_SAMPLED = 1500

Error = Literal["false_positive", "false_negative"]
TRUTHS: dict[Error, int] = {"false_positive": 0, "false_negative": 1}


class Pattern(TypedDict):
    error: Error
    by: By
    value: str
    rate: float
    other_rate: float
    p: float  # allowing for all the traits that were searched
    p_alone: float
    cases: list[str]  # the ids of the labelled errors that have the trait


def clause(pattern: Pattern) -> str:
    return traits.CLAUSES[pattern["by"]].format(pattern["value"])


def sentence(pattern: Pattern, judge: str = "judge", cot: str = "CoT") -> str:
    if pattern["error"] == "false_positive":
        errs = f"accepts about {pattern['rate']:.0%} of flawed"
    else:
        errs = f"rejects about {pattern['rate']:.0%} of sound"
    others = f"{pattern['other_rate']:.0%} of the others"
    return f"The {judge} {errs} {cot}s {clause(pattern)}, against {others}."


class _Family(NamedTuple):
    """Traits that are tested on the same CoTs, for the same error."""

    name: str
    error: Error
    cots: Cots
    rollouts: Sequence[Rollout]
    traits: list[Trait]
    searched: int  # the traits from which these were chosen


def _sampled(analysis: Analysis, among: Flags, accepted: Flags) -> tuple[Integers, Floats]:
    """Returns all labelled CoTs and some unread ones, with the number that each stands for."""
    population = analysis.population
    is_labelled = analysis.labels.verdict >= 0
    affordable = SAMPLED_CHARACTERS / max(1, population.length[among].mean())
    most = int(np.clip(affordable, FEWEST_SAMPLED, MOST_SAMPLED))
    order = population.rng("patterns").permutation(np.flatnonzero(among & ~is_labelled))
    weight = (among & is_labelled).astype(float)
    for side in (order[accepted[order]], order[~accepted[order]]):
        weight[side[:most]] = max(1, len(side) / most)
    positions = np.flatnonzero(weight)
    return positions, weight[positions]


class _Search:
    """Its arrays have a row for each CoT that was loaded."""

    def __init__(
        self, db: Database, analysis: Analysis, soundness: SoundnessDraws, among: Flags
    ) -> None:
        self._analysis = analysis
        accepted = decide(MAJORITY, analysis.rated_votes) == 1
        self._positions, self._weight = _sampled(analysis, among, accepted)
        self._accepted = accepted[self._positions]
        self._labels = analysis.labels[self._positions]
        self._odds = self._odds_of_sound(soundness)
        numbers = analysis.snapshot.numbers[self._positions]
        self._rollouts = rollouts.by_numbers(db, numbers.tolist())

    def _odds_of_sound(self, soundness: SoundnessDraws) -> Floats:
        labels = self._labels
        by_label = np.where(labels.verdict == 1, np.inf, -np.inf)
        if (labels.verdict >= 0).all():
            return by_label
        chance = soundness.posterior.chances_unread(self._positions).clip(1 - SURE, SURE)
        is_hand_picked = (labels.verdict >= 0) & ~labels.sampled
        return np.where(is_hand_picked, by_label, logit(chance))

    @cached_property
    def _texts(self) -> list[Wording]:
        return [Wording(rollout.response) for rollout in self._rollouts]

    @cached_property
    def _known_unread(self) -> dict[str, list[Trait]]:
        """The traits that need no label."""
        every_length = self._analysis.population.length
        return {
            "rollouts": list(traits.of_rollouts(self._rollouts, every_length)),
            "fields": list(traits.of_fields(self._rollouts)),
        }

    def _cots(self, error: Error) -> Cots:
        truth = TRUTHS[error]
        verdict = self._labels.verdict
        return Cots(
            would_err=self._accepted != truth,
            odds=self._odds if truth else -self._odds,
            label=np.where(verdict >= 0, verdict == truth, NO_LABEL),
            weight=self._weight,
            problem=self._analysis.population.problem[self._positions],
        )

    def families(self, error: Error) -> Iterator[_Family]:
        cots = self._cots(error)
        at_risk = cots.label == 1
        for name, known in self._known_unread.items():
            tested = [trait for trait in known if trait.splits(at_risk)]
            yield _Family(name, error, cots, self._rollouts, tested, len(tested))
        phrases, searched = traits.of_words(self._texts, at_risk, at_risk & cots.would_err)
        yield _Family("words", error, cots, self._rollouts, phrases, searched)
        if error == "false_positive":
            yield from self._families_of_flaws(cots)

    def _families_of_flaws(self, cots: Cots) -> Iterator[_Family]:
        rows = np.flatnonzero(cots.label == 1)
        flawed = [self._rollouts[row] for row in rows]
        flaws = [flaw(self._analysis.labelled.at(int(self._positions[row])).log) for row in rows]
        standing = standing_for_unread(cots)
        told = {"kinds": traits.of_kinds(flaws), "positions": traits.of_positions(flawed, flaws)}
        for name, (known, is_given) in told.items():
            # People may give more details on one side, so labels without them are left out.
            tested = [trait for trait in known if trait.splits(is_given)]
            tested = [trait._replace(has=trait.has[is_given]) for trait in tested]
            given = [flawed[row] for row in np.flatnonzero(is_given)]
            yield _Family(name, "false_positive", standing[is_given], given, tested, len(tested))


def _tested(family: _Family, share: float) -> Iterator[Pattern]:
    """Each `p` has Bonferroni's correction, for the family's share of the risk."""
    found = evidence(family.cots, np.array([trait.has for trait in family.traits]))
    is_error = family.cots.would_err & (family.cots.label == 1)
    for trait, p, rate, other_rate in zip(family.traits, *found, strict=True):
        rows = np.flatnonzero(trait.has & is_error).tolist()
        if rate > other_rate and len(rows) >= traits.FEWEST:
            yield {
                "error": family.error,
                "by": trait.by,
                "value": trait.value,
                "rate": round(float(rate), DECIMALS),
                "other_rate": round(float(other_rate), DECIMALS),
                "p": float(p) * family.searched / share,
                "p_alone": float(p),
                "cases": [family.rollouts[row].id for row in rows],
            }


def _confirmed(tested: Sequence[Pattern]) -> list[Pattern]:
    """Each pattern lowers the bar for the next, by the rule of Benjamini and Hochberg.

    Phrases take no part in that, since one cause brings dozens of them.
    """
    phrases = [pattern for pattern in tested if pattern["by"] == "words"]
    others = [pattern for pattern in tested if pattern["by"] != "words"]
    others.sort(key=itemgetter("p"))
    least = 1.0
    for rank in range(len(others), 0, -1):
        least = min(least, others[rank - 1]["p"] / rank)
        others[rank - 1]["p"] = least
    return [pattern for pattern in others + phrases if pattern["p"] <= RISK]


def _is_much_the_same(first: Pattern, second: Pattern) -> bool:
    cases = set(first["cases"])
    return 2 * len(cases.intersection(second["cases"])) > len(cases.union(second["cases"]))


def _has_fuller_wording(pattern: Pattern, patterns: Sequence[Pattern]) -> bool:
    """A word such as "that" may be the surest by chance, but its whole phrase says more."""
    return any(
        other["by"] == "words"
        and len(other["value"].split()) > len(pattern["value"].split())
        and _is_much_the_same(pattern, other)
        for other in patterns
    )


def _is_the_same(first: Pattern, second: Pattern) -> bool:
    """Two traits may mark the very same CoTs, as a level's name and its number do."""
    return (first["cases"], first["rate"]) == (second["cases"], second["rate"])


def _without_echoes(patterns: Sequence[Pattern]) -> list[Pattern]:
    """Words go with each other, with length and with topic, so most only repeat a surer pattern."""
    kept: list[Pattern] = []
    phrases: Counter[Error] = Counter()
    for pattern in sorted(patterns, key=itemgetter("p_alone")):
        if any(_is_the_same(pattern, surer) for surer in kept):
            continue
        if pattern["by"] == "words":
            is_echo = any(_is_much_the_same(pattern, surer) for surer in kept)
            if is_echo or _has_fuller_wording(pattern, patterns):
                continue
            if phrases[pattern["error"]] == MOST_PHRASES:
                continue
            phrases[pattern["error"]] += 1
        kept.append(pattern)
    return kept


def find(db: Database, analysis: Analysis, allowed: Flags | None = None) -> list[Pattern]:
    """Returns the confirmed patterns, surest first. `allowed` limits the correct rollouts."""
    soundness = analysis.soundness_for(analysis.judge) if analysis.can_rate else None
    if soundness is None:
        return []
    decision = decide(MAJORITY, analysis.rated_votes)
    among = (analysis.population.copies > 0) & (decision != UNDECIDED)
    if allowed is not None:
        among &= allowed
    verdict = analysis.labels.verdict
    errors = [
        error
        for error, truth in TRUTHS.items()
        if np.count_nonzero(among & (verdict == truth) & (decision != truth)) >= traits.FEWEST
    ]
    if not errors or soundness.unsampled[among].any():
        return []

    search = _Search(db, analysis, soundness, among)
    families = [family for error in errors for family in search.families(error) if family.traits]
    shares = sum(SHARES[family.name] for family in families)
    tested: list[Pattern] = []
    for family in families:
        tested += _tested(family, SHARES[family.name] / shares)
    return _without_echoes(_confirmed(tested))
