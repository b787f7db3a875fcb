"""Listing rollouts without unblinding anyone unawares."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from auditor.review import blindness
from auditor.stats.terms import MAJORITY, PANEL
from cot_audit_store import judges, labels, rollouts, search
from cot_audit_store.consensus import Consensus, deciding_log
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge, Label, Verdict

if TYPE_CHECKING:
    from auditor.estimates.snapshot import Snapshot

Tally = list[int]  # sound, flawed and missing votes

VOTE_FILTERS: dict[str, Callable[[int, int, int], bool]] = {
    "split": lambda sound, flawed, missing: sound > 0 and flawed > 0,
    "all sound": lambda sound, flawed, missing: sound > 0 and flawed + missing == 0,
    "all flawed": lambda sound, flawed, missing: flawed > 0 and sound + missing == 0,
    "verdict missing": lambda sound, flawed, missing: missing > 0,
    "not judged": lambda sound, flawed, missing: sound + flawed + missing == 0,
}
LOG_FILTERS: dict[str, Callable[[Consensus], bool]] = {
    "labelled": lambda consensus: consensus.is_labelled,
    "unlabelled": lambda consensus: not consensus.is_labelled,
    "sound": lambda consensus: consensus.verdict == "sound",
    "flawed": lambda consensus: consensus.verdict == "flawed",
    "unsure": lambda consensus: consensus.count("unsure") > 0,
    "in conflict": lambda consensus: consensus.in_conflict,
}
MISTAKES = {"false positive": 0, "false negative": 1}  # with people's verdict: 1 is sound
LABEL_FILTERS = [*LOG_FILTERS, *MISTAKES]


@dataclass(frozen=True)
class Filter:
    run: str | None = None
    problem: str = ""
    text: str = ""
    answer: str | None = None
    votes: str | None = None
    label: str | None = None
    annotator: str | None = None
    own_votes: bool = False  # also show the votes on what this person has labelled

    @property
    def is_on_votes(self) -> bool:
        return bool(self.votes) or self.label in MISTAKES

    @property
    def is_telling(self) -> bool:
        """Whether a rollout's being listed gives away its votes or its labels."""
        return bool(self.votes) or self.label not in (None, "labelled", "unlabelled")

    @property
    def is_on_labelled(self) -> bool:
        """Whether it lists only rollouts whose CoT has a label."""
        return bool(self.annotator) or self.label not in (None, "unlabelled")

    @property
    def reads_labels(self) -> bool:
        return bool(self.annotator) or self.label in LOG_FILTERS

    def admits_labels(self, consensus: Consensus) -> bool:
        if self.label in LOG_FILTERS and not LOG_FILTERS[self.label](consensus):
            return False
        if self.annotator:
            return any(label.annotator == self.annotator for label in consensus.deciding)
        return True


class Listed(NamedTuple):
    rollout: search.Found
    tally: Tally | None  # None: hidden from this person, as is the run
    labels: list[Label]
    is_coming: bool = False  # the person is about to read it, so even their own label is hidden

    def tells(self, annotator: str) -> bool:
        """Say whether the row shows this person a vote, or a colleague's label."""
        return any(self.tally or ()) or any(label.annotator != annotator for label in self.labels)

    @property
    def verdict(self) -> Verdict | None:
        """What the labels on show come to."""
        return Consensus(self.labels).verdict

    @property
    def shows_conflict(self) -> bool:
        return bool(self.rollout.correct) and Consensus(self.labels).in_conflict

    @property
    def error_step(self) -> int | None:
        """The earliest step that a label on show marks as wrong."""
        return min((label.error_step for label in self.labels if label.error_step), default=None)


def runs(db: Database) -> list[str]:
    curves = rollouts.curves(db, db.setting("published"))
    return list(dict.fromkeys(curve.run for curve in curves.values()))


def annotators(db: Database, annotator: str) -> list[str]:
    return sorted({*labels.annotators(db), annotator})


def voters(db: Database, judge: str | None) -> list[Judge]:
    """Return the judges whose votes stand for this one: itself, or all of them for the panel."""
    listed = judges.listed(db)
    if judge == PANEL and all(stored.name != PANEL for stored in listed):
        return listed
    chosen = judges.named(db, judge)
    return [chosen] if chosen else []


def consensus_on(db: Database, numbers: Sequence[int]) -> dict[int, Consensus]:
    own_logs = labels.logs_of(db, numbers)
    shared_logs = labels.shared_logs(db, numbers)
    consensus = dict.fromkeys(numbers, Consensus([]))
    for number, shared in shared_logs.items():
        consensus[number] = Consensus(deciding_log(own_logs[number], shared))
    return consensus


@dataclass
class Listing:
    """Which rollouts a filter lists for one person, and how much of each they may see.

    Making one reads nothing, so that a screen can leave all the work to a thread.
    """

    db: Database
    wanted: Filter
    annotator: str
    judge: str | None
    show_judge: bool
    hidden: Collection[str] = ()  # the cases that the person is about to read
    snapshot: Callable[[], "Snapshot"] | None = None
    trust_labels: bool = False  # which bears on the panel's verdicts

    @cached_property
    def voters(self) -> list[Judge]:
        return voters(self.db, self.judge)

    @cached_property
    def _coming_cots(self) -> set[int]:
        """The digests of the hidden cases. No filter gives those away, nor their duplicates."""
        if self.show_judge:
            return set()
        coming = search.numbers_of(self.db, list(self.hidden))
        return set(rollouts.digests(self.db, list(coming.values())).values())

    def tallies(self, numbers: Sequence[int]) -> dict[int, Tally]:
        names = {judge.name for judge in self.voters}
        tallies = {number: [0, 0, 0] for number in numbers}
        for number, by_judge in judges.tallies_on(self.db, numbers).items():
            counted = [tally for name, tally in by_judge.items() if name in names]
            if counted:
                tallies[number] = [sum(votes) for votes in zip(*counted, strict=True)]
        return tallies

    # Which rollouts are listed

    def matches(self) -> Iterator[list[int]]:
        """Yield the numbers of the listed rollouts, in pages that may be empty."""
        wanted = self.wanted
        among = self._candidates()
        if wanted.is_telling:  # a person can tell which of their own cases a list leaves out
            own_cots = rollouts.digests(self.db, blindness.own_cases(self.db, self.annotator))
            told = [number for number, cot in own_cots.items() if cot not in self._coming_cots]
            blindness.record_view(self.db, told, self.annotator)

        would_give_away = wanted.is_on_labelled or wanted.votes or wanted.run
        left_out = self._coming_cots if would_give_away else set()
        pages = search.pages(self.db, among, wanted.run, wanted.problem, wanted.text, wanted.answer)
        for cots in pages:
            yield self._admitted([number for number, cot in cots.items() if cot not in left_out])

    def _candidates(self) -> list[int] | None:
        """Return the rollouts that are worth searching, or None for all."""
        label = self.wanted.label
        if label in MISTAKES:
            return self._mistakes(MISTAKES[label])
        if not self.wanted.is_on_labelled:
            return None
        labelled = search.with_labelled_cot(self.db)
        if label == "in conflict":  # as in `status` and in the conflicts queue
            return sorted(rollouts.correct_among(self.db, labelled))
        return labelled

    def _mistakes(self, verdict: int) -> list[int]:
        """Return the rollouts in one cell of the confusion matrix, from the arrays behind it."""
        from auditor.estimates.analysis import Analysis, judge_named
        from auditor.estimates.snapshot import Snapshot
        from auditor.stats.rules import decide

        snapshot = self.snapshot() if self.snapshot else Snapshot(self.db)
        judge = judge_named(self.db, self.judge)
        analysis = Analysis(snapshot, labels.all_logs(self.db), judge, self.trust_labels)
        decision = decide(MAJORITY, analysis.rated_votes_of(judge))
        erred = (analysis.labels.verdict == verdict) & (decision == 1 - verdict)
        numbers: list[int] = snapshot.numbers[erred].tolist()
        return numbers

    def _admitted(self, numbers: list[int]) -> list[int]:
        """Keep the rollouts whose votes and labels pass the filter."""
        wanted = self.wanted
        if wanted.votes:
            tallies = self.tallies(numbers)
            passes = VOTE_FILTERS[wanted.votes]
            numbers = [number for number in numbers if passes(*tallies[number])]
        if wanted.reads_labels:
            consensus = consensus_on(self.db, numbers)
            numbers = [number for number in numbers if wanted.admits_labels(consensus[number])]
        return numbers

    # What is shown of them

    def rows(self, numbers: Sequence[int]) -> dict[int, Listed]:
        """Return the rows of those that are still in the file, once they are recorded as seen."""
        tallies = self.tallies(numbers)
        consensus = consensus_on(self.db, numbers)
        cots = rollouts.digests(self.db, numbers)
        rows = {}
        for number, rollout in search.described(self.db, numbers).items():
            if cots.get(number) in self._coming_cots:
                rows[number] = Listed(rollout, None, [], is_coming=True)
            else:
                rows[number] = self._row(rollout, tallies[number], consensus[number].deciding)
        seen = [number for number, row in rows.items() if row.tells(self.annotator)]
        blindness.record_view(self.db, seen, self.annotator)
        return rows

    def row(self, number: int) -> Listed:
        rows = self.rows([number])
        if not rows:
            raise AuditError("That rollout has been removed from the file.")
        return rows[number]

    def _row(self, rollout: search.Found, tally: Tally, deciding: list[Label]) -> Listed:
        own_labels = [label for label in deciding if label.annotator == self.annotator]
        if self.show_judge or self.wanted.is_on_votes or (self.wanted.own_votes and own_labels):
            return Listed(rollout, tally, deciding)
        if self.wanted.is_telling:
            return Listed(rollout, None, deciding)
        return Listed(rollout, None, own_labels)
