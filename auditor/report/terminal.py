"""The report as Rich renderables. All text goes in as Text, never as markup."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from auditor.report.wording import listing, plural, shown
from auditor.text.controls import visible
from store.records import Curve

Report = dict[str, Any]
SIGNED = "+z.1f"


def plain(text: object, style: str = "") -> Text:
    return Text(visible(str(text)), style)


def heading(text: object) -> Text:
    return plain(f"\n{text}", "bold")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], names: int = 1) -> Table:
    """The first `names` columns are words; the rest are numbers."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, column in enumerate(columns):
        drawn.add_column(
            plain(column), justify="left" if place < names else "right", overflow="fold"
        )
    for row in rows:
        drawn.add_row(*map(plain, row))
    return drawn


def curve_of(row: dict[str, Any]) -> Curve:
    return Curve(row["run"], row["benchmark"], row["checkpoint"])


def _measures(figures: dict[str, Any]) -> list[str]:
    return [
        shown(figure, interval=name in ("majority", "audited")) for name, figure in figures.items()
    ]


def _curves(report: Report) -> Iterator[RenderableType]:
    by_curve = groupby(report["curves"], curve_of)
    for summary, (curve, rows) in zip(report["summaries"], by_curve, strict=True):
        sizes = dict.fromkeys([summary["smallest_g"], summary["largest_g"]])
        yield heading(curve)
        yield plain(
            f"{plural(summary['problems'], 'problem')}, G = {' to '.join(map(str, sizes))},"
            f" P(CA) = {shown(summary['p_ca'])}%; P(CC|CA) is over the"
            f" {summary['problems_with_correct']:,} with a correct answer",
            "dim",
        )
        lines = [
            [row["k"], shown(row["pass_at_k"]), *_measures(row["cot_pass_at_k"])] for row in rows
        ]
        lines.append(["P(CC|CA)", "", *_measures(summary["p_cc_given_ca"])])
        yield table(["K", "Pass@K", *summary["p_cc_given_ca"]], lines)


def _span(figure: Any) -> str:
    return shown(figure and figure | {"estimate": None}, SIGNED)


def _differences(report: Report) -> Iterator[RenderableType]:
    for curve, grouped in groupby(report["differences"], curve_of):
        rows = list(grouped)
        base = Curve(rows[0]["baseline_run"], None, rows[0]["baseline_checkpoint"])
        measure = "audited" if rows[0]["cot_pass_at_k"]["audited"] else "majority"
        yield heading(
            f"{curve} minus {base}, paired over {plural(rows[0]['shared_problems'], 'problem')}"
        )
        lines = []
        for row in rows:
            found = row["cot_pass_at_k"][measure] or {}
            estimates = [
                (one.get("labels") or {}).get("estimate") for one in (row["pass_at_k"], found)
            ]
            lines.append(
                [row["k"]]
                + ["–" if value is None else format(100 * value, SIGNED) for value in estimates]
                + [_span(found.get(source)) for source in ("labels", "problems", "both")]
            )
        yield table(["K", "Pass@K", measure, "unread rollouts", "few problems", "both"], lines)


def rate_table(rows: Sequence[dict[str, Any]]) -> Table:
    lines = [
        [row["run"] or "(pooled)", row["rule"], shown(row["fpr"]), shown(row["fnr"])]
        for row in rows
    ]
    return table(["run", "rule", "FPR: flawed, accepted", "FNR: sound, rejected"], lines, names=2)


def confusion_table(row: dict[str, Any]) -> Table:
    lines = [
        [truth]
        + [f"{row['labelled'][f'{truth}_{call}']:,}" for call in ("accepted", "rejected")]
        + [
            shown(row["confusion"][f"{truth}_{call}"], ",.0f", 1)
            for call in ("accepted", "rejected")
        ]
        for truth in ("sound", "flawed")
    ]
    columns = ["", "labelled:\naccepted", "\nrejected", "all, estimated:\naccepted", "\nrejected"]
    return table(columns, lines)


def pooled(rows: Sequence[dict[str, Any]], rule: str = "majority") -> dict[str, Any]:
    return next(row for row in rows if row["run"] is None and row["rule"] == rule)


def _rates(report: Report) -> Iterator[RenderableType]:
    rates = report["rates"]
    if not rates or not report["counts"]["labels"]["labels"]:
        return
    several_runs = len({row["run"] for row in rates}) > 2
    yield heading("The judge's errors")
    yield rate_table(
        [r for r in rates if r["run"] is None or (several_runs and r["rule"] == "majority")]
    )
    yield heading("Confusion matrix of the majority")
    yield confusion_table(pooled(rates))
    if report["blind"]["changed"]:
        yield heading("The judge's errors, from blind labels alone")
        yield rate_table([row for row in report["blind"]["rates"] if row["run"] is None])


def _agreement(report: Report) -> Iterator[RenderableType]:
    if found := report["agreement"]:
        alpha = shown(found["alpha"], ".2f", 1)
        yield heading(
            f"Agreement on {plural(found['rollouts'], 'rollout')}: Krippendorff's alpha {alpha}"
        )
        lines = [
            [
                " and ".join(pair["annotators"]),
                pair["rollouts"],
                pair["agreed"],
                shown(pair["kappa"], ".2f", 1),
            ]
            for pair in found["pairs"]
        ]
        yield table(["annotators", "rollouts", "agreed", "Cohen's kappa"], lines)


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in rows:
        grid.add_row(plain(name, "bold"), plain(value))
    return grid


def count_facts(counts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    votes, labels = counts["votes"], counts["labels"]
    timed_out = counts["answer_check_timed_out"]
    yield (
        "Rollouts",
        (
            f"{counts['rollouts']:,} on {plural(counts['problems'], 'problem')},"
            f" {counts['correct']:,} correct"
            + (f", {timed_out:,} whose answer check timed out" if timed_out else "")
        ),
    )
    yield (
        "Judged",
        f"{counts['judged']:,} of {counts['correct']:,}, {counts['disputed']:,} with disagreement",
    )
    causes = [
        f"{votes[cause]:,} {cause.replace('_', ' ')}"
        for cause in ("no_verdict", "cut_off", "too_long", "not_yet_cast")
        if votes[cause]
    ]
    yield (
        "Votes",
        (
            f"{votes['native']:,} native, {votes['recovered']:,} recovered,"
            f" {votes['missing']:,} missing" + (f" ({', '.join(causes)})" if causes else "")
        ),
    )
    kinds = ", ".join(f"{count:,} {verdict}" for verdict, count in labels["verdicts"].items())
    yield "Labels", f"{kinds}; by {listing(list(labels['annotators']))}" if kinds else "none"


def render_report(report: Report) -> RenderableType:
    judge = (report["judge"] or "none") + (" (simulated)" if report["simulated"] else "")
    legend = "CoT-Pass@K by rule, in percent. [a, b]: 95% interval. ~: estimate (see --json)."
    notes: list[RenderableType] = [heading("Notes"), facts(("-", note) for note in report["notes"])]
    return Group(
        facts([("Judge", judge), *count_facts(report["counts"])]),
        plain(f"\n{legend}", "dim"),
        *_curves(report),
        *_differences(report),
        *_rates(report),
        *_agreement(report),
        *(notes if report["notes"] else []),
    )
