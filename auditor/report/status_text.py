"""The status as a Rich renderable."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from auditor.report.terminal import count_facts, facts
from auditor.report.wording import listing, plural, shown


def _precision_facts(precision: dict[str, Any]) -> Iterator[tuple[str, str]]:
    kind = "Ranges" if precision["ranges_only"] else "Intervals"
    yield (
        kind,
        (
            f"audited CoT-Pass@K: {100 * precision['mean_width']:.1f} points wide"
            f" on average, {100 * precision['widest']:.1f} at most"
        ),
    )
    if precision["fpr"] or precision["fnr"]:
        yield "Majority", f"FPR {shown(precision['fpr'])}, FNR {shown(precision['fnr'])} (percent)"
    if precision["labels_needed"]:
        yield (
            "To narrow",
            (
                f"about {plural(precision['labels_needed'], 'more label')} from `auto` for an"
                f" average width of {100 * precision['wanted_width']:.1f} points"
            ),
        )


def render_status(status: dict[str, Any]) -> RenderableType:
    return facts(
        [
            ("Curves", listing(status["curves"]) or "none"),
            ("Judges", listing(status["judges"]) or "none"),
            *([("Shown", status["judge"])] if len(status["judges"]) > 1 else []),
            *count_facts(status["counts"]),
            *(_precision_facts(status["precision"]) if status["precision"] else []),
            *(
                [("Reported", f"{reports:,} golds or answers; see `review`, b, answer reported")]
                if (reports := status["answer_reports"])
                else []
            ),
            ("Next", status["next"]),
        ]
    )
