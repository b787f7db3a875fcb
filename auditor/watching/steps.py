"""Importing each step's file once, and again whenever it changes."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event

from auditor.rows.importing.files import NoReward, NoRollouts
from auditor.rows.importing.harnesses.nemo_rl import without_attempt
from auditor.rows.importing.harnesses.trainer import how_to_audit_a_reward
from auditor.rows.importing.importer import import_files
from auditor.rows.importing.summary import ImportSummary
from auditor.watching import folder
from auditor.watching.folder import StepFile
from auditor.watching.news import Arrival, ImportedStep, WatchSummary
from auditor.watching.options import WatchOptions
from cot_audit_store import cache
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Busy, Option, with_flags
from cot_audit_store.records import Curve

RETRY_AFTER = 300  # seconds. A file may have failed for another reason than its rows
FAILURES_TO_ASK = 3  # before any success, after which the options must be at fault

_VALIDATION = re.compile(r"(?<![a-z])(?:val|valid|validation|eval|test)s?(?![a-z])", re.IGNORECASE)
_TRAINING = re.compile(r"(?<![a-z])(?:train|training|rollout)s?(?![a-z])", re.IGNORECASE)


class Stopped(Exception):
    """Ends an import at once. It then leaves nothing behind."""


class Steps:
    """The files of one folder, and which of them the audit has."""

    def __init__(
        self,
        db: Database,
        root: Path,
        options: WatchOptions,
        tell: Callable[[WatchSummary], None],
        stop: Event,
    ) -> None:
        self._db = db
        self._root = root
        self._options = options
        self._tell = tell
        self._stop = stop
        self._stillness = folder.Stillness()
        self._failed: dict[StepFile, float] = {}  # and when
        self._remarks: set[str] = set()
        self._has_warned_of: set[StepFile] = set()
        self.waiting: list[StepFile] = []
        self.arrivals: list[Arrival] = []

        # Other options may take more from a file.
        reading = replace(options.importing, update=False, skip_cut_line=False)
        self._stamp = repr(reading)
        self._prefix = f"watched in {short_id(root.resolve())}: "
        self._imported: dict[str, tuple[int, int]] = {}  # each file's size and time
        for name, size, modified, curves in cache.all_under(db, self._prefix, self._stamp):
            self._imported[name] = (size, modified)
            self.arrivals += [self._arrival(Curve(*curve), modified) for curve in curves]

    def _arrival(self, curve: Curve, modified: int) -> Arrival:
        return Arrival(curve, f"{modified} {self._options.importing.keep}")

    def _name(self, file: StepFile) -> str:
        return file.path.removeprefix(f"{self._root}/")

    def _files(self) -> list[StepFile]:
        every = self._options.every
        files = [file for file in folder.step_files(self._root) if (file.step or 0) % every == 0]
        if not self._options.importing.run:
            return files
        # A resumed NeMo-RL run writes to a new folder, whose steps take the place of the old ones.
        return list({without_attempt(file.path): file for file in files}.values())

    def _is_due(self, file: StepFile) -> bool:
        if self._imported.get(self._name(file)) == (file.size, file.modified):
            return False
        return file not in self._failed or time.monotonic() - self._failed[file] > RETRY_AFTER

    def _is_complete(self, file: StepFile, files: list[StepFile]) -> bool:
        still = self._stillness.seconds(file)
        if still < folder.QUIET:
            return False
        if not folder.ends_whole(file):
            is_abandoned = still > folder.LONG_QUIET
            return is_abandoned and file.size > 0 and self._options.importing.skip_cut_line
        is_patient = not self._options.once and still < folder.LONG_QUIET
        return not (is_patient and folder.seems_short(file, files))

    def settle(self) -> None:
        """Gives the files that were just written the time to show that they are complete."""
        due = filter(self._is_due, self._files())
        shortest = min(map(self._stillness.seconds, due), default=folder.QUIET)
        time.sleep(max(0, folder.QUIET - shortest))

    def import_new(self) -> None:
        """Imports the files that are complete. Raises only if the options seem to fit none."""
        files = self._files()
        if not (files or self._imported):
            self._remark(f"{self._root} has no file of a training step yet.")
        self._check_no_pooling(files)
        waiting = []
        errors: list[AuditError] = []
        for file in filter(self._is_due, files):
            try:
                if self._is_complete(file, files):
                    self._import(file)
                else:
                    waiting.append(file)
            except FileNotFoundError:
                continue  # a resumed run has just cleared it
            except Busy as obstacle:
                self._remark(obstacle.with_flags())
                waiting.append(file)
            except (AuditError, OSError) as error:
                if file not in self._failed:
                    errors.append(_explained(file, error))
                self._failed[file] = time.monotonic()
            if len(errors) >= FAILURES_TO_ASK:
                self._ask_if_no_file_fits(errors)
        self._ask_if_no_file_fits(errors)
        self.waiting = waiting
        self._tell_of(errors)

    def _check_no_pooling(self, files: list[StepFile]) -> None:
        if self._options.importing.benchmark is None:
            return
        kinds = {bool(_VALIDATION.search(self._name(file))) for file in files}
        if len(kinds) > 1:
            raise AuditError(
                f"{self._root} has both training and validation, and ",
                Option("benchmark"),
                " would pool them. Leave it out, and each gets a benchmark of its own.",
            )

    def _ask_if_no_file_fits(self, errors: list[AuditError]) -> None:
        if errors and not self.arrivals and all(error.options for error in errors):
            raise errors[0]

    def _tell_of(self, errors: list[AuditError]) -> None:
        overdue = [
            file
            for file in self.waiting
            if file not in self._has_warned_of
            and (self._options.once or self._stillness.seconds(file) > 2 * folder.LONG_QUIET)
        ]
        self._has_warned_of.update(overdue)
        if errors or overdue:
            failures = [error.with_flags() for error in errors]
            self._tell(WatchSummary(failures=failures, waiting=[file.path for file in overdue]))

    def _part(self, file: StepFile) -> str | None:
        """verl's dumps of training and of validation differ only in their folders."""
        parent = Path(file.path).parent
        is_one_run = self._options.importing.run is not None
        name = parent.resolve().name
        if parent == self._root:
            return name if is_one_run and _VALIDATION.search(name) else None
        if is_one_run:
            return parent.relative_to(self._root).as_posix()
        return name if _VALIDATION.search(name) or _TRAINING.search(name) else None

    def _check_stop(self, *_: int) -> None:
        if self._stop.is_set():
            raise Stopped

    def _read(self, file: StepFile) -> ImportSummary:
        paths = [Path(file.path)]
        part = self._part(file)
        options = replace(self._options.importing, part=part, on_progress=self._check_stop)
        try:
            return import_files(self._db, paths, options)
        except NoReward:
            if not _VALIDATION.search(f"{self._root.name}/{self._name(file)}"):
                raise
        except NoRollouts as cause:
            if not cause.companion:
                raise
            return ImportSummary()
        # Validation is often scored by the answer alone.
        self._remark(f"Validation that has no {options.fields['score']!r} gets no votes from it.")
        fields = {name: column for name, column in options.fields.items() if name != "score"}
        return import_files(self._db, paths, replace(options, fields=fields, judge=None))

    def _import(self, file: StepFile) -> None:
        summary = self._read(file)
        curves = [curve for curve in summary.curves if not curve.replaced_in]
        name = self._name(file)
        self._imported[name] = (file.size, file.modified)
        cache.put(self._db, self._prefix + name, self._stamp, [name, *self._imported[name], curves])
        self.arrivals += [self._arrival(curve, file.modified) for curve in curves]
        self._tell_of_step(file, summary, curves)

    def _tell_of_step(self, file: StepFile, summary: ImportSummary, curves: list[Curve]) -> None:
        if summary.added or summary.replaced or summary.votes:
            step = ImportedStep(
                file=file.path,
                curves=list(map(str, curves)),
                added=summary.added,
                correct=summary.correct,
                replaced=summary.replaced,
                left_out=summary.left_out,
                rewards=summary.votes,
            )
            self._tell(WatchSummary(steps=[step], added=summary.added))
        for note in summary.notes:
            self._remark(note)
        has_judge = self._options.judging or self._options.importing.judge
        if summary.rewards and not has_judge:
            advice = with_flags(*how_to_audit_a_reward(summary.rewards))
            self._remark(f"Nothing is judged. {advice} Or name a judge with --server or --model.")

    def _remark(self, text: str) -> None:
        """Says each kind of thing once, and not again for every step."""
        kind = re.sub(r"[\d,]", "", text.partition(":")[0])
        if kind not in self._remarks:
            self._remarks.add(kind)
            self._options.say(text)


def _explained(file: StepFile, error: AuditError | OSError) -> AuditError:
    if isinstance(error, OSError):
        return AuditError(f"Cannot read {file.path}: {error.strerror}.")
    return error if file.path in str(error) else AuditError(f"{file.path}: ", *error.parts)
