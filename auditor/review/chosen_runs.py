"""Keeping a person's cases to the runs that they asked for with `--run`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cot_audit_store import rollouts, runs
from cot_audit_store.database import Database
from cot_audit_store.records import Assignment

if TYPE_CHECKING:
    from auditor.estimates.snapshot import Snapshot


def leaves_out_some(db: Database, names: Sequence[str]) -> bool:
    """Say whether the file has a curve beyond these runs."""
    return len(runs.curve_numbers(db, names)) < len(runs.curve_numbers(db, ()))


def only_within(db: Database, names: Sequence[str], wanted: list[Assignment]) -> list[Assignment]:
    """Return the assignments whose rollouts belong to these runs."""
    numbers = [assignment.rollout for assignment in wanted]
    inside = rollouts.in_curves(db, numbers, runs.curve_numbers(db, names))
    return [assignment for assignment in wanted if assignment.rollout in inside]


def moved_within(
    snapshot: "Snapshot", names: Sequence[str], wanted: list[Assignment]
) -> list[Assignment]:
    """Put each assignment on a rollout of these runs that has its CoT, or leave it out.

    Planning goes by CoTs, and the rollout that stands for one may be of another run.
    """
    among = snapshot.in_runs(names)
    original = snapshot.population.original
    positions = snapshot.positions(assignment.rollout for assignment in wanted)
    moved = []
    for assignment in wanted:
        position = positions.get(assignment.rollout)
        if position is None:
            continue
        if among[position]:
            moved.append(assignment)
            continue
        (copies,) = (among & (original == original[position])).nonzero()
        if len(copies):
            copy = int(copies[0])
            # The recorded votes are later looked for on the labelled rollout.
            votes = snapshot.votes_seen(copy) if assignment.queue_saw else {}
            moved.append(replace(assignment, rollout=int(snapshot.numbers[copy]), queue_saw=votes))
    return moved
