"""From sources to stored rollouts, a batch at a time: all of them, once, or none."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor.importing.golds import CorrectedGolds, GoldChanges
from auditor.importing.id_assigner import Entry, IdAssigner
from auditor.importing.matching import Match, Matcher
from auditor.importing.options import ImportOptions
from auditor.importing.paths import without_shard
from auditor.importing.problem_lists import ProblemIndex
from auditor.importing.row_expander import RowExpander
from auditor.importing.runs import RunNames
from auditor.importing.shuffles import Shuffles
from auditor.importing.sources import FileSources, Source, from_rows
from auditor.importing.summary import ImportSummary, Notes
from auditor.importing.survey import Survey
from auditor.importing.tasks import CurveTasks, check_answers
from auditor.importing.unchanged import LastReading
from auditor.importing.verdicts.writer import Activity, VerdictWriter
from cot_audit_judge.answers import AnswerChecker
from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import digest
from cot_audit_store.errors import AuditError
from cot_audit_store.imports import Import, importing

BATCH_ROWS, BATCH_CHARACTERS = 2000, 4_000_000
PATIENCE = 3600  # seconds that drawn rollouts, which are costly, wait for another import


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch, characters = [], 0
    for entry in entries:
        batch.append(entry)
        characters += len(entry.row.response or "") + len(entry.row.problem or "")
        for vote in entry.row.votes:
            characters += len(vote.text or "")
        if len(batch) >= BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


class CorrectedCopy(AuditError):
    """A source without ids repeats an earlier one, but for its golds."""

    def __init__(self, source: Source, original: str) -> None:
        super().__init__(
            f"{source.title} holds the rollouts of {original} with other golds. To correct the"
            f" golds, import it under the name {original}."
        )
        self.source, self.original = source, original


class ShuffledLater(Exception):
    """The first sources must be read again, now that later ones show their options shuffled."""


class Importer:
    def __init__(
        self,
        job: Import,
        checker: AnswerChecker,
        sources: Sequence[Source],
        notes: Notes,
        shuffled: set[int],
        *,
        drawn: bool = False,
    ) -> None:
        self.shuffles = Shuffles(job, notes, shuffled, drawn=drawn)
        self._drawn = drawn
        self._activity = Activity()
        job.on_publish.append(self._activity.store)
        self._job, self._checker, self._notes = job, checker, notes
        self._golds = CorrectedGolds(job.db)
        self._changes = GoldChanges(job, self._golds, notes)
        self._verdicts = VerdictWriter(job, notes)
        self._survey = Survey(job, notes, self._golds)
        self._runs = RunNames(job, sources, notes)
        self._tasks = CurveTasks(job, notes, drawn=drawn)
        self._overridden: dict[str, Any] = {}
        self._seed: int = job.db.setting("seed") or 0

    def read(self, source: Source, problems: ProblemIndex | None) -> None:
        last = LastReading(self._job, source)
        if known := last.rollouts():
            self._survey.unchanged(source.title, known)
            return
        summary, name = self._survey.summary, self._known_name(source)
        earlier = self._job.earlier_sources
        seen_before = source.digest is not None and (name, source.digest) in earlier
        entries = IdAssigner(self._job, source, name, self._runs, self._overridden)
        was_imported = any(name == known for known, _ in earlier)
        matcher = Matcher(self._job, self._notes, replaces=was_imported)
        other_golds = self._survey.other_golds
        self._changes.start_source(source.name)
        self._verdicts.start_source(source, seen_before)
        added, repeated, starts_anew = summary.added, summary.already_there, None
        for batch in _batches(entries.read(RowExpander(source.harness, problems), self.shuffles)):
            self._tasks.settle(batch, source.harness.task)
            matches = matcher.match(batch)
            self._store(matches)
            last.see(matches)
            starts_anew = matches[0].is_new if starts_anew is None else starts_anew
        summary.labels += self._verdicts.end_source()
        self._job.partial = (self._job.partial | matcher.partial) - matcher.completed
        added, repeated = summary.added - added, summary.already_there - repeated
        if self._survey.other_golds > other_golds and not was_imported:
            self._check_no_copy(source, entries)
        if seen_before:
            if added and not source.selection:
                self._notes.say(f"{source.title} was imported before, under another run or curve.")
        elif starts_anew and added > repeated and was_imported:
            self._overwritten(source, entries.named_run, repeated)
        self._job.add_source(name, source.digest)
        last.keep()
        if source.harness.name:
            self._notes.count(f"Files read as {source.harness.name} output", source.title)

    def _check_no_copy(self, source: Source, entries: IdAssigner) -> None:
        for name in dict.fromkeys(name for name, _ in self._job.earlier_sources):
            ids = entries.ids_under(source.identity(name))
            if ids and len(rollouts.existing(self._job.db, ids)) == len(ids):
                raise CorrectedCopy(source, name)

    def _overwritten(self, source: Source, named_run: bool, repeated: int) -> None:
        before = f"{source.title} was imported before with other rows"
        if source.on_disk and named_run:
            raise AuditError(
                f"{before}, so it may now hold another model's. Say with --run which run these"
                " belong to."
            )
        if source.on_disk and repeated:
            self._notes.say(
                f"{before}. Its {repeated:,} that repeat one of those were taken to be the same"
                " draws; if they are new ones, rename the file and import it into a new audit."
            )

    def _known_name(self, source: Source) -> str:
        """A moved or copied file keeps its first name. Seeds that came out equal do not."""
        same = [name for name, content in self._job.earlier_sources if content == source.digest]
        if source.original:
            return source.original
        if source.digest is None or not same or source.name in same:
            return source.name
        path = Path(source.name)
        earlier = (Path(name) for name, _ in self._job.earlier_sources)
        is_seed = any(
            one.stem != path.stem and without_shard(one) == without_shard(path) for one in earlier
        )
        return source.name if is_seed else same[0]

    def finish(self) -> ImportSummary:
        self._verdicts.finish()
        self._job.settings["seed"] = self._seed
        gained = self._changes.check_again(self._checker)
        # The sizes of curves take a pass over them, too much for each few rows of `sample`.
        return self._survey.summary if self._drawn else self._survey.finish(gained)

    def _store(self, matches: list[Match]) -> None:
        new = [match for match in matches if match.is_new]
        corrected = [(match, fix) for match in new if (fix := self._golds.correct(match.rollout))]
        check_answers(self._checker, [match.rollout for match in new])
        with self._job.db.write():
            self._job.add([match.rollout for match in new])
            votes, labels = self._verdicts.store(matches)
        for match, fix in corrected:
            self._activity.add_correction(fix, match.rollout)
            self._notes.count("Rollouts given a gold that was corrected earlier", match.entry.place)
        self._survey.summary.votes += votes
        self._survey.summary.labels += labels
        for entry, rollout, is_new in matches:
            if is_new:
                self._survey.add(rollout, entry.place, is_flagged=entry.row.correct is not None)
                self._changes.meet(rollout.number, is_new=True)
                self._seed ^= digest(rollout.id)  # in any order, so that an export keeps its seed
            elif entry.rollout:
                self._changes.see(entry, rollout)
                if entry.rollout.reference and not rollout.reference:
                    self._job.add_reference(rollout.problem_key, entry.rollout.reference)
                self._survey.repeat(rollout, entry.place)
            if entry.row.answer_reports or entry.row.sightings:
                self._activity.add(entry.row, rollout.number)


def _import(
    db: Database, sources: list[Source], options: ImportOptions, notes: Notes, shuffled: set[int]
) -> ImportSummary:
    problems = ProblemIndex(options.problem_files, notes) if options.problems else None
    with importing(db) as job, AnswerChecker() as checker:
        importer = Importer(job, checker, sources, notes, shuffled)
        for source in sources:
            importer.read(source, problems)
        if importer.shuffles.were_found_late:
            raise ShuffledLater
        summary = importer.finish()
        if summary.unanswered and options.confirm and not options.confirm(summary.unanswered):
            raise AuditError("Nothing was imported.")
        return summary


def import_rows(
    db: Database,
    rows: Iterable[Mapping[str, Any]],
    source: str | None,
    options: ImportOptions | None = None,
) -> ImportSummary:
    notes, options = Notes(), options or ImportOptions()
    return _import(db, [from_rows(rows, source or "rows", options, notes)], options, notes, set())


def import_drawn(db: Database, rows: Iterable[Mapping[str, Any]], checker: AnswerChecker) -> int:
    """One of the many small imports of a sampling run. Returns how many rows are correct."""
    notes = Notes()
    source = from_rows(rows, "sample", ImportOptions(), notes)
    with importing(db, PATIENCE) as job:
        importer = Importer(job, checker, [source], notes, set(), drawn=True)
        importer.read(source, None)
        return importer.finish().correct


def import_files(db: Database, paths: list[Path], options: ImportOptions) -> ImportSummary:
    originals, shuffled = dict[str, str](), set[int]()
    while True:
        notes = Notes()
        with ExitStack() as stack:
            found = FileSources(db.path, options, notes, stack).find(paths)
            sources = [replace(source, original=originals.get(source.name)) for source in found]
            try:
                return _import(db, sources, options, notes, shuffled)
            except ShuffledLater:
                if not all(source.on_disk for source in sources):
                    raise AuditError(
                        "These inputs shuffle the same questions' options, so they must be read"
                        " twice. Save what comes through a pipe as a file."
                    ) from None
            except CorrectedCopy as copy:  # which only the end of the file shows
                if not all(source.on_disk for source in sources):
                    raise
                originals[copy.source.name] = copy.original
