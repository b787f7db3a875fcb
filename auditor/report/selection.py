"""The curves and the K that a report shows. The model is fitted to the whole file regardless."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple, TypeVar

from auditor.estimates.analysis import Analysis
from auditor.stats.metrics import PassAtK, k_values
from auditor.stats.population import Groups
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Curve

T = TypeVar("T")


@dataclass(frozen=True)
class ReportOptions:
    run: str | Sequence[str] = ()
    benchmark: str | Sequence[str] = ()
    k: int | Sequence[int] = ()
    tau: float | Sequence[float] = ()
    baseline: str | None = None  # the run that others are compared with
    easy_by: str | None = None  # the run whose correct answers make a problem easy
    cases: int = 3  # case studies of each kind
    out: str | PathLike[str] | None = None
    names: bool = False
    columns: int = 2  # of a paper's page, that a chart may fill


class ShownCurve(NamedTuple):
    number: int
    curve: Curve
    groups: Groups
    ks: list[int]

    @property
    def metric(self) -> PassAtK:
        return PassAtK(self.groups.size, self.ks)


def one_or_many(given: T | Iterable[T]) -> list[T]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _check_names(kind: str, given: Iterable[str | None], known: Iterable[str | None]) -> None:
    names = [name for name in dict.fromkeys(known) if name is not None]
    for name in given:
        if name is not None and name not in names:
            raise AuditError(
                f"No {kind} is named {name!r}. This file has: {', '.join(names) or 'none'}."
            )


def shown_curves(analysis: Analysis, options: ReportOptions | None = None) -> list[ShownCurve]:
    """A curve from a filtered export lacks rollouts, and is left out."""
    options, population, curves = (
        options or ReportOptions(),
        analysis.population,
        analysis.snapshot.curves,
    )
    runs: list[str] = one_or_many(options.run)
    benchmarks: list[str] = one_or_many(options.benchmark)
    wanted: list[int] = one_or_many(options.k)
    steps = {curve: str(curve._replace(benchmark=None)) for curve in curves}  # such as rl@100
    named = [run for run in runs if run not in steps.values()]
    _check_names("run", [*named, options.baseline, options.easy_by], (c.run for c in curves))
    _check_names("benchmark", benchmarks, (curve.benchmark for curve in curves))
    if any(k != int(k) or k < 1 for k in wanted):
        raise AuditError(f"K is a whole number from 1 up, not {wanted}.")
    shown = []
    for number, curve in enumerate(curves):
        is_chosen = not runs or curve.run in (*runs, options.baseline) or steps[curve] in runs
        is_chosen &= not benchmarks or curve.benchmark in benchmarks
        if is_chosen and curve not in analysis.snapshot.partial:
            groups = population.groups[population.curve_groups[number]]
            most = int(groups.size.min())
            ks = sorted({int(k) for k in wanted if k <= most}) if wanted else k_values(most)
            if not ks:
                raise AuditError(
                    f"{curve} stops at K = {most}. Add a smaller ", Option("k", quoted=True), "."
                )
            shown.append(ShownCurve(number, curve, groups, ks))
    if (runs or benchmarks) and not shown:
        raise AuditError("No whole curve has both one of these runs and one of these benchmarks.")
    if shown and max(wanted, default=0) > (
        most := max(int(one.groups.size.min()) for one in shown)
    ):
        raise AuditError(f"No curve reaches K = {max(wanted)}. The longest stops at {most}.")
    return shown
