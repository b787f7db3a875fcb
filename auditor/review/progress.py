"""How far the labels have come, as one person is shown it.

An interval widens when a label contradicts the judge. If it moved after every verdict, it would
give the votes away. So it stays as it is for a batch of labels, even across a restart.
"""

from typing import NamedTuple

from auditor.review.assigning import Order
from cot_audit_store import cache, claims, labels
from cot_audit_store.database import Database

BATCH = 10  # labels, by anyone


class Outlook(NamedTuple):
    """The interval that labels are to narrow, and how many it still wants."""

    claim: str = ""  # the open claim that wants most labels; none if the curves are meant
    width: float | None = None  # None while the labels give no estimate
    labels_needed: int | None = None  # to settle the claim, or else to halve the width
    claims: int = 0
    settled: int = 0


class Progress:
    """The outlook that the person was last shown, which the file's cache keeps for them."""

    def __init__(self, db: Database, order: Order) -> None:
        self._db = db
        self._order = order
        self.outlook: Outlook | None = None
        self._labels = 0  # that the file had then
        self._first_widths: dict[str, float] = {}  # by claim
        self._stamp: object = None  # of what the outlook is about

    @property
    def first_width(self) -> float | None:
        """The width of the same interval when the person first saw it."""
        return self._first_widths.get(self.outlook.claim) if self.outlook else None

    @property
    def _name(self) -> str:
        return f"progress of {self._order.annotator}"

    def load(self) -> None:
        """Take up the last outlook. One for another judge or other claims is dropped."""
        aims = [str(claim) for claim in claims.listed(self._db)]
        stamp = [self._order.judge, self._order.trust_labels, aims]
        if stamp == self._stamp:
            return
        kept = cache.get(self._db, self._name, stamp)
        self._stamp = stamp
        if kept:
            self.outlook = Outlook(*kept["outlook"])
            self._labels = kept["labels"]
            self._first_widths = kept["first_widths"]
        else:
            self.outlook = None
            self._labels = 0
            self._first_widths = {}

    def is_due(self) -> bool:
        self.load()
        return abs(self._count_labels() - self._labels) >= BATCH

    def _count_labels(self) -> int:
        return sum(count for _, _, count in labels.standing_counts(self._db))

    def skip_batch(self) -> None:
        """Try no more until there is another batch."""
        self._labels = self._count_labels()

    def take(self, outlook: Outlook, label_count: int) -> None:
        """Make this the outlook that is shown. The file had `label_count` labels for it."""
        if outlook.width is not None:
            self._first_widths.setdefault(outlook.claim, outlook.width)
        self.outlook = outlook
        self._labels = label_count
        kept = {"outlook": outlook, "labels": label_count, "first_widths": self._first_widths}
        cache.put(self._db, self._name, self._stamp, kept)
