"""Recording and withdrawing a claim that one run beats another."""

from dataclasses import dataclass

from auditor.estimates.snapshot import Snapshot
from cot_audit_store import claims, runs
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Claim, Curve, timestamp


@dataclass(frozen=True)
class ClaimOptions:
    k: int = 1
    benchmark: str | None = None


def _why_nothing_is_compared(claim: Claim, curves: list[Curve]) -> str:
    compared = [curve for pair in claim.pairs(curves) for curve in pair]
    for curve in compared:
        if curve.replaced_in:
            return f"{curve.run} holds rollouts that an import has replaced, and has no curve."
    if compared:
        return "A filtered export lacks rollouts, so its curves cannot be compared."
    claimed = claim.claimed.latest_by_benchmark(curves)
    beaten = claim.beaten.latest_by_benchmark(curves)
    if claim.benchmark is not None:
        for run, benchmarks in ((claim.claimed, claimed), (claim.beaten, beaten)):
            if claim.benchmark not in benchmarks:
                return f"{run} has no rollouts on {claim.benchmark}."
    if claimed.keys().isdisjoint(beaten):
        return f"{claim.claimed} and {claim.beaten} have no benchmark in common."
    return (
        f"{claim.claimed} and {claim.beaten} are the same curve. A run without a checkpoint means"
        " its latest, so name another as NAME@CHECKPOINT."
    )


def _check_reaches_k(snapshot: Snapshot, place: int, k: int) -> None:
    population = snapshot.population
    largest_k = int(population.groups.size[population.curve_groups[place]].min())
    if k > largest_k:
        raise AuditError(
            f"{snapshot.curves[place]} stops at K = {largest_k}. Give a smaller ", Option("k"), "."
        )


def make_claim(
    db: Database, snapshot: Snapshot, run: str, beats: str, options: ClaimOptions
) -> Claim:
    """Records the claim, unless it is there already, and returns it."""
    if options.k < 1:
        raise AuditError(f"K is a whole number from 1 up, not {options.k}.")
    curves = snapshot.curves
    claimed = runs.named(run, curves)
    beaten = runs.named(beats, curves)
    if options.benchmark is not None:
        runs.check_benchmark(options.benchmark, curves)
    claim = Claim(*claimed, *beaten, options.benchmark, options.k, timestamp())
    pairs = snapshot.compared_by(claim)
    if not pairs:
        raise AuditError(_why_nothing_is_compared(claim, curves))
    for pair in pairs:
        for place in pair:
            _check_reaches_k(snapshot, place, claim.k)
    first_curves = tuple(curves[place] for pair in pairs for place in pair)
    claims.add(db, claim._replace(first_curves=first_curves))
    return claim


def withdraw_claim(db: Database, run: str, beats: str, options: ClaimOptions) -> Claim:
    """Removes the claim and returns it. Its runs need not be in the file any longer."""
    wanted = (run, beats, options.benchmark, options.k)
    known = claims.listed(db)
    for claim in known:
        if (str(claim.claimed), str(claim.beaten), claim.benchmark, claim.k) == wanted:
            claims.withdraw(db, claim)
            return claim
    listed = "; ".join(map(str, known)) or "none"
    raise AuditError(f"There is no such claim. This file has: {listed}.")
