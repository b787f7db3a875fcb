"""Listing rollouts without unblinding anyone unawares."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.estimates.consensus import consensus_of, deciding_labels
from auditor.stats.rules import decide
from auditor.stats.terms import MAJORITY
from cot_audit_store import judges, labels, rollouts, search
from cot_audit_store.database import Database
from cot_audit_store.records import Label

SHOWN_TOGETHER = 100
Tally = list[int]  # sound, flawed and missing votes


def _majority(tally: Tally) -> int:
    return int(decide(MAJORITY, np.array(tally)))


VOTE_FILTERS: dict[str, Callable[[Tally], bool]] = {
    "split": lambda tally: bool(tally[0] and tally[1]),
    "all sound": lambda tally: 0 < tally[0] == sum(tally),
    "all flawed": lambda tally: 0 < tally[1] == sum(tally),
    "verdict missing": lambda tally: tally[2] > 0,
    "not judged": lambda tally: not any(tally),
}
LABEL_FILTERS: dict[str, Callable[[list[Label], Tally], bool]] = {
    "labelled": lambda log, _: consensus_of(log) is not None,
    "unlabelled": lambda log, _: consensus_of(log) is None,
    "sound": lambda log, _: _word(log) == "sound",
    "flawed": lambda log, _: _word(log) == "flawed",
    "unsure": lambda log, _: any(label.verdict == "unsure" for label in deciding_labels(log)),
    "in conflict": lambda log, _: bool((found := consensus_of(log)) and found.in_conflict),
    "false positive": lambda log, tally: _word(log) == "flawed" and _majority(tally) == 1,
    "false negative": lambda log, tally: _word(log) == "sound" and _majority(tally) == 0,
}


def _word(log: list[Label]) -> str | None:
    return found.word if (found := consensus_of(log)) else None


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
        return bool(self.votes) or self.label in ("false positive", "false negative")

    @property
    def is_telling(self) -> bool:
        """To be listed under it gives away a rollout's votes or labels."""
        return bool(self.votes) or self.label not in (None, "labelled", "unlabelled")

    def admits(self, log: list[Label], tally: Tally) -> bool:
        return (
            (not self.votes or VOTE_FILTERS[self.votes](tally))
            and (not self.label or LABEL_FILTERS[self.label](log, tally))
            and (
                not self.annotator
                or any(one.annotator == self.annotator for one in deciding_labels(log))
            )
        )


class Listed(NamedTuple):
    rollout: search.Found
    tally: Tally | None  # None: hidden from this person, as is the run
    labels: list[Label]
    is_coming: bool = False  # the person is about to read it, so even their own label is hidden

    def tells(self, annotator: str) -> bool:
        return any(self.tally or ()) or any(label.annotator != annotator for label in self.labels)


def browse(
    db: Database,
    wanted: Filter,
    annotator: str,
    judge: str | None,
    show_judge: bool,
    hidden: Collection[str],
) -> Iterator[list[Listed]]:
    """A page, which may be empty, is recorded as seen before it is handed over.

    `hidden` are the cases that this person is about to read. No filter gives those away, nor
    their duplicates.
    """
    name = chosen.name if (chosen := judges.named(db, judge)) else ""
    on_labels = wanted.annotator or wanted.label not in (None, "unlabelled")
    among = sorted(labels.all_logs(db)) if on_labels else None
    unread = {rollouts.number_of(db, rollout_id) for rollout_id in hidden}
    secrets = set() if show_judge else set(rollouts.digests(db, list(unread)).values())
    for page in search.pages(db, among, wanted.run, wanted.problem, wanted.text, wanted.answer):
        numbers = [found.number for found in page]
        tallies, logs, listed = judges.tallies_on(db, numbers), labels.shared_logs(db, numbers), []
        cots = rollouts.digests(db, numbers)
        for found in page:
            log, tally = logs[found.number], tallies[found.number].get(name, [0, 0, 0])
            secret = cots[found.number] in secrets
            if (secret and (on_labels or wanted.votes or wanted.run)) or not wanted.admits(
                log, tally
            ):
                continue
            latest = deciding_labels(log)
            own = [label for label in latest if label.annotator == annotator]
            if secret:
                listed.append(Listed(found, None, [], is_coming=True))
            elif show_judge or wanted.is_on_votes or (wanted.own_votes and own):
                listed.append(Listed(found, tally, latest))
            else:
                listed.append(Listed(found, None, latest if wanted.is_telling else own))
        for start in range(0, len(listed) or 1, SHOWN_TOGETHER):
            shown = listed[start : start + SHOWN_TOGETHER]
            seen = [one.rollout.number for one in shown if one.tells(annotator)]
            if seen and not db.read_only:
                labels.record_vote_view(db, seen, annotator)
            yield shown
