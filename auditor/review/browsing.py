"""Listing rollouts without unblinding anyone unawares."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from auditor.estimates.analysis import Analysis
from auditor.estimates.snapshot import Snapshot
from auditor.review import blindness
from auditor.stats.rules import decide
from auditor.stats.terms import MAJORITY
from cot_audit_store import judges, labels, rollouts, search
from cot_audit_store.consensus import Consensus, deciding_log
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Label

SHOWN_TOGETHER = 100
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


def _mistakes(db: Database, snapshot: Snapshot, judge: Judge | None, verdict: int) -> list[int]:
    """Return the rollouts in one cell of the confusion matrix, from the arrays behind it."""
    analysis = Analysis(snapshot, labels.all_logs(db), judge, trust_labels=False)
    decision = decide(MAJORITY, analysis.rated_votes_of(judge))
    erred = (analysis.labels.verdict == verdict) & (decision == 1 - verdict)
    numbers: list[int] = snapshot.numbers[erred].tolist()
    return numbers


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

    def admits(self, consensus: Consensus, tally: Tally) -> bool:
        """Say whether a rollout's votes and labels pass. `_mistakes` decides the judge's errors."""
        if self.votes and not VOTE_FILTERS[self.votes](*tally):
            return False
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
    def shows_conflict(self) -> bool:
        return bool(self.rollout.correct) and Consensus(self.labels).in_conflict


def _candidates(
    db: Database, wanted: Filter, judge: Judge | None, snapshot: Callable[[], Snapshot]
) -> list[int] | None:
    """Return the rollouts that are worth searching, or None for all."""
    if wanted.label in MISTAKES:
        return _mistakes(db, snapshot(), judge, MISTAKES[wanted.label])
    if not wanted.is_on_labelled:
        return None
    labelled = search.with_labelled_cot(db)
    if wanted.label == "in conflict":  # as in `status` and in the conflicts queue
        return sorted(rollouts.correct_among(db, labelled))
    return labelled


@dataclass(frozen=True)
class _Listing:
    """Decides which rollouts a filter lists for one person, and how much of each they may see."""

    wanted: Filter
    annotator: str
    judge_name: str
    show_judge: bool
    coming_cots: set[int]  # the digests of the CoTs that the person is about to read

    def rows(self, db: Database, page: list[search.Found]) -> list[Listed]:
        numbers = [rollout.number for rollout in page]
        tallies = judges.tallies_on(db, numbers)
        own_logs = labels.logs_of(db, numbers)
        shared_logs = labels.shared_logs(db, numbers)
        cots = rollouts.digests(db, numbers)
        rows = []
        for rollout in page:
            number = rollout.number
            consensus = Consensus(deciding_log(own_logs[number], shared_logs[number]))
            tally = tallies[number].get(self.judge_name, [0, 0, 0])
            if not self.wanted.admits(consensus, tally):
                continue
            if cots[number] not in self.coming_cots:
                rows.append(self._row(rollout, tally, consensus.deciding))
            elif not self._would_give_away_coming_cases:
                rows.append(Listed(rollout, None, [], is_coming=True))
        return rows

    @property
    def _would_give_away_coming_cases(self) -> bool:
        return bool(self.wanted.is_on_labelled or self.wanted.votes or self.wanted.run)

    def _row(self, rollout: search.Found, tally: Tally, deciding: list[Label]) -> Listed:
        own_labels = [label for label in deciding if label.annotator == self.annotator]
        if self.show_judge or self.wanted.is_on_votes or (self.wanted.own_votes and own_labels):
            return Listed(rollout, tally, deciding)
        if self.wanted.is_telling:
            return Listed(rollout, None, deciding)
        return Listed(rollout, None, own_labels)


def browse(
    db: Database,
    wanted: Filter,
    annotator: str,
    judge: str | None,
    show_judge: bool,
    hidden: Collection[str],
    snapshot: Callable[[], Snapshot] | None = None,
) -> Iterator[list[Listed]]:
    """Yield pages of rows. A page, which may be empty, is first recorded as seen.

    `hidden` are the cases that this person is about to read. No filter gives those away, nor
    their duplicates.
    """
    chosen = judges.named(db, judge)
    among = _candidates(db, wanted, chosen, snapshot or partial(Snapshot, db))
    coming = [rollouts.number_of(db, rollout_id) for rollout_id in hidden]
    coming_cots = set() if show_judge else set(rollouts.digests(db, coming).values())
    if wanted.is_telling:  # a person can tell which of their own cases a list leaves out
        own_cots = rollouts.digests(db, blindness.own_cases(db, annotator))
        told = [number for number, cot in own_cots.items() if cot not in coming_cots]
        blindness.record_view(db, told, annotator)

    listing = _Listing(wanted, annotator, chosen.name if chosen else "", show_judge, coming_cots)
    for page in search.pages(db, among, wanted.run, wanted.problem, wanted.text, wanted.answer):
        rows = listing.rows(db, page)
        if not rows:
            yield []  # so that the caller can give up a long search
        for start in range(0, len(rows), SHOWN_TOGETHER):
            shown = rows[start : start + SHOWN_TOGETHER]
            seen = [row.rollout.number for row in shown if row.tells(annotator)]
            if seen and not db.read_only:
                labels.record_vote_view(db, seen, annotator)
            yield shown
