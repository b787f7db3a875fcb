"""The votes and labels that rows bring, for new rollouts or stored ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from auditor.rows.format import header
from auditor.rows.format.fields import FieldError
from auditor.rows.importing.id_assigner import Entry
from auditor.rows.importing.matching import Match
from auditor.rows.importing.rows import Row
from auditor.rows.importing.sources import Source
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.verdicts.filled_sheets import SheetLabels, is_same_entry
from auditor.rows.importing.verdicts.listed import stamped
from auditor.rows.importing.verdicts.random_sample import RandomSample
from auditor.rows.importing.verdicts.same_people import (
    Sighting,
    add_sightings,
    as_known_here,
    log_reports,
)
from auditor.rows.importing.verdicts.scores import Thresholds
from auditor.text.steps import step_at, step_spans
from cot_audit_judge.tasks import DEFAULT_TASK
from cot_audit_store import corrections, judges, labels, probes
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.imports import Import
from cot_audit_store.records import Judge, Label, Rollout, Vote, timestamp


class VerdictWriter:
    def __init__(self, job: Import, notes: Notes) -> None:
        self._job, self._db, self._notes = job, job.db, notes
        self._thresholds = Thresholds(job, notes)
        self._sample: RandomSample | None = None
        self._latest: dict[tuple[int, str], Label] = {}  # not yet published, by rollout and person
        self._has_own_labels = self._has_unlabelled = self._is_filtered = False

    def start_source(self, source: Source) -> None:
        self._occurrences: Counter[str] = Counter()
        self._now = timestamp()
        self._dated: list[tuple[int, Label]] = []  # they wait until the source shows who is who
        self._sightings: list[Sighting] = []
        options = source.harness.options
        self._sheet = SheetLabels(options, self._notes)
        self._updates = options.update
        self._thresholds.given = options.threshold
        if options.random_sample:
            self._sample = self._sample or RandomSample(self._job, self._notes, options.confirm)

    def store(self, batch: Sequence[Match]) -> tuple[int, int]:
        """Returns how many votes and labels were new."""
        old = [
            rollout.number
            for entry, rollout, is_new in batch
            if not is_new and _brings_any(entry.row)
        ]
        known = judges.votes_on(self._db, old, unpublished=True)
        logs = labels.logs_of(self._db, old)
        in_sheet = [
            rollout.number
            for entry, rollout, is_new in batch
            if not is_new and entry.row.human_verdict
        ]
        shared = labels.shared_logs(self._db, in_sheet)
        votes, entries = list[tuple[int, Vote]](), list[tuple[int, Label]]()
        for entry, rollout, is_new in batch:
            row, number = entry.row, rollout.number
            if row.votes or row.cot_audit:
                votes += [(number, vote) for vote in self._votes(entry, rollout, known[number])]
            if row.labels:
                listed = self._listed_labels(entry, rollout, logs[number])
                entries += [(number, label) for label in listed]
            if row.has_verdict_cell or row.exported:
                deciding = _deciding(logs[number], shared[number])
                if typed := self._sheet.read(entry, rollout, logs[number], deciding):
                    entries.append((number, self._typed_label(typed, entry, rollout, logs[number])))
            self._sightings += [(number, *sighting) for sighting in row.sightings or ()]
            if row.damaged:
                self._notes.count(
                    "Rows that bring only their verdicts, because a spreadsheet has cut or changed"
                    f" their {row.damaged[0]!r}",
                    entry.place,
                )
            if row.partial_export:
                self._is_filtered = True
                if self._sample and row.human_verdict:
                    raise AuditError(
                        f"{entry.place}: this is a filtered export, so its rows are no random"
                        " sample. Import it without ",
                        Option("random_sample", True),
                        ". If you did draw them from all correct rollouts, delete the column"
                        " 'partial_export'.",
                    )
            self._has_unlabelled |= not is_new or bool(rollout.correct and not row.labels)
            if row.judge_verdict and not (row.votes or row.exported):
                self._notes.say(
                    "The column 'judge_verdict' is left out. To import it as votes, give"
                    " --field verdict=judge_verdict and --judge."
                )
        return self._job.add_votes(votes), self._append(entries)

    def end_source(self) -> int:
        """Stores the entries that came from an audit's log, and returns how many were new."""
        entries, names = as_known_here(self._db, self._dated, self._job.id)
        self._job.on_publish.append(partial(add_sightings, sightings=self._sightings, names=names))
        added = 0
        for start in range(0, len(entries), labels.PAGE):
            with self._db.write():
                added += self._append(entries[start : start + labels.PAGE])
        if added and names:
            renamed = ", ".join(f"{name!r} as {here!r}" for name, here in sorted(names.items()))
            self._notes.say(f"This audit already knows these people by other names: {renamed}.")
        return added

    def finish(self) -> None:
        self._thresholds.tell()
        if self._sample:
            self._sample.store()
        elif self._has_own_labels and self._has_unlabelled and not self._is_filtered:
            self._notes.say(
                "If these labels are a random sample of their curves, import them again with"
                " --random-sample. They then also say how the judge does on the other rollouts."
            )

    def _append(self, entries: list[tuple[int, Label]]) -> int:
        """Some entries may be in the log already. Returns how many were not."""
        if self._sample is None:
            return labels.append(self._db, entries, self._job.id)
        logs = labels.logs_of(self._db, [number for number, _ in entries])
        stored = {label.uid for log in logs.values() for label in log}
        return sum(self._sample.add(n, label) and label.uid not in stored for n, label in entries)

    def _votes(self, entry: Entry, rollout: Rollout, known: list[Vote]) -> Sequence[Vote]:
        row = entry.row
        if row.cot_audit:
            header.take_in(self._job, row.cot_audit, entry.place)
        for vote in row.votes:
            stored = self._job.judges.get(vote.judge)
            if stored is None or (vote.judge in row.simulated and not stored.simulated):
                name, _ = probes.parse(vote.judge) or (vote.judge, None)
                judge = self._job.judges.get(name, Judge(name))
                self._job.define_judge(replace(judge, simulated=vote.judge in row.simulated))
        try:
            return _new_votes(self._thresholds.decide(row.votes), rollout, known, row.exported)
        except FieldError as error:
            raise AuditError(f"{entry.place}: ", *error.parts, ".") from None

    def _listed_labels(self, entry: Entry, rollout: Rollout, log: list[Label]) -> list[Label]:
        given = entry.row.labels
        if entry.row.exported and entry.row.task is None and rollout.task != DEFAULT_TASK:
            given = [_recounted(label, rollout) for label in given]
        self._has_own_labels |= any(not label.uid for label in given)
        listed = stamped(given, rollout.id, self._now, self._occurrences)
        last_places = {label.annotator: place for place, label in enumerate(given)}
        entries = []
        for place, label in enumerate(listed):
            is_dated = bool(given[place].at)
            if is_dated and given[place].uid:
                self._dated.append((rollout.number, label))
                continue
            logged = _as_logged(label, log)
            if not is_dated and place == last_places[label.annotator]:
                logged = self._unless_changed_since(logged, entry, rollout, log)
            entries.append(logged)
        return entries

    def _typed_label(self, typed: Label, entry: Entry, rollout: Rollout, log: list[Label]) -> Label:
        self._has_own_labels = True
        [label] = stamped([typed], rollout.id, self._now, self._occurrences)
        same = [old for old in log if is_same_entry(label, old)]
        label = same[-1] if same else _as_logged(label, log)
        return self._unless_changed_since(label, entry, rollout, log)

    def _unless_changed_since(
        self, label: Label, entry: Entry, rollout: Rollout, log: list[Label]
    ) -> Label:
        """A table has no dates, so a label that the log already has may be old or given anew."""
        reader = (rollout.number, label.annotator)
        theirs = [old for old in log if old.annotator == label.annotator]
        if label not in theirs:
            self._latest[reader] = label
            return label
        if label.verdict == self._latest.get(reader, theirs[-1]).verdict:
            return label
        if self._updates and entry.row.is_verdict_row:
            self._latest[reader] = replace(label, uid=short_id(label.uid, len(log)), at=self._now)
            return self._latest[reader]
        remedy = "add --update" if entry.row.is_verdict_row else "give them a new `at`"
        self._notes.count(
            "Labels that repeat one which their annotator has changed since, so that the"
            f" change stands (to take them anew, {remedy})",
            entry.place,
        )
        return label


def _as_logged(label: Label, log: list[Label]) -> Label:
    """Returns the log's own entry for a label that it already has."""
    stored = {old.uid: old for old in log}
    earlier = stored.get(label.uid)
    if earlier and label.at > earlier.at and label.error_kind not in (None, earlier.error_kind):
        # The uid that an import gives does not cover the kind of error.
        label = replace(label, uid=short_id(label.uid, label.error_kind))
    return stored.get(label.uid, label)


class Activity:
    """The reports on golds and grades that an export brings.

    Their table cannot hide an unfinished import's rows, so the rows wait here for its end.
    """

    def __init__(self) -> None:
        self._reports: list[corrections.Correction] = []

    def add(self, row: Row, rollout: int) -> None:
        self._reports += [one._replace(rollout=rollout) for one in row.answer_reports or ()]

    def add_correction(self, entry: corrections.Correction, rollout: Rollout) -> None:
        self._reports.append(entry._replace(rollout=rollout.number, correct_after=rollout.correct))

    def store(self, db: Database) -> None:
        """Reports are only logged: the row's own gold and `correct` are those after them."""
        with db.write():
            log_reports(db, self._reports)


def _deciding(own: list[Label], shared: list[Label]) -> list[Label]:
    """The log behind an export's `human_verdict`."""
    if not own or not shared:
        return shared
    from auditor.estimates.consensus import deciding_log  # loads numpy

    return deciding_log(own, shared)


def _recounted(label: Label, rollout: Rollout) -> Label:
    """Exports from before there were tasks counted steps inside a block of code too."""
    before = step_spans(rollout.response, rollout.steps)
    if not (label.uid and label.error_step and label.error_step <= len(before)):
        return label
    spans = step_spans(rollout.response, rollout.steps, rollout.task)
    return replace(label, error_step=step_at(spans, before[label.error_step - 1][0]))


def _brings_any(row: Row) -> bool:
    return bool(row.votes or row.labels or row.has_verdict_cell or row.exported)


def _new_votes(
    votes: Sequence[Vote], rollout: Rollout, known: list[Vote], exported: bool
) -> Sequence[Vote]:
    """Extends `known` with them."""
    if not known:
        known += votes
        return votes
    slots = {(vote.judge, vote.slot): vote for vote in known}
    new = []
    for place, vote in enumerate(votes):
        earlier = slots.get((vote.judge, vote.slot))
        if earlier is None:
            new.append(vote)
        # A vote that had no verdict when it was exported may have been cast again since.
        elif not (vote.verdict is None and (exported or vote.outcome == "too long")) and (
            earlier.verdict != vote.verdict
            or vote.text not in (None, "", earlier.text)
            or vote.score not in (None, earlier.score)
        ):
            raise FieldError(
                f"votes[{place}]",
                f"differs from vote {vote.slot + 1} that {vote.judge!r} already has on"
                f" {rollout.id!r}. List new votes after the old ones, or give them another"
                " judge's name",
            )
    known += new
    return new
