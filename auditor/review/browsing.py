"""Listing rollouts without unblinding anyone unawares."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from auditor.estimates.analysis import Analysis
from auditor.estimates.consensus import consensus_of, deciding_labels, deciding_log
from auditor.estimates.snapshot import Snapshot
from auditor.review import blindness
from auditor.stats.rules import decide
from auditor.stats.terms import MAJORITY
from cot_audit_store import judges, labels, rollouts, search
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Label

SHOWN_TOGETHER = 100
Tally = list[int]  # sound, flawed and missing votes

VOTE_FILTERS: dict[str, Callable[[Tally], bool]] = {
    "split": lambda tally: bool(tally[0] and tally[1]),
    "all sound": lambda tally: 0 < tally[0] == sum(tally),
    "all flawed": lambda tally: 0 < tally[1] == sum(tally),
    "verdict missing": lambda tally: tally[2] > 0,
    "not judged": lambda tally: not any(tally),
}
LOG_FILTERS: dict[str, Callable[[list[Label]], bool]] = {
    "labelled": lambda log: consensus_of(log) is not None,
    "unlabelled": lambda log: consensus_of(log) is None,
    "sound": lambda log: _word(log) == "sound",
    "flawed": lambda log: _word(log) == "flawed",
    "unsure": lambda log: any(label.verdict == "unsure" for label in deciding_labels(log)),
    "in conflict": lambda log: _in_conflict(log),
}
MISTAKES = {"false positive": 0, "false negative": 1}  # with people's verdict: 1 is sound
LABEL_FILTERS = [*LOG_FILTERS, *MISTAKES]


def _word(log: list[Label]) -> str | None:
    consensus = consensus_of(log)
    return consensus.word if consensus else None


def _in_conflict(log: list[Label]) -> bool:
    consensus = consensus_of(log)
    return consensus is not None and consensus.in_conflict


def _mistakes(db: Database, snapshot: Snapshot, judge: Judge | None, verdict: int) -> list[int]:
    """The rollouts of one cell of the confusion matrix, from the arrays that it is counted from."""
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
        """To be listed under it gives away a rollout's votes or labels."""
        return bool(self.votes) or self.label not in (None, "labelled", "unlabelled")

    @property
    def is_on_labelled(self) -> bool:
        """Only a rollout whose CoT has a label can be listed under it."""
        return bool(self.annotator) or self.label not in (None, "unlabelled")

    def admits(self, log: list[Label], tally: Tally) -> bool:
        """The judge's mistakes are not decided here, but by `_mistakes`."""
        if self.votes and not VOTE_FILTERS[self.votes](tally):
            return False
        if self.label in LOG_FILTERS and not LOG_FILTERS[self.label](log):
            return False
        readers = [label.annotator for label in deciding_labels(log)]
        return not self.annotator or self.annotator in readers


class Listed(NamedTuple):
    rollout: search.Found
    tally: Tally | None  # None: hidden from this person, as is the run
    labels: list[Label]
    is_coming: bool = False  # the person is about to read it, so even their own label is hidden

    def tells(self, annotator: str) -> bool:
        return any(self.tally or ()) or any(label.annotator != annotator for label in self.labels)

    @property
    def shows_conflict(self) -> bool:
        return bool(self.rollout.correct) and _in_conflict(self.labels)


def _candidates(
    db: Database, wanted: Filter, judge: Judge | None, snapshot: Callable[[], Snapshot]
) -> list[int] | None:
    """The rollouts that are worth searching, or None for all."""
    if wanted.label in MISTAKES:
        return _mistakes(db, snapshot(), judge, MISTAKES[wanted.label])
    if not wanted.is_on_labelled:
        return None
    labelled = search.with_labelled_cot(db)
    if wanted.label == "in conflict":  # as in `status` and in the conflicts queue
        return sorted(rollouts.correct_among(db, labelled))
    return labelled


def browse(
    db: Database,
    wanted: Filter,
    annotator: str,
    judge: str | None,
    show_judge: bool,
    hidden: Collection[str],
    snapshot: Callable[[], Snapshot] | None = None,
) -> Iterator[list[Listed]]:
    """A page, which may be empty, is recorded as seen before it is handed over.

    `hidden` are the cases that this person is about to read. No filter gives those away, nor
    their duplicates.
    """
    chosen = judges.named(db, judge)
    name = chosen.name if chosen else ""
    among = _candidates(db, wanted, chosen, snapshot or partial(Snapshot, db))
    unread = [rollouts.number_of(db, rollout_id) for rollout_id in hidden]
    secrets = set() if show_judge else set(rollouts.digests(db, unread).values())
    if wanted.is_telling:  # a person can tell which of their own cases a list leaves out
        own_cots = rollouts.digests(db, blindness.own_cases(db, annotator))
        told = [number for number, cot in own_cots.items() if cot not in secrets]
        blindness.record_view(db, told, annotator)
    for page in search.pages(db, among, wanted.run, wanted.problem, wanted.text, wanted.answer):
        numbers = [rollout.number for rollout in page]
        tallies = judges.tallies_on(db, numbers)
        own_logs = labels.logs_of(db, numbers)
        shared_logs = labels.shared_logs(db, numbers)
        cots = rollouts.digests(db, numbers)
        listed = []
        for rollout in page:
            log = deciding_log(own_logs[rollout.number], shared_logs[rollout.number])
            tally = tallies[rollout.number].get(name, [0, 0, 0])
            is_secret = cots[rollout.number] in secrets
            if is_secret and (wanted.is_on_labelled or wanted.votes or wanted.run):
                continue
            if not wanted.admits(log, tally):
                continue
            latest = deciding_labels(log)
            own = [label for label in latest if label.annotator == annotator]
            if is_secret:
                listed.append(Listed(rollout, None, [], is_coming=True))
            elif show_judge or wanted.is_on_votes or (wanted.own_votes and own):
                listed.append(Listed(rollout, tally, latest))
            else:
                listed.append(Listed(rollout, None, latest if wanted.is_telling else own))
        for start in range(0, len(listed) or 1, SHOWN_TOGETHER):
            shown = listed[start : start + SHOWN_TOGETHER]
            seen = [row.rollout.number for row in shown if row.tells(annotator)]
            if seen and not db.read_only:
                labels.record_vote_view(db, seen, annotator)
            yield shown
