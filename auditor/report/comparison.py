"""Judges side by side on the same labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import floor
from typing import NamedTuple, TypedDict

import numpy as np

from auditor.estimates.analysis import Analysis, is_panel, judge_named
from auditor.estimates.halves import in_half
from auditor.report.behind import RATES, Behind, figure_span
from auditor.report.panes import Cell, Grid, Line, OtherJudge, Pane, Prose, Span, Tone, in_overview
from auditor.report.section import Source
from auditor.report.sections import agreement, people
from auditor.report.sections.cases import reasons
from auditor.report.sections.rates import Rates, error_rates
from auditor.report.wording import NO_FIGURE, briefly, sign, signed
from auditor.stats.arrays import Flags, Integers
from auditor.stats.comparison import extended_confusion, vote_strata
from auditor.stats.figures import summarise
from auditor.stats.rates import Confusion
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, VERDICT_WORDS, Rule
from auditor.text.wording import listing
from cot_audit_store import judges, rollouts
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge, Verdict, Vote

MOST_CASES = 200
TONE_OF_SIGN: dict[int, Tone] = {-1: "good", 0: "plain", 1: "bad"}  # of a difference in errors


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


def _kept_to(analysis: Analysis, inside: Flags) -> Analysis:
    positions = analysis.snapshot.positions(analysis.logs)
    kept = [number for number, position in positions.items() if inside[position]]
    return replace(analysis, logs={number: analysis.logs[number] for number in kept})


def _reasons(votes: Sequence[Vote], judge: str, verdict: Verdict | None) -> str | None:
    """The reasons in the judge's first vote that gives this verdict and has any."""
    given = (reasons(vote) for vote in votes if vote.judge == judge and vote.verdict == verdict)
    return next(filter(None, given), None)


class _Entrant(NamedTuple):
    """A judge in a comparison. Its arrays have a row for each correct rollout."""

    judge: Judge
    calls: Integers  # what its majority says
    rated_votes: Integers
    is_extended: bool  # it was given labelled cases alone, so its rates are extended to all
    rated_on: Flags


class _Contest:
    def __init__(
        self, db: Database, analysis: Analysis, chosen: list[Judge], half: str | None
    ) -> None:
        self._db = db
        self._half = half
        self.inside = in_half(db, analysis, half)
        self.analysis = analysis if half is None else _kept_to(analysis, self.inside)
        self.entrants = [self._entrant(judge, analysis.follows(judge)) for judge in chosen]
        soundness = self.analysis.soundness
        self.can_rate = soundness is not None and not soundness.unsampled[self.inside].any()
        self._confusions: dict[tuple[str, bytes], Confusion] = {}

    def _entrant(self, judge: Judge, is_extended: bool) -> _Entrant:
        votes = self.analysis.votes_of(judge)
        # Whoever asks for a half gets its votes, even if that half taught the judge.
        rated_votes = votes if self._half else self.analysis.rated_votes_of(judge)
        # As in the report, a judge is rated where it gave a verdict.
        has_verdict = rated_votes[:, :2].any(axis=1)
        rated_on = self.inside if is_extended else self.inside & has_verdict
        return _Entrant(judge, decide(MAJORITY, votes), rated_votes, is_extended, rated_on)

    @cached_property
    def _strata(self) -> Integers:
        """Sorts the rollouts by the votes of the judge that has judged most."""
        population = self.analysis.population
        judges = len(self.analysis.snapshot.judges)
        judged = population.votes[:, :judges].any(axis=2).sum(axis=0)
        return vote_strata(population.votes_of(int(judged.argmax()) if judges else None))

    def _confusion(self, entrant: _Entrant, rows: Flags) -> Confusion:
        key = (entrant.judge.name, np.packbits(rows).tobytes())
        if key not in self._confusions:
            soundness = self.analysis.soundness_for(entrant.judge)
            assert soundness
            votes = entrant.rated_votes
            self._confusions[key] = extended_confusion(soundness, votes, self._strata, rows)
        return self._confusions[key]

    def _rates(self, entrant: _Entrant, minus: _Entrant | None = None) -> Rates:
        """A judge's rates, or their differences over the rollouts on which both are rated."""
        involved = [entrant] if minus is None else [entrant, minus]
        rows = np.all([each.rated_on for each in involved], axis=0)
        have_voted = all(each.rated_votes[self.inside, :2].any() for each in involved)
        if not (self.can_rate and rows.any() and have_voted):
            return {"fpr": None, "fnr": None}
        if minus is None and self._half is None and not entrant.is_extended:
            # The report's own draws of the missing votes, so that a rate has one value.
            return error_rates(self.analysis.of_judge(entrant.judge).pooled, MAJORITY)
        own = self._confusion(entrant, rows)
        fpr = own.fpr
        fnr = own.fnr
        least = 0
        if minus is not None:
            other = self._confusion(minus, rows)
            fpr = fpr - other.fpr
            fnr = fnr - other.fnr
            least = -1
        calls = [decide(MAJORITY, each.rated_votes[rows]) for each in involved]
        is_exact = (
            np.all(np.not_equal(calls, UNDECIDED)) and self.analysis.labels.certain[rows].all()
        )
        # Bounds that are equal tell `summarise` that the figure is a count, with no interval.
        most = least if is_exact else 1
        return {"fpr": summarise(fpr, least, most), "fnr": summarise(fnr, least, most)}

    def row(self, entrant: _Entrant) -> ComparedJudge:
        judge = entrant.judge
        calls = entrant.calls[self.inside]
        return {
            "judge": judge.name,
            "simulated": judge.simulated,
            "votes": judge.votes or None,
            "decided": int((calls != UNDECIDED).sum()),
            "accepted": int((calls == 1).sum()),
            **self._rates(entrant),
            "tokens_per_vote": judges.mean_tokens(self._db, judge),
        }

    def minus_first(self, entrant: _Entrant) -> JudgeDifference:
        first = self.entrants[0]
        rates = self._rates(entrant, minus=first)
        return {"judge": entrant.judge.name, "baseline": first.judge.name, **rates}

    @cached_property
    def differing(self) -> Flags:
        """Whether one judge accepts the rollout and another rejects it."""
        calls = np.array([entrant.calls for entrant in self.entrants])
        differing: Flags = (calls == 1).any(axis=0) & (calls == 0).any(axis=0) & self.inside
        return differing

    @cached_property
    def differing_labelled(self) -> dict[int, int]:
        """Their positions by their numbers. To name an unlabelled one would unblind it."""
        logs = self.analysis.logs
        return {
            number: position
            for number, position in self.analysis.snapshot.positions(sorted(logs)).items()
            if self.differing[position] and Consensus(logs[number]).is_labelled
        }

    def clashes(self) -> Iterator[Clash]:
        numbers = list(self.differing_labelled)[:MOST_CASES]
        votes = judges.votes_on(self._db, numbers)
        for rollout in rollouts.by_numbers(self._db, numbers):
            position = self.differing_labelled[rollout.number]
            verdicts = {
                entrant.judge.name: VERDICT_WORDS[entrant.calls[position]]
                for entrant in self.entrants
            }
            yield {
                "id": rollout.id,
                "human_verdict": Consensus(self.analysis.logs[rollout.number]).verdict,
                "judge_verdicts": verdicts,
                "judge_reasons": {
                    name: _reasons(votes[rollout.number], name, verdict)
                    for name, verdict in verdicts.items()
                },
            }


def _notes(contest: _Contest, half: str | None) -> Iterator[str]:
    if not contest.can_rate:
        yield "The rates need labels from `cot-audit review`, on unanimous cases too."
        return
    entrants = contest.entrants
    total = int(contest.inside.sum())
    covered = {entrant.judge.name: int(entrant.rated_on.sum()) for entrant in entrants}
    partly = [f"{count:,} for {name}" for name, count in covered.items() if count < total]
    if partly:
        yield (
            f"Of the {total:,} rollouts, the rates cover those with a verdict:"
            f" {listing(partly)}. A difference is over the rollouts that both rates cover."
        )
    extended = [entrant.judge.name for entrant in entrants if entrant.is_extended]
    if extended:
        yield (
            f"{listing(extended)} voted on labelled cases. Those rates are for all {total:,}"
            " rollouts, taking the rest to be like the cases with the same truth and the same"
            " votes from the judge that has judged most."
        )
    taught = [entrant.judge.name for entrant in entrants if entrant.judge.taught_by is not None]
    if taught and half != "test":
        how = "the rates leave out the votes on the problems that could have done so"
        if half:
            how = "these rates are too good"
        yield f"Labels of the tune half taught {listing(taught)}, so {how}."
    if any(is_panel(entrant.judge) for entrant in entrants):
        yield (
            "The panel is scored on labels that it was not fitted on, in a fit of its own. So its"
            " differences are not paired, and their intervals are wider."
        )


def _chosen(db: Database, analysis: Analysis, names: Sequence[str]) -> list[Judge]:
    """The named judges. With no name, or the panel's alone, that judge meets all the others."""
    stored = analysis.snapshot.judges
    named = (judge_named(db, name) for name in dict.fromkeys(names))
    chosen = [judge for judge in named if judge]
    if all(map(is_panel, chosen)):
        if not chosen and analysis.judge:
            chosen = [analysis.judge]
        chosen += [judge for judge in stored if judge not in chosen]
    if len(chosen) < 2:
        known = ", ".join(judge.name for judge in stored) or "none"
        if len(stored) > 1:
            remedy = "Name two, or none."
        else:
            remedy = "Add one with `cot-audit judge --name NAME`."
        raise AuditError(f"A comparison needs two judges, and this file has: {known}. {remedy}")
    return chosen


def compare(db: Database, analysis: Analysis, names: Sequence[str], half: str | None) -> Comparison:
    chosen = _chosen(db, analysis, names)
    if not len(analysis.snapshot.numbers):
        raise AuditError("There is no correct rollout to compare the judges on.")
    contest = _Contest(db, analysis, chosen, half)
    return {
        "warnings": [
            *agreement.warnings(agreement.agreement_in(analysis)),
            *people.warnings(people.people_in(contest.analysis)),
        ],
        "tasks": sorted(set(rollouts.tasks(db).values())),
        "rule": MAJORITY,
        "half": half,
        "rollouts": int(contest.inside.sum()),
        "labelled": len(contest.analysis.readings.rollout),
        "judges": [contest.row(entrant) for entrant in contest.entrants],
        "differences": [contest.minus_first(entrant) for entrant in contest.entrants[1:]],
        "differing": int(contest.differing.sum()),
        "differing_labelled": len(contest.differing_labelled),
        "cases": list(contest.clashes()),
        "notes": list(_notes(contest, half)),
    }


# On the dashboard


def _judge_line(contest: _Contest, entrant: _Entrant, behind: Behind) -> Line:
    name = entrant.judge.name
    row = contest.row(entrant)
    first = contest.entrants[0]
    line: list[Cell] = [Span(entrant.judge.title, OtherJudge(name))]
    for rate in RATES:
        cases = behind.rate(rate, f"of {name}", votes=entrant.rated_votes, judge=name)
        line.append(figure_span(row[rate], cases, briefly(row[rate])))
    decided = behind.estimate(f"what {name} has decided", entrant.calls != UNDECIDED, name)
    line.append(Span(f"{floor(100 * row['decided'] / len(entrant.calls))}%", decided))
    differs = (entrant.calls != first.calls) & (np.minimum(entrant.calls, first.calls) != UNDECIDED)
    positions = np.flatnonzero(differs & contest.analysis.labels.read)
    title = f"Labelled cases on which {name} and {first.judge.name} differ"
    clashes = behind.exactly(title, positions, name)
    line.append(NO_FIGURE if entrant is first else Span(f"{len(clashes.ids):,}", clashes))
    tokens = row["tokens_per_vote"]
    line.append(Span(f"{tokens:,.0f}", decided) if tokens else NO_FIGURE)
    return line


def _difference_line(contest: _Contest, entrant: _Entrant, behind: Behind) -> Line:
    name = entrant.judge.name
    row = contest.minus_first(entrant)
    both = entrant.rated_on & contest.entrants[0].rated_on
    line: list[Cell] = [entrant.judge.title]
    for rate in RATES:
        where = f"of {name} against {row['baseline']}"
        cases = behind.rate(rate, where, both, votes=entrant.rated_votes, judge=name)
        difference = row[rate]
        span = figure_span(difference, cases, signed(difference))
        line.append(replace(span, tone=TONE_OF_SIGN[sign(difference) if difference else 0]))
    return line


def comparison_panes(source: Source) -> Iterator[Pane]:
    """The report's judge beside all the others, if there are any."""
    analysis = source.analysis
    judges_known = len(analysis.snapshot.judges) + is_panel(analysis.judge)
    if judges_known < 2 or not len(analysis.snapshot.numbers):
        return
    contest = _Contest(source.db, analysis, _chosen(source.db, analysis, []), None)
    first, *others = contest.entrants
    rows = [_judge_line(contest, entrant, source.behind) for entrant in contest.entrants]
    columns = ["judge", "FPR", "FNR", "decided", "differs", "tokens a vote"]
    if all(row[-1] == NO_FIGURE for row in rows):
        columns.pop()
    grid = Grid(
        tab="Judges",
        title="All judges on the same labels, with their errors in percent",
        columns=columns,
        rows=[row[: len(columns)] for row in rows],
        caption="Enter on a name shows that judge on every tab, and j goes on to the panel."
        " 'differs' counts the labelled cases that it decides otherwise than the first.",
    )
    yield grid
    if contest.can_rate:
        yield in_overview(grid, "Judges", ["FPR", "FNR"], rank=3)
        yield Grid(
            tab="Judges",
            title=f"Paired differences from {first.judge.name}, in points",
            columns=["judge", "FPR", "FNR"],
            rows=[_difference_line(contest, entrant, source.behind) for entrant in others],
        )
    notes = [[Span(note, tone="quiet")] for note in _notes(contest, None)]
    yield Prose(tab="Judges", rank=2, lines=notes)
