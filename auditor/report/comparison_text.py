"""A comparison of judges as a Rich renderable."""

from typing import Any

from rich.console import Group, RenderableType

from auditor.report.terminal import heading, plain, table
from auditor.report.wording import NO_FIGURE, plural, shown

MOST_SHOWN = 15


def render_comparison(found: dict[str, Any]) -> RenderableType:
    half = f" in the {found['half']} half of the problems" if found["half"] else ""
    titles = [
        row["judge"] + (" (simulated)" if row["simulated"] else "") for row in found["judges"]
    ]
    rates = [
        [
            title,
            f"{row['decided']:,}",
            shown(row["fpr"]),
            shown(row["fnr"]),
            f"{row['tokens_per_vote']:,.0f}" if row["tokens_per_vote"] else NO_FIGURE,
        ]
        for title, row in zip(titles, found["judges"], strict=True)
    ]
    differences = [
        [
            f"{row['judge']} minus {row['baseline']}",
            shown(row["fpr"], "+z.1f"),
            shown(row["fnr"], "+z.1f"),
        ]
        for row in found["differences"]
    ]
    cases = [
        [
            case["id"],
            case["human_verdict"] or "unsure",
            *(v or NO_FIGURE for v in case["judge_verdicts"].values()),
        ]
        for case in found["cases"][:MOST_SHOWN]
    ]
    return Group(
        plain(
            f"The majority's errors in percent, on"
            f" {plural(found['rollouts'], 'correct rollout')}{half},"
            f" {found['labelled']:,} labelled\n"
        ),
        table(["judge", "decided", "FPR", "FNR", "tokens a vote"], rates),
        heading("Paired differences, in points"),
        table(["", "FPR", "FNR"], differences),
        heading(
            f"They differ on {plural(found['differing'], 'rollout')},"
            f" {found['differing_labelled']:,} of them labelled"
        ),
        *([table(["id", "label", *titles], cases, names=len(titles) + 2)] if cases else []),
        *(plain(f"\n{note}") for note in found["notes"]),
    )
