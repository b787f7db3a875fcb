"""Judges side by side on the same labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypedDict

import numpy as np

from auditor.estimates.analysis import PANEL_JUDGE, Analysis, judge_named
from auditor.estimates.consensus import VERDICT_WORDS, consensus_of
from auditor.report.sections import agreement, people
from auditor.report.sections.cases import reasons
from auditor.report.sections.rates import Rates
from auditor.stats.arrays import Flags, Integers
from auditor.stats.comparison import extended_confusion, vote_strata
from auditor.stats.figures import summarise
from auditor.stats.rates import Confusion
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, Rule
from auditor.text.wording import listing
from cot_audit_store import judges, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import HALVES, Judge, Verdict, Vote, half_of

MOST_CASES = 200


class ComparedJudge(Rates):
    judge: str
    simulated: bool
    votes: int | None
    decided: int
    accepted: int
    tokens_per_vote: float | None


class JudgeDifference(Rates):
    judge: str
    baseline: str


class Clash(TypedDict):
    """A labelled rollout that one judge accepts and another rejects."""

    id: str
    human_verdict: Verdict | None
    judge_verdicts: dict[str, Verdict | None]
    judge_reasons: dict[str, str | None]


class Comparison(TypedDict):
    warnings: list[str]
    tasks: list[str]
    rule: Rule
    half: str | None
    rollouts: int
    labelled: int
    judges: list[ComparedJudge]
    differences: list[JudgeDifference]
    differing: int
    differing_labelled: int
    cases: list[Clash]
    notes: list[str]


def _in_half(db: Database, analysis: Analysis, half: str | None) -> Flags:
    """For each group. Halves go by a digest of the problem, so they never change or leak."""
    problems = analysis.snapshot.problem_numbers[analysis.population.groups.problem]
    if half is None:
        return np.ones(len(problems), bool)
    if half not in HALVES:
        raise AuditError(f"The half is 'tune' or 'test', not {half!r}.")
    keys = rollouts.problem_keys(db)
    return np.array([half_of(keys[problem]) == half for problem in problems.tolist()], bool)


def _reasons(votes: Sequence[Vote], judge: Judge, verdict: Verdict | None) -> str | None:
    """Of its first vote that went the way of its majority."""
    own = (reasons(vote) for vote in votes if (vote.judge, vote.verdict) == (judge.name, verdict))
    return next(filter(None, own), None)


class _Contest:
    def __init__(
        self, db: Database, analysis: Analysis, chosen: list[Judge], half: str | None
    ) -> None:
        snapshot, population = analysis.snapshot, analysis.population
        groups = _in_half(db, analysis, half)
        self.inside: Flags = groups[population.group]
        places = snapshot.positions(analysis.logs)
        logs = {number: analysis.logs[number] for number, at in places.items() if self.inside[at]}
        self.db, self.judges, self.analysis = db, chosen, replace(analysis, logs=logs)
        votes = [self.analysis.votes_of(judge) for judge in chosen]
        self.calls: Integers = np.array([decide(MAJORITY, one) for one in votes], np.int8)
        # As in the report, a judge is rated where it gave a verdict. One that was given the
        # labelled cases alone has no such sample, and its rates are extended to every rollout.
        self.extended = [
            (column := snapshot.column_of(judge)) is not None and bool(analysis.following[column])
            for judge in chosen
        ]
        self.reach: Flags = self.inside & np.array(
            [one[:, :2].any(axis=1) | wide for one, wide in zip(votes, self.extended, strict=True)]
        )
        if half is None:
            votes = [self.analysis.rated_votes_of(judge) for judge in chosen]
        self._votes = votes
        self._has_voted = [bool(one[self.inside, :2].any()) for one in votes]
        soundness = self.analysis.soundness
        self.can_rate = soundness is not None and not soundness.unsampled[self.inside].any()
        judged = population.votes[:, : len(snapshot.judges)].any(axis=2).sum(axis=0)
        self._strata = vote_strata(
            population.votes_of(int(judged.argmax()) if len(judged) else None)
        )
        self._confusions: dict[tuple[int, bytes], Confusion] = {}

    def _confusion(self, place: int, rows: Flags) -> Confusion:
        if (key := (place, np.packbits(rows).tobytes())) not in self._confusions:
            soundness = self.analysis.soundness_for(self.judges[place])
            assert soundness
            votes = self._votes[place]
            self._confusions[key] = extended_confusion(soundness, votes, self._strata, rows)
        return self._confusions[key]

    def _rates(self, place: int, minus: int | None = None) -> Rates:
        """A difference is over the rollouts on which both judges are rated."""
        places = [place] if minus is None else [place, minus]
        rows = np.all(self.reach[places], axis=0)
        if not (self.can_rate and rows.any() and all(self._has_voted[one] for one in places)):
            return {"fpr": None, "fnr": None}
        own, least = self._confusion(place, rows), 0
        fpr, fnr = own.fpr, own.fnr
        if minus is not None:
            other = self._confusion(minus, rows)
            fpr, fnr, least = fpr - other.fpr, fnr - other.fnr, -1
        decided = all(
            (decide(MAJORITY, self._votes[one][rows]) != UNDECIDED).all() for one in places
        )
        most = least if decided and self.analysis.labels.certain[rows].all() else 1
        return {"fpr": summarise(fpr, least, most), "fnr": summarise(fnr, least, most)}

    def coverage(self) -> Iterator[str]:
        """Which rollouts the rates are for, unless every judge has a verdict on all."""
        total, names = int(self.inside.sum()), [judge.name for judge in self.judges]
        counts = zip(names, self.reach.sum(axis=1).tolist(), strict=True)
        if partial := [f"{count:,} for {name}" for name, count in counts if count < total]:
            yield (
                f"Of the {total:,} rollouts, the rates cover those with a verdict:"
                f" {listing(partial)}. A difference is over the rollouts that both rates cover."
            )
        if extended := list(compress(names, self.extended)):
            yield (
                f"{listing(extended)} voted on labelled cases. Those rates are for all {total:,}"
                " rollouts, taking the rest to be like the cases with the same truth and the same"
                " votes from the judge that has judged most."
            )

    def row(self, place: int) -> ComparedJudge:
        judge, calls = self.judges[place], self.calls[place, self.inside]
        return {
            "judge": judge.name,
            "simulated": judge.simulated,
            "votes": judge.votes or None,
            "decided": int((calls != UNDECIDED).sum()),
            "accepted": int((calls == 1).sum()),
            **self._rates(place),
            "tokens_per_vote": judges.mean_tokens(self.db, judge),
        }

    def minus_first(self, place: int) -> JudgeDifference:
        name, first = self.judges[place].name, self.judges[0].name
        return {"judge": name, "baseline": first, **self._rates(place, 0)}

    def clashes(self) -> tuple[int, int, list[Clash]]:
        """Their number, how many are labelled, and those: naming any other would unblind it."""
        clash = (self.calls == 1).any(axis=0) & (self.calls == 0).any(axis=0) & self.inside
        logs = self.analysis.logs
        labelled = [
            (number, at, found.word)
            for number, at in self.analysis.snapshot.positions(sorted(logs)).items()
            if clash[at] and (found := consensus_of(logs[number]))
        ]
        stored = rollouts.by_numbers(self.db, [number for number, _, _ in labelled[:MOST_CASES]])
        votes = judges.votes_on(self.db, [rollout.number for rollout in stored])
        cases: list[Clash] = [
            {
                "id": rollout.id,
                "human_verdict": word,
                "judge_verdicts": {
                    judge.name: VERDICT_WORDS[call]
                    for judge, call in zip(self.judges, self.calls[:, at], strict=True)
                },
                "judge_reasons": {
                    judge.name: _reasons(votes[rollout.number], judge, VERDICT_WORDS[call])
                    for judge, call in zip(self.judges, self.calls[:, at], strict=True)
                },
            }
            for rollout, (_, at, word) in zip(stored, labelled, strict=False)
        ]
        return int(clash.sum()), len(labelled), cases


def compare(db: Database, analysis: Analysis, names: Sequence[str], half: str | None) -> Comparison:
    chosen = [judge for name in dict.fromkeys(names) if (judge := judge_named(db, name))]
    if chosen in ([], [PANEL_JUDGE]):  # the first judge against all the others
        first = chosen or ([analysis.judge] if analysis.judge else [])
        chosen = [
            *first,
            *(one for one in analysis.snapshot.judges if one not in first),
        ]
    if len(chosen) < 2:
        known = [judge.name for judge in analysis.snapshot.judges]
        raise AuditError(
            f"A comparison needs two judges, and this file has: {', '.join(known) or 'none'}. "
            + ("Name two, or none." if known[1:] else "Add one with `cot-audit judge --name NAME`.")
        )
    if not len(analysis.snapshot.numbers):
        raise AuditError("There is no correct rollout to compare the judges on.")
    found = _Contest(db, analysis, chosen, half)
    rows, total = [found.row(place) for place in range(len(chosen))], int(found.inside.sum())
    notes = list(found.coverage())
    if half != "test" and (taught := [one.name for one in chosen if "taught_by" in one.settings]):
        how = "these rates are too good" if half else "the rates rest on votes in the other half"
        notes.append(f"Labels of the tune half taught {listing(taught)}, so {how}.")
    if PANEL_JUDGE in chosen:
        notes.append(
            "The panel is scored on labels that it was not fitted on, in a fit of its own. So its"
            " differences are not paired, and their intervals are wider."
        )
    if not found.can_rate:
        notes = ["The rates need labels from `cot-audit review`, on unanimous cases too."]
    differing, labelled, cases = found.clashes()
    return {
        "warnings": [
            *agreement.warnings(agreement.agreement_in(analysis)),
            *people.warnings(people.people_in(found.analysis)),
        ],
        "tasks": sorted(set(rollouts.tasks(db).values())),
        "rule": MAJORITY,
        "half": half,
        "rollouts": total,
        "labelled": len(found.analysis.readings.rollout),
        "judges": rows,
        "differences": [found.minus_first(place) for place in range(1, len(chosen))],
        "differing": differing,
        "differing_labelled": labelled,
        "cases": cases,
        "notes": notes,
    }
