"""Removing a run or a judge that was imported by mistake. Labels go only once saved elsewhere."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from auditor.rows.exporting.lending import lent_labels
from auditor.text.wording import listing, plural
from cot_audit_store import assignments, judges, labels, locks, removal, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Curve

Confirm = Callable[[str], object]  # is told what would go, and raises to keep it


@dataclass(frozen=True)
class RemovalOptions:
    benchmark: str | None = None
    checkpoint: int | None = None
    save: str | PathLike[str] | None = None  # a new JSONL file that gets the whole run first


def _chosen(db: Database, run: str, options: RemovalOptions) -> list[Curve]:
    known = list(rollouts.curves(db, db.setting("published")).values())
    chosen = [
        curve
        for curve in known
        if curve.run == run
        and options.benchmark in (None, curve.benchmark)
        and options.checkpoint in (None, curve.checkpoint)
    ]
    if not chosen:
        wanted = Curve(run, options.benchmark, options.checkpoint)
        raise AuditError(f"There is no run {wanted}. This file has: {listing(known) or 'none'}.")
    return chosen


def _check_new(path: Path) -> None:
    if path.suffix.lower() != ".jsonl":
        raise AuditError(f"Only JSONL loses nothing. End the name {path} in .jsonl.")
    if path.exists():
        raise AuditError(f"{path} exists, and may hold someone's labels. Choose another name.")


def _check_no_screen(db: Database) -> None:
    """A screen holds its judge and cases, labelled ones too, and cannot go on without them."""
    with locks.no_screens(
        db, f"Nothing was removed: someone has `review` open on {db.path}. Ask them to quit first."
    ):
        pass


def remove_run(db: Database, run: str, options: RemovalOptions, confirm: Confirm) -> str:
    """Returns what went, in words."""
    save = Path(options.save) if options.save else None
    with removal.alone(db):
        curves = _chosen(db, run, options)
        before = labels.last_entries(db)
        _check_no_screen(db)
        holdings = removal.holdings(db, curves)
        packed = len(assignments.packed(db).intersection(holdings.rollouts))
        if save:
            _check_new(save)
        elif holdings.entries or holdings.reports or packed:
            work = {
                "label": holdings.entries,
                "answer report": holdings.reports,
                "packed case": packed,
            }
            raise AuditError(
                f"Nothing was removed: {listing(curves)} has"
                f" {listing([plural(count, kind) for kind, count in work.items() if count])}. To"
                " go on, keep the run in a file that `import` can restore: ",
                Option("save", "FILE.jsonl"),
                ".",
            )
        what = (
            f"{listing(curves)}: {plural(len(holdings.rollouts), 'rollout')},"
            f" {plural(holdings.votes, 'vote')} and {plural(holdings.entries, 'label')}"
        )
        confirm(what)
        if save:
            from auditor.rows.exporting.exporter import ExportOptions, export

            export(db, save, ExportOptions(runs=[run]), estimates=False)
            with suppress(OSError):  # a file system without permissions
                save.chmod(save.stat().st_mode & ~0o222)  # it is now the only copy

        def last_check() -> labels.Logs:
            _check_no_screen(db)
            if labels.last_entries(db) != before and removal.holdings(db, curves) != holdings:
                raise AuditError(f"Someone labelled {run} just now, so nothing was removed.")
            known = rollouts.curves(db, db.setting("published"))
            return lent_labels(db, [n for n in known if known[n] not in curves], exact=True)

        removal.hide_curves(db, curves, holdings.rollouts, last_check)
    return what


def remove_judge(db: Database, name: str, confirm: Confirm) -> str:
    """Returns what went, in words. Every label stays."""
    with removal.alone(db):
        judge = judges.named(db, name)
        assert judge is not None
        what = f"the judge {name} and its {plural(removal.votes_of(db, judge), 'vote')}"
        confirm(what)
        _check_no_screen(db)
        removal.hide_judge(db, judge)
    return what
