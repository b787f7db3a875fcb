"""Cases for someone on another machine, and taking their labels back.

A pack is a small audit file. It holds no votes, runs, ids or reasons: those stay at home.
"""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from auditor.formats.files import replacing
from auditor.formats.importer import import_rows
from auditor.labelling.rubric import current_rubric, set_rubric
from auditor.labelling.serving import Order, serve
from auditor.snapshot import Snapshots
from store import corrections, labels, rollouts, servings
from store.database import Database
from store.digests import short_id
from store.errors import AuditError
from store.records import Label, Rollout, Serving

PACK_SECONDS = 14 * 24 * 3600


def _packed_id(rollout: Rollout) -> str:
    return f"case-{rollout.number}-{short_id(rollout.id, rollout.digest)}"


def _packed_row(rollout: Rollout) -> dict[str, Any]:
    row = {
        "id": _packed_id(rollout),
        "run": "pack",
        "problem": rollout.problem,
        "gold": rollout.gold,
    }
    checked = {"extracted_answer": rollout.answer, "answer_check": "correct", "correct": True}
    return (
        row
        | checked
        | {"response": rollout.response, "steps": rollout.steps, "partial_export": True}
    )


def pack(db: Database, snapshots: Snapshots, path: Path, order: Order, count: int) -> int:
    """Returns the number of cases. They stay reserved for two weeks."""
    if path.exists():
        raise AuditError(f"{path} exists, and may hold someone's labels. Choose another name.")
    if order.queue == "conflicts":
        raise AuditError("Adjudication needs colleagues' labels, which a pack does not hold.")
    with replacing(path) as file, TemporaryDirectory() as folder:
        on_screens = {serving.rollout for serving in servings.held(db)}
        numbers = serve(db, snapshots.current, order, count, on_screens, PACK_SECONDS)
        if not numbers:
            raise AuditError(f"The {order.queue} queue has no case for {order.annotator}.")
        with closing(Database(Path(folder) / "pack.db")) as packed:
            import_rows(packed, map(_packed_row, rollouts.by_numbers(db, numbers)), "pack", {})
            set_rubric(packed, current_rubric(db).text)
            packed.set("pack", json.dumps({"annotator": order.annotator, "queue": order.queue}))
            in_order = [
                Serving(n, order.annotator, "auto", "packed", {})
                for n in range(1, len(numbers) + 1)
            ]
            servings.hold(packed, in_order, 0)
        file.write(packed.path.read_bytes())
    return len(numbers)


def _at_home(db: Database, other: Database, numbers: list[int]) -> dict[int, int]:
    """For each of the other file's rollouts, the same rollout here."""
    found, is_pack = {}, bool(other.setting("pack"))
    for theirs in rollouts.by_numbers(other, numbers):
        ours = rollouts.by_ids(db, [theirs.id]).get(theirs.id)
        place = theirs.id.split("-")[1] if is_pack and theirs.id.count("-") == 2 else ""
        if not ours and place.isdigit() and rollouts.has(db, int(place)):
            (ours,) = rollouts.by_numbers(db, [int(place)])
        if not ours or (
            theirs.id != _packed_id(ours) and (theirs.id, theirs.digest) != (ours.id, ours.digest)
        ):
            raise AuditError(
                f"{other.path} is not from this audit: there is no rollout {theirs.id!r} here."
            )
        found[theirs.number] = ours.number
    return found


def _as_at_home(
    db: Database, packed_for: dict[str, str] | None, rollout: int, label: Label
) -> Label:
    seen = labels.sighting(db, rollout, label.annotator)
    label = replace(label, saw_votes=label.saw_votes or bool(seen and seen < label.at))
    if packed_for is None:
        return label
    serving = servings.find(db, rollout, packed_for["annotator"])
    reason, saw = (serving.reason, serving.queue_saw or None) if serving else (None, None)
    return replace(
        label, queue=packed_for["queue"], reason=reason, queue_saw=saw, adjudicated=False
    )


def merge(db: Database, paths: list[Path]) -> int:
    """From packs, or from copies of this audit. Returns the number of log entries that were new.

    A pack's unread cases go back to the queues; labels given to them later still merge.
    """
    writes: list[Callable[[], object]] = []
    entries = []
    for path in paths:
        if not path.is_file() or not path.stat().st_size:
            raise AuditError(f"{path} is not a pack: it is missing or empty.")
        with closing(Database(path, create=False)) as other:
            logs, reported, seen = (
                labels.all_logs(other),
                corrections.listed(other),
                labels.all_sightings(other),
            )
            packed_for = json.loads(other.setting("pack") or "null")
            cases = range(1, other.last_id("rollouts") + 1 if packed_for else 0)
            home = _at_home(
                db,
                other,
                sorted(
                    {*logs, *cases, *(one.rollout for one in reported), *(n for n, _, _ in seen)}
                ),
            )
            writes += [
                partial(labels.save_rubric, db, *rubric) for rubric in labels.rubrics(other).items()
            ]
        entries += [
            (home[n], _as_at_home(db, packed_for, home[n], e))
            for n, log in logs.items()
            for e in log
        ]
        # Reports are logged for someone here to act on; they change no answer.
        writes.append(
            partial(
                corrections.log, db, [one._replace(rollout=home[one.rollout]) for one in reported]
            )
        )
        writes.append(
            partial(labels.add_sightings, db, [(home[n], who, at) for n, who, at in seen])
        )
        if packed_for:
            writes.append(
                partial(servings.renew, db, [home[n] for n in cases], packed_for["annotator"], 0)
            )
    with db.write():
        for write in writes:
            write()
        return labels.append(db, entries)
