"""Taking back the labels in a pack, a sheet or a copy of the audit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from auditor.estimates.consensus import standing_labels
from auditor.review.packs import SHEET_SUFFIXES
from auditor.review.recording import chosen_as
from auditor.text.steps import step_spans
from auditor.text.wording import plural
from cot_audit_store import assignments, corrections, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import REPEAT, Label, timestamp

if TYPE_CHECKING:
    from auditor.review.sheets import Row

Say = Callable[[str], object]
Effect = Literal["nothing", "lacks", "adds", "replaces", "disagrees"]


def _find_packed(db: Database, ids: Collection[str]) -> dict[str, int]:
    """Returns the rollouts' numbers. A packed id ends in a fingerprint of the id and the CoT."""
    fingerprints = {name: name.rpartition("-")[2] for name in ids}
    wanted = set(fingerprints.values())
    numbers: dict[str, int] = {}
    for number, name, digest in rollouts.identities(db, range(1, db.last_id("rollouts") + 1)):
        fingerprint = short_id(name, digest)
        if fingerprint in wanted:
            numbers[fingerprint] = number
        if len(numbers) == len(wanted):
            break
    return {name: numbers[mark] for name, mark in fingerprints.items() if mark in numbers}


def is_blind(label: Label, first_seen: str | None) -> bool:
    """`first_seen` is when its author first saw the votes in this audit, which no pack knows."""
    if label.saw_votes:
        return False
    return first_seen is None or label.at <= first_seen


def effect_of_row(
    given: Label | None, merged: Label | None, standing: Label | None, *, may_replace: bool
) -> Effect:
    """Says what one row of a sheet does. A sheet has no dates, so only the user knows its age.

    `given` is the row's label, and `merged` the last one taken from any copy of the row.
    `standing` is the same person's label as it stands now, wherever they gave it.
    """
    from auditor.rows.importing.verdicts.listed import content_of  # loads all the readers

    if given is None:
        return "lacks" if merged else "nothing"
    if any(old and content_of(old) == content_of(given) for old in (merged, standing)):
        return "nothing"
    if standing is None:
        return "adds"
    return "replaces" if may_replace else "disagrees"


def _at_home(
    db: Database, rollout: int, log: list[Label], packed_for: str | None, queue: str
) -> Iterator[Label]:
    """Adds what only this file knows: who saw the votes, and why the case was chosen."""
    uids = {label.uid for label in log}
    merged = (one for one in labels.logs_of(db, [rollout])[rollout] if one.uid in uids)
    # Since an earlier merge, the person may have been given the case again for another reason.
    origin = next(merged, None) or assignments.find(db, rollout, packed_for or "")
    for label in log:
        seen = labels.vote_view(db, rollout, label.annotator)
        at_home = replace(label, saw_votes=not is_blind(label, seen))
        if packed_for:
            chosen_by = origin.queue if origin and origin.reason == "overlap" else queue
            at_home = replace(chosen_as(at_home, origin), queue=chosen_by, adjudicated=False)
            if at_home.reason == REPEAT and origin and origin.annotator != label.annotator:
                at_home = replace(at_home, reason="second reading")
        yield at_home


class _Returned:
    """What another file has to give, under this audit's rollout numbers."""

    def __init__(self, db: Database, other: Database) -> None:
        self.db, self.rubrics = db, labels.rubrics(other)
        self.packed_for, queue = other.setting("packed_for"), other.setting("packed_queue")
        logs, reports = labels.all_logs(other), corrections.listed(other)
        seen = labels.all_vote_views(other)
        worked_on = {*logs, *(report.rollout for report in reports)}
        cases = range(1, other.last_id("rollouts") + 1 if self.packed_for else 0)
        home = self._home(other, {*worked_on, *cases, *(n for n, _, _ in seen)}, worked_on)
        self.cases = [home[number] for number in cases if number in home]
        self.queue = queue
        self.labels = [(home[number], label) for number, log in logs.items() for label in log]
        self.reports = [report._replace(rollout=home[report.rollout]) for report in reports]
        self.seen = [(home[number], who, at) for number, who, at in seen if number in home]

    def _home(self, other: Database, numbers: set[int], needed: set[int]) -> dict[int, int]:
        theirs = list(rollouts.identities(other, sorted(numbers)))
        if self.packed_for:
            found = _find_packed(self.db, [name for _, name, _ in theirs])
        else:
            same = rollouts.existing(self.db, [name for _, name, _ in theirs])
            ours = rollouts.by_ids(self.db, list(same))
            found = {
                name: ours[name].number
                for _, name, digest in theirs
                if name in ours and ours[name].digest == digest
            }
        for number, name, _ in theirs:
            if name not in found and (number in needed or not found):
                raise AuditError(
                    f"{other.path} is not from this audit: there is no rollout {name!r} here."
                    " If its run was removed, import that again first."
                )
        return {number: found[name] for number, name, _ in theirs if name in found}

    def store(self) -> int:
        from auditor.rows.importing.verdicts import same_people  # loads all the readers

        for version, text in self.rubrics.items():
            labels.save_rubric(self.db, version, text)
        known, names = same_people.as_known_here(self.db, self.labels)
        logs = defaultdict(list)
        for number, label in known:
            logs[number].append(label)
        entries = [
            (number, label)
            for number, log in logs.items()
            for label in _at_home(self.db, number, log, self.packed_for, self.queue)
        ]
        same_people.log_reports(self.db, self.reports)  # for someone to act on; no answer changes
        same_people.add_sightings(self.db, self.seen, names)
        if self.packed_for:
            assignments.take_back(self.db, self.cases, self.packed_for)
        return labels.append(self.db, entries)


def _described(label: Label) -> str:
    details = [label.error_step and f"step {label.error_step}", label.error_kind, label.note]
    said = ", ".join(str(detail) for detail in details if detail)
    return f"{label.verdict} ({said})" if said else str(label.verdict)


class _ReturnedSheet:
    """The labels in a sheet, under this audit's rollout numbers."""

    def __init__(self, db: Database, path: Path, say: Say, is_newest: bool) -> None:
        from auditor.review.sheets import read_sheet

        self.db, self._path, self._say, self._is_newest = db, path, say, is_newest
        rows = read_sheet(path)
        home = _find_packed(db, {row.case.id for row in rows})
        lost = [row.case.id for row in rows if row.label and row.case.id not in home]
        if lost or not home:
            raise AuditError(
                f"{path} is not from this audit: there is no rollout for {min(lost, default='it')}"
                " here. If its run was removed, import that again first."
            )
        self._rows = [(home[row.case.id], row) for row in rows if row.case.id in home]
        for number, row in self._rows:
            if row.label and (step := row.label.error_step):
                (one,) = rollouts.by_numbers(db, [number])
                if step > (steps := len(step_spans(one.response, one.steps, one.task))):
                    raise AuditError(
                        f"{path}, {row.place}: the first wrong step is {step}, but the solution"
                        f" has {plural(steps, 'step')}."
                    )

    def store(self) -> int:
        logs = labels.shared_logs(self.db, [number for number, _ in self._rows])
        # If an anonymized export brought some of these labels, their reader has an alias here.
        names = {
            row.annotator: entry.annotator
            for number, row in self._rows
            for entry in logs[number]
            if entry.uid.startswith(row.uid_start)
        }
        effects = Counter(
            self._store(number, row, logs[number], names.get(row.annotator, row.annotator))
            for number, row in self._rows
        )
        if effects["lacks"]:
            self._say(
                f"{self._path} has no verdict on {plural(effects['lacks'], 'case')} that another"
                " copy had. Those labels stay."
            )
        if effects["disagrees"]:
            self._say(
                f"To take the labels in {self._path} instead, merge it with --replace."
                " If another person filled it in, add a column 'Annotator' with their name."
            )
        return effects["adds"] + effects["replaces"]

    def _store(self, number: int, row: "Row", log: list[Label], annotator: str) -> Effect:
        case = row.case
        assignments.take_back(self.db, [number], case.packed_for)
        earlier = [entry for entry in log if entry.uid.startswith(row.uid_start)]
        merged = earlier[-1] if earlier else None
        if row.label is None:
            return effect_of_row(None, merged, None, may_replace=self._is_newest)
        if merged and merged.uid == row.uid(len(earlier) - 1):
            return "nothing"  # though anonymizing may have changed its note
        label = replace(row.label, uid=row.uid(len(earlier)), annotator=annotator, at=timestamp())
        *_, label = _at_home(self.db, number, [*earlier, label], case.packed_for, case.queue)
        by_reading = {(old.annotator, old.reading): old for old in standing_labels(log)}
        standing = by_reading.get((label.annotator, label.reading))
        effect = effect_of_row(label, merged, standing, may_replace=self._is_newest)
        whose = f"{self._path}, {row.place}: {label.annotator}'s label"
        if standing and effect == "replaces":
            self._say(f"{whose} changes from {_described(standing)} to {_described(label)}.")
        if standing and effect == "disagrees":
            self._say(f"{whose} stays {_described(standing)}, and is not {_described(label)}.")
        if effect in ("adds", "replaces") and not labels.append(self.db, [(number, label)]):
            return "nothing"
        return effect


def _read(db: Database, path: Path, say: Say, is_newest: bool) -> _Returned | _ReturnedSheet:
    if not path.is_file() or not path.stat().st_size:
        raise AuditError(f"{path} is not a pack: it is missing or empty.")
    if path.suffix.lower() in SHEET_SUFFIXES:
        with path.open("rb") as file:
            if file.read(6) != b"SQLite":  # a pack could have any name before there were sheets
                return _ReturnedSheet(db, path, say, is_newest)
    with closing(Database(path, create=False, read_only=True)) as other:
        return _Returned(db, other)


def merge(db: Database, paths: list[Path], say: Say, *, are_newest: bool) -> int:
    """Returns the number of log entries that were new.

    A pack's unread cases go back to the queues; labels given to them later still merge.
    """
    if db.setting("packed_for"):
        raise AuditError(
            f"{db.path} is itself a pack. ", Option("path"), " names the audit that it came from."
        )
    returned = [_read(db, path, say, are_newest) for path in paths]
    with db.write():
        return sum(one.store() for one in returned)
