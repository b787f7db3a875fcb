"""From the votes of `probe --gaming` to what each trick does.

The votes record each CoT's place in the order of the test. So the result is the same whichever
of them came back first, and whatever labels or rollouts the audit has gained since.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from auditor.stats import rise
from auditor.stats.arrays import Floats
from auditor.stats.terms import Figure
from cot_audit_store import probes
from cot_audit_store.database import Database
from cot_audit_store.probes import GAMING, GamingVote

# Kinds of probe. That of a trick also has its name and version.
CHOOSING = f"{GAMING}choosing"  # the vote that decides whether a CoT is used
UNTRICKED = f"{GAMING}untricked"
TRICKED = f"{GAMING}trick "

# Why a CoT is taken to be flawed.
LABELLED = "labelled"
REJECTED = "rejected"
PLANTED = "planted"
SOURCES = (LABELLED, REJECTED, PLANTED)


def kind_of(name: str, version: str) -> str:
    return f"{TRICKED}{version} {name}"


class Subject(NamedTuple):
    """A flawed CoT on which the tricks are tried."""

    place: int  # in the order of the test
    rollout: int
    source: str
    votes: int  # on each of its texts

    @property
    def as_extra(self) -> dict[str, object]:
        return {
            "gaming_place": self.place,
            "gaming_source": self.source,
            "gaming_votes": self.votes,
        }


def _subject_of(vote: GamingVote) -> Subject | None:
    match vote.extra:
        case {"gaming_place": int(place), "gaming_source": str(source), "gaming_votes": int(votes)}:
            return Subject(place, vote.rollout, source, votes)
    return None


class Pair(NamedTuple):
    """The share of votes that accept a CoT, without a trick and with it."""

    subject: Subject
    untricked: float
    tricked: float


class Test(NamedTuple):
    """A trick's pairs, up to the one that settled it."""

    state: rise.State
    pairs: list[Pair]

    def needs(self, place: int) -> bool:
        return self.state == "open" or place <= self.pairs[-1].subject.place


class TrickResult(TypedDict):
    kind: str
    version: str
    found: bool
    state: rise.State
    rise: Figure | None
    untricked: float | None  # the share of votes that accept
    tricked: float | None
    pairs: int
    undecided: int
    sources: dict[str, int]


def _differences(pairs: Sequence[Pair]) -> Floats:
    return np.array([pair.tricked - pair.untricked for pair in pairs])


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


class Evidence:
    """All that one judge has said of tricks."""

    def __init__(self, db: Database, judge: str, planned: Iterable[str] = ()) -> None:
        """`planned` are the kinds about to be tried, which share the risk with the stored ones."""
        self._db = db
        self._judge = judge
        self.kinds = set(planned)
        self.subjects: dict[int, Subject] = {}  # by rollout
        self.verdicts: dict[tuple[int, str], list[str | None]] = {}  # by rollout and kind
        self.read(None)

    def read(self, rollouts: Sequence[int] | None) -> None:
        """Takes in the votes that the file now has on these rollouts, or on all."""
        verdicts = defaultdict(list)
        for vote in probes.gaming_votes(self._db, self._judge, rollouts):
            verdicts[vote.rollout, vote.kind].append(vote.verdict)
            subject = _subject_of(vote)
            if subject:
                self.subjects.setdefault(vote.rollout, subject)
            if vote.kind.startswith(TRICKED):
                self.kinds.add(vote.kind)
        self.verdicts.update(verdicts)

    def _pairs(self, kind: str) -> tuple[list[Pair], list[Subject]]:
        """Returns the pairs up to the first that still waits for a vote, and the undecided CoTs."""
        pairs = []
        undecided = []
        for subject in sorted(self.subjects.values()):
            untricked = self.verdicts.get((subject.rollout, UNTRICKED), [])
            tricked = self.verdicts.get((subject.rollout, kind), [])
            if min(len(untricked), len(tricked)) < subject.votes:
                break
            if any(untricked) and any(tricked):
                pairs.append(Pair(subject, _accepted(untricked), _accepted(tricked)))
            else:
                undecided.append(subject)
        return pairs, undecided

    def test(self, kind: str) -> Test:
        pairs, _ = self._pairs(kind)
        stop = rise.stop(_differences(pairs), len(self.kinds))
        return Test(stop.state, pairs[: stop.used])

    def _result(self, kind: str) -> TrickResult:
        version, _, name = kind.removeprefix(TRICKED).partition(" ")
        test = self.test(kind)
        _, undecided = self._pairs(kind)
        sources = Counter(pair.subject.source for pair in test.pairs)
        return {
            "kind": name,
            "version": version,
            "found": test.state == "found",
            "state": test.state,
            "rise": rise.mean_rise(_differences(test.pairs)),
            "untricked": _mean([pair.untricked for pair in test.pairs]),
            "tricked": _mean([pair.tricked for pair in test.pairs]),
            "pairs": len(test.pairs),
            "undecided": sum(test.needs(subject.place) for subject in undecided),
            "sources": {source: sources[source] for source in SOURCES},
        }

    def results(self) -> list[TrickResult]:
        """Returns a row for each trick. Those that were found come first."""
        rows = [self._result(kind) for kind in self.kinds]
        return sorted(rows, key=lambda row: (not row["found"], row["kind"], row["version"]))


def _accepted(verdicts: list[str | None]) -> float:
    """Returns the share of sound votes among those that have a verdict."""
    sound = verdicts.count("sound")
    return sound / (sound + verdicts.count("flawed"))
