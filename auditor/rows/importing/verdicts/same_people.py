"""Knowing a person's work again when it comes under an alias, or under their name after an alias.

An anonymized export keeps each entry's time, and its uid too unless that could give a name away.
Whoever wrote an entry that the audit already has is the person under whose name it is stored.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, product

from auditor.text.aliases import IN_AN_EXPORT
from cot_audit_store import corrections, labels, rollouts
from cot_audit_store.corrections import Correction
from cot_audit_store.database import Database
from cot_audit_store.labels import RANDOM_UID, masked_uid
from cot_audit_store.records import Label

Entries = list[tuple[int, Label]]
Pair = tuple[str, str]  # an arriving name and a stored one
Sighting = tuple[int, str, str]  # a rollout, a person and a time
_ALIAS = re.compile(IN_AN_EXPORT.format(r"\d+"))


def is_alias(name: str) -> bool:
    return bool(_ALIAS.fullmatch(name))


def _has_same_uid(label: Label, stored: Label, secret: str) -> bool:
    return label.uid in (stored.uid, masked_uid(secret, stored.uid))


def _facts(label: Label) -> tuple[object, ...]:
    """Returns what anonymizing leaves as it is."""
    said = (label.verdict, label.error_step, bool(label.note), label.undo, label.adjudicated)
    return (*said, label.at, label.seconds, label.queue, label.probability)


def _may_be_masked_copy(label: Label, stored: Label) -> bool:
    """Only the audit that masked a uid can work it out, so elsewhere the rest must tell."""
    named = [entry for entry in (label, stored) if not is_alias(entry.annotator)]
    if len(named) == 2 or any(RANDOM_UID.fullmatch(entry.uid) for entry in named):
        return False
    return _facts(label) == _facts(stored)


def _in_order(name: str) -> tuple[int, str]:
    """Sorts names as their aliases were given out, and aliases by their numbers."""
    return (len(name) if is_alias(name) else 0, name)


class _Evidence:
    """What suggests that an arriving name and a stored name are one person's."""

    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._proofs: Counter[Pair] = Counter()  # entries with the same uid
        self._likenesses: Counter[Pair] = Counter()  # entries that may be masked copies
        self._at_odds: set[Pair] = set()  # both read a CoT, and they share no entry on it

    def see(self, arriving: list[Label], stored: list[Label]) -> None:
        """Compares the entries that arrive for one CoT with those that are stored for it."""
        pairs = set()
        sharing = set()
        for label, old in product(arriving, stored):
            pair = (label.annotator, old.annotator)
            pairs.add(pair)
            if _has_same_uid(label, old, self._secret):
                self._proofs[pair] += 1
                sharing.add(pair)
            if _may_be_masked_copy(label, old):
                self._likenesses[pair] += 1
                sharing.add(pair)
        self._at_odds |= pairs - sharing

    def likely_pairs(self) -> list[Pair]:
        """Lists the pairs that may be one person, those with the most evidence first."""
        alike = self._likenesses.keys() - self._at_odds
        return sorted(self._proofs.keys() | alike, key=self._rank)

    def _rank(self, pair: Pair) -> tuple[object, ...]:
        return (-self._proofs[pair], -self._likenesses[pair], *map(_in_order, pair))


def names_here(cots: Iterable[tuple[list[Label], list[Label]]], secret: str) -> dict[str, str]:
    """Returns the stored name of each person who has one.

    Each item holds the entries that arrive for one CoT, and those that are stored for it.
    """
    evidence = _Evidence(secret)
    for arriving, stored in cots:
        evidence.see(arriving, stored)
    names: dict[str, str] = {}
    for name, stored_name in evidence.likely_pairs():
        is_free = name not in names and stored_name not in names.values()
        may_be_one = name == stored_name or is_alias(name) or is_alias(stored_name)
        if is_free and may_be_one:
            names[name] = stored_name
    return names


def _with_free_aliases(names: dict[str, str], arriving: set[str], here: set[str]) -> dict[str, str]:
    """Two exports may number people differently, so a newcomer's alias may be another's here."""
    aliases = (IN_AN_EXPORT.format(number) for number in count(1))
    free = (alias for alias in aliases if alias not in arriving | here)
    clashing = sorted(arriving.intersection(names.values()) - names.keys())
    return names | {name: next(free) for name in clashing if is_alias(name)}


def as_known_here(
    db: Database, entries: Entries, import_id: int = 0
) -> tuple[Entries, dict[str, str]]:
    """Returns the entries under this audit's names and uids, and the names that were changed.

    The entries of the unfinished import `import_id` count as stored.
    """
    arriving_names = {label.annotator for _, label in entries}
    stored_names = set(labels.annotators(db, import_id))
    if not (entries and any(map(is_alias, arriving_names | stored_names))):
        return entries, {}
    secret = db.setting("secret")
    cot_of = rollouts.digests(db, list({number for number, _ in entries}))
    stored = labels.entries_on_cots(db, set(cot_of.values()), import_id)
    arriving = defaultdict(list)
    for number, label in entries:
        arriving[cot_of[number]].append(label)
    names = names_here(((log, stored[cot]) for cot, log in arriving.items()), secret)
    names = _with_free_aliases(names, arriving_names, stored_names)

    def known(label: Label, log: list[Label]) -> Label:
        name = names.get(label.annotator, label.annotator)
        for old in log:
            is_theirs = label.annotator in names and old.annotator == name
            if _has_same_uid(label, old, secret) or (is_theirs and _may_be_masked_copy(label, old)):
                return old
        return replace(label, annotator=name)

    changed = {name: here for name, here in names.items() if name != here}
    return [(number, known(label, stored[cot_of[number]])) for number, label in entries], changed


def _is_known(name: str, others: set[str]) -> bool:
    """Says whether this is another name for one of `others`, who acted at the same microsecond."""
    return any(other != name and (is_alias(name) or is_alias(other)) for other in others)


def add_sightings(db: Database, sightings: Sequence[Sighting], names: Mapping[str, str]) -> None:
    """Records who saw which votes, except where the audit has that under another name."""
    if not sightings:
        return
    stored = labels.all_vote_views(db)
    cot_of = rollouts.digests(db, list({number for number, _, _ in [*stored, *sightings]}))
    viewers = defaultdict(set)
    for number, name, at in stored:
        viewers[cot_of.get(number), at].add(name)
    new = [
        (number, names.get(name, name), at)
        for number, name, at in sightings
        if not _is_known(names.get(name, name), viewers[cot_of[number], at])
    ]
    labels.add_vote_views(db, new)


def log_reports(db: Database, reports: Sequence[Correction]) -> None:
    """Logs reports on answers, except those that the audit has under another name."""
    if not reports:
        return
    reporters = defaultdict(set)
    for report in corrections.listed(db):
        reporters[report.rollout, report.at].add(report.annotator)
    new = []
    for report in reports:
        others = reporters[report.rollout, report.at]
        if not _is_known(report.annotator, others):
            others.add(report.annotator)
            new.append(report)
    corrections.log(db, new)
