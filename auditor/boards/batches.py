"""The labels that an annotator's dashboard counts.

If a figure moved with one label, its author could tell from the move how the judge had voted.
"""

from collections.abc import Iterable

from cot_audit_store import labels
from cot_audit_store.database import Database
from cot_audit_store.labels import Entry

BATCH = 10  # CoTs


def _in_whole_batches(entries: Iterable[Entry]) -> list[Entry]:
    """A batch ends once it decides enough new CoTs. Edits and unsure labels do not fill it."""
    counted: list[Entry] = []
    waiting: list[Entry] = []
    in_earlier_batches: set[int] = set()
    decided: set[int] = set()
    for entry in entries:
        waiting.append(entry)
        if entry.verdict in ("sound", "flawed") and entry.cot not in in_earlier_batches:
            decided.add(entry.cot)
        else:
            decided.discard(entry.cot)
        if len(decided) == BATCH:
            counted += waiting
            in_earlier_batches |= decided
            waiting = []
            decided = set()
    return counted


def counted_entries(db: Database, annotator: str) -> set[str]:
    """Their uids. Colleagues have batches of their own, or they could fill this person's."""
    entries = labels.entries_in_order(db)
    own = _in_whole_batches(entry for entry in entries if entry.annotator == annotator)
    others = _in_whole_batches(entry for entry in entries if entry.annotator != annotator)
    return {entry.uid for entry in own + others}
