"""Removing a run or a judge that was imported by mistake. Labels go only once saved elsewhere."""

from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TypedDict

from auditor.options import check_keywords
from auditor.text.wording import listing, plural
from cot_audit_judge.probes import CLEAN, PROBES
from cot_audit_store import assignments, judges, labels, removal, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Curve

Confirm = Callable[[str], object]  # is told what would go, and raises to keep it


class RemovalOptions(TypedDict, total=False):
    benchmark: str | None
    checkpoint: int | None
    save: str | PathLike[str] | None  # a new JSONL file that gets the whole run first


def _chosen(db: Database, run: str, options: RemovalOptions) -> list[Curve]:
    known = list(rollouts.curves(db, db.setting("published")).values())
    chosen = [
        curve
        for curve in known
        if curve.run == run
        and options.get("benchmark") in (None, curve.benchmark)
        and options.get("checkpoint") in (None, curve.checkpoint)
    ]
    if not chosen:
        wanted = Curve(run, options.get("benchmark"), options.get("checkpoint"))
        raise AuditError(f"There is no run {wanted}. This file has: {listing(known) or 'none'}.")
    return chosen


def _check_new(path: Path) -> None:
    if path.suffix.lower() != ".jsonl":
        raise AuditError(f"Only JSONL loses nothing. End the name {path} in .jsonl.")
    if path.exists():
        raise AuditError(f"{path} exists, and may hold someone's labels. Choose another name.")


def remove_run(db: Database, run: str, options: RemovalOptions, confirm: Confirm) -> str:
    """Returns what went, in words."""
    check_keywords(options, RemovalOptions)
    save = Path(given) if (given := options.get("save")) else None
    with removal.alone(db):
        curves, before = _chosen(db, run, options), labels.last_entries(db)
        held = removal.holdings(db, curves)
        packed = len(assignments.packed(db).intersection(held.rollouts))
        if save:
            _check_new(save)
        elif held.entries or held.reports or packed:
            work = {"label": held.entries, "answer report": held.reports, "packed case": packed}
            raise AuditError(
                f"Nothing was removed: {listing(curves)} has"
                f" {listing([plural(count, kind) for kind, count in work.items() if count])}."
                " To go on, keep the run in a file that `import` can restore: --save FILE.jsonl."
            )
        what = (
            f"{listing(curves)}: {plural(len(held.rollouts), 'rollout')},"
            f" {plural(held.votes, 'vote')} and {plural(held.entries, 'label')}"
        )
        confirm(what)
        if save:
            from auditor.exporting.exporter import export

            export(db, save, {"runs": [run]})
            with suppress(OSError):  # a file system without permissions
                save.chmod(save.stat().st_mode & ~0o222)  # it is now the only copy

        def nothing_unsaved() -> None:
            if labels.last_entries(db) != before and removal.holdings(db, curves) != held:
                raise AuditError(f"Someone labelled {run} just now, so nothing was removed.")

        removal.hide_curves(db, curves, held.rollouts, nothing_unsaved)
    return what


def remove_judge(db: Database, name: str, confirm: Confirm) -> str:
    """Returns what went, in words. Every label stays."""
    with removal.alone(db):
        judge = judges.named(db, name)
        assert judge is not None
        names = set(map(judge.probe_name, (CLEAN, *PROBES)))
        probes = [one for one in judges.listed(db) if one.name in names]
        what = f"the judge {name} and its {plural(removal.votes_of(db, [judge, *probes]), 'vote')}"
        confirm(what)
        removal.hide_judge(db, judge, probes)
    return what
