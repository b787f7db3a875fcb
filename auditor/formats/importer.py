"""From rows to stored rollouts: all of them, once, or none."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from auditor.formats.fields import FieldError
from auditor.formats.problems import identify
from auditor.formats.rows import Header, Row, read_row, stamped
from auditor.formats.sources import Source, from_files, from_rows
from auditor.formats.summary import ImportSummary
from judge.answers import AnswerChecker, same_gold
from store import judges, labels, rollouts
from store.database import Database
from store.digests import digest, short_id
from store.errors import AuditError
from store.imports import Import, importing
from store.records import Curve, Judge, Rollout, Vote, timestamp

BATCH_ROWS, BATCH_CHARACTERS = 2000, 4_000_000


class ImportOptions(TypedDict, total=False):
    # These three stand in place of what the rows say.
    run: str | None
    benchmark: str | None
    checkpoint: int | None
    on_bytes: Callable[[int], None]


class Entry(NamedTuple):
    place: str
    id: str
    row: Row
    rollout: Rollout | None  # None: the row only adds votes or labels


class SourceReader:
    """Gives each row of one source its curve and its id."""

    def __init__(self, job: Import, source: Source, options: ImportOptions) -> None:
        self.job, self.source, self.options = job, source, options
        known = job.sources()
        moved = (name for name, content, _ in known if content and content == source.digest)
        self.name = next(moved, source.name)
        self.default_run = next((run for name, _, run in known if name == self.name and run), None)
        self.named_run = False
        self._occurrences: dict[int, int] = {}
        self._overridden: dict[str, Any] = {}

    def entries(self) -> Iterator[Entry]:
        empty = True
        for place, values in self.source.rows:
            empty, place = False, f"{self.source.title}, {place}"
            try:
                row = read_row(values)
                rollout = self._rollout(row)
            except FieldError as error:
                raise AuditError(f"{place}: {error}.") from None
            yield Entry(place, rollout.id if rollout else str(row.id), row, rollout)
        if empty and self.source.digest:
            raise AuditError(f"{self.source.title} has no rows.")
        self.job.add_source(self.name, self.source.digest, self.default_run)

    def _setting(self, row: Row, name: str) -> Any:
        own, given = getattr(row, name), self.options.get(name)
        if given is None or own is None:
            return own if given is None else given
        if (first := self._overridden.setdefault(name, own)) != own:
            raise FieldError(name, f"is {own!r} here and {first!r} above; --{name} would pool them")
        return given

    def _run_after_source(self) -> str:
        if self.default_run is None:
            taken, names = self.job.runs(), self.source.run_names
            self.default_run = next((n for n in names if n not in taken), None) or self.name
        self.named_run = True
        return self.default_run

    def _rollout(self, row: Row) -> Rollout | None:
        if row.response is None or row.problem is None:
            return None
        run = self._setting(row, "run") or self._run_after_source()
        curve = Curve(run, self._setting(row, "benchmark"), self._setting(row, "checkpoint"))
        problem, key = identify(row.problem)
        content = digest(key, row.response)
        name = row.id
        if name is None:
            draw = digest(self.name, *curve, content)
            self._occurrences[draw] = self._occurrences.get(draw, 0) + 1
            name = short_id(draw, self._occurrences[draw])
        return Rollout(
            name,
            curve,
            problem,
            key,
            row.response,
            content,
            problem_id=row.problem_id,
            gold=row.gold,
            steps=row.steps,
            correct=row.correct,
            answer=row.answer,
            answer_check=row.answer_check,
            extra=row.extra,
        )


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch, characters = [], 0
    for entry in entries:
        batch.append(entry)
        characters += len(entry.row.response or "") + sum(
            len(v.text or "") for v in entry.row.votes
        )
        if len(batch) >= BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _difference(stored: Rollout, given: Rollout) -> str | None:
    """The first field in which two rows with one id differ."""
    for name, ours, theirs in zip(Curve._fields, stored.curve, given.curve, strict=True):
        if ours != theirs:
            return name
    if stored.digest != given.digest:
        return "problem" if stored.problem_key != given.problem_key else "response"
    if stored.corrected:  # a person has since changed the gold or the answer check
        return None
    if stored.gold and given.gold and not same_gold(stored.gold, given.gold):
        return "gold"
    clash = None not in (stored.correct, given.correct) and stored.correct != given.correct
    return "correct" if clash else None


class Importer:
    def __init__(self, job: Import, checker: AnswerChecker) -> None:
        self.job, self.db, self.checker = job, job.db, checker
        self.summary = ImportSummary()
        self._judges = {judge.name: judge for judge in judges.listed(self.db)}
        self._two_golds: dict[int, str] = {}
        self._partial = rollouts.partial_curves(self.db)
        self._seed: int = self.db.setting("seed") or 0
        self._now = timestamp()

    def read(self, source: Source, options: ImportOptions) -> None:
        reader = SourceReader(self.job, source, options)
        for batch in _batches(reader.entries()):
            self._store(batch)
        if reader.named_run:
            self.summary.notes.append(
                f"{source.title} names no run, so its run is {reader.default_run!r}."
                " Use --run to choose a name."
            )

    def finish(self) -> ImportSummary:
        self.job.settings |= {"seed": self._seed, "partial_curves": json.dumps(list(self._partial))}
        if self._two_golds:
            self.summary.notes.append(
                f"{len(self._two_golds)} problem(s) have more than one gold,"
                f" such as {next(iter(self._two_golds.values()))}."
            )
        return self.summary

    def _store(self, batch: list[Entry]) -> None:
        stored = rollouts.by_ids(self.db, [entry.id for entry in batch])
        known_votes = judges.votes_on(
            self.db, [r.number for r in stored.values()], unpublished=True
        )
        new = [entry.rollout for entry in batch if self._is_new(entry, stored) and entry.rollout]
        self._check_answers(new)
        with self.db.write():
            self.job.add(new)
            votes, entries = [], []
            for entry in batch:
                number = stored[entry.id].number
                self._define_judges(entry)
                votes += [(number, vote) for vote in _new_votes(entry, known_votes[number])]
                if entry.row.labels:
                    log = stamped(entry.row.labels, entry.id, self._now)
                    entries += [(number, label) for label in log]
            judges.add_votes(self.db, votes, self.job.id)
            self.summary.votes += len(votes)
            self.summary.labels += labels.append(self.db, entries, self.job.id)
        self._count(new)

    def _is_new(self, entry: Entry, stored: dict[str, Rollout]) -> bool:
        earlier, rollout = stored.get(entry.id), entry.rollout
        if rollout is None:
            if earlier is None:
                raise AuditError(
                    f"{entry.place}: field 'response' is missing, and no rollout has the id"
                    f" {entry.id!r} for its votes or labels to attach to."
                )
            return False
        if earlier is None:
            stored[entry.id] = rollout
            if entry.row.partial:
                self._partial.add(rollout.curve)
            return True
        if name := _difference(earlier, rollout):
            raise AuditError(
                f"{entry.place}: field 'id' repeats {entry.id!r} with another {name!r}."
                " An id names one rollout in the whole audit: make the ids unique, or drop them."
            )
        self.summary.already_there += 1
        if not entry.row.partial:
            self._partial.discard(rollout.curve)
        return False

    def _check_answers(self, new: list[Rollout]) -> None:
        due = [r for r in new if r.gold is not None and r.answer_check is None]
        checks = self.checker.check_many([(str(r.gold), r.response) for r in due])
        for rollout, check in zip(due, checks, strict=True):
            rollout.answer, rollout.answer_check = check.answer, check.outcome
            if check.outcome == "timed out":
                continue
            if rollout.correct is None:
                rollout.correct = check.outcome == "correct"
            self.summary.disputed_answers += rollout.correct != (check.outcome == "correct")

    def _count(self, new: list[Rollout]) -> None:
        summary = self.summary
        for rollout in new:
            summary.added += 1
            summary.correct += rollout.correct is True
            summary.timed_out += rollout.correct is None
            summary.curves.add(rollout.curve)
            self._seed ^= digest(rollout.id)  # in any order, so that an export keeps its seed
            first, gold = self.job.first_gold(rollout), rollout.gold
            if first and gold and first != gold and not same_gold(first, gold):
                self._two_golds[rollout.problem_key] = f"{first!r} and {gold!r} ({rollout.id})"

    def _define_judges(self, entry: Entry) -> None:
        header = entry.row.header or Header()
        named = [
            Judge(vote.judge, simulated=vote.judge in entry.row.simulated)
            for vote in entry.row.votes
            if vote.judge not in self._judges or vote.judge in entry.row.simulated
        ]
        if header.primary_judge and not self._judges:
            self.job.settings["primary_judge"] = header.primary_judge
        for judge in header.judges + named:
            known = self._judges.get(judge.name)
            if known and known.model and judge.model and not known.is_same_as(judge):
                raise AuditError(
                    f"{entry.place}: field 'cot_audit' defines the judge {judge.name!r} otherwise"
                    " than this audit does. Rename one of them."
                )
            self._judges[judge.name] = self.job.define_judge(judge, known)
        for version, text in header.rubrics.items():
            labels.save_rubric(self.db, version, text)


def _new_votes(entry: Entry, known: list[Vote]) -> list[Vote]:
    """Extends `known` with them."""
    if not known:
        known += entry.row.votes
        return entry.row.votes
    slots = {(vote.judge, vote.slot): vote for vote in known}
    new = []
    for place, vote in enumerate(entry.row.votes):
        earlier = slots.get((vote.judge, vote.slot))
        if earlier is None:
            new.append(vote)
        elif vote.outcome != "too long" and (
            earlier.verdict != vote.verdict or vote.text not in (None, earlier.text)
        ):
            raise AuditError(
                f"{entry.place}: field 'votes[{place}]' differs from vote {vote.slot + 1} that"
                f" {vote.judge!r} already has on {entry.id!r}. List new votes after the old"
                " ones, or give them another judge's name."
            )
    known += new
    return new


def import_sources(
    db: Database, sources: Iterable[Source], options: ImportOptions
) -> ImportSummary:
    with importing(db) as job, AnswerChecker() as checker:
        importer = Importer(job, checker)
        for source in sources:
            importer.read(source, options)
        return importer.finish()


def import_rows(
    db: Database, rows: Iterable[Mapping[str, Any]], source: str, options: ImportOptions
) -> ImportSummary:
    return import_sources(db, [from_rows(rows, source)], options)


def import_files(db: Database, paths: list[Path], options: ImportOptions) -> ImportSummary:
    sources = from_files(paths, db.path, options.get("on_bytes", lambda _: None))
    return import_sources(db, sources, options)
