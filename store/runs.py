"""Finding the run or the benchmark that a user names. A run may be written NAME@CHECKPOINT."""

from collections.abc import Collection, Iterable

from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Curve, Run


def _refuse_unknown(kind: str, name: str, known: Iterable[str | None]) -> None:
    names = [name for name in dict.fromkeys(known) if name is not None]
    if name not in names:
        raise AuditError(
            f"No {kind} is named {name!r}. This file has: {', '.join(names) or 'none'}."
        )


def check_benchmark(name: str, curves: Collection[Curve]) -> None:
    _refuse_unknown("benchmark", name, [curve.benchmark for curve in curves])


def read(text: str, curves: Collection[Curve]) -> Run:
    """Reads NAME or NAME@CHECKPOINT. If a run has the whole text as its name, it is that run."""
    names = {curve.run for curve in curves}
    name, _, step = text.rpartition("@")
    if text not in names and name in names and step.isdecimal():
        return Run(name, int(step))
    return Run(text)


def named(text: str, curves: Collection[Curve]) -> Run:
    """Reads NAME or NAME@CHECKPOINT, and refuses one that the file does not have."""
    run = read(text, curves)
    _refuse_unknown("run", run.name, [curve.run for curve in curves])
    if not any(run.has(curve) for curve in curves):
        checkpoints = {curve.checkpoint for curve in curves if curve.run == run.name}
        steps = sorted(checkpoint for checkpoint in checkpoints if checkpoint is not None)
        known = ", ".join(map(str, steps)) or "none"
        raise AuditError(f"The run {run.name} has no checkpoint {run.checkpoint}. It has: {known}.")
    return run


def chosen(texts: Iterable[str], curves: Collection[Curve]) -> list[Curve]:
    """Returns the curves of the runs that are named, or all the curves if none is."""
    runs = [named(text, curves) for text in texts]
    if not runs:
        return list(curves)
    return [curve for curve in curves if any(run.has(curve) for run in runs)]


def curve_numbers(db: Database, texts: Iterable[str]) -> list[int]:
    """Returns the file's numbers for the curves that `chosen` gives."""
    curves = rollouts.curves(db, db.setting("published"))
    wanted = set(chosen(texts, curves.values()))
    return [number for number, curve in curves.items() if curve in wanted]
