"""A task's words, and figures as they are printed, which is how findings are decided."""

from collections.abc import Sequence
from typing import NamedTuple

from auditor.report.types import RolloutTotals
from auditor.stats.terms import Figure
from cot_audit_judge.tasks import TASKS

NO_FIGURE = "–"


class Words(NamedTuple):
    cot: str  # what is judged
    candidate: str  # a rollout that is to be judged
    has_answers: bool


def words_for(tasks: Sequence[str]) -> Words:
    """Where tasks differ, the general words."""
    nouns = {TASKS[name].noun for name in tasks}
    cot = nouns.pop() if len(nouns) == 1 else "CoT"
    has_answers = not tasks or any(TASKS[name].answers != "none" for name in tasks)
    return Words(cot, "correct rollout" if has_answers else cot, has_answers)


def judged_so_far(counts: RolloutTotals) -> str:
    """To follow an error rate, which says nothing of the rollouts that have no vote."""
    judged = f", on the {counts['judged']:,} of {counts['correct']:,} judged so far"
    return judged if counts["not_judged"] else ""


def shown(
    figure: Figure | None, form: str = "z.1f", scale: float = 100, *, interval: bool = True
) -> str:
    """A figure in percent: `33.0` if known, `33.0 [31.2, 35.1]`, or a range `31.2 to 35.1`."""
    if figure is None:
        return NO_FIGURE
    low, high = (format(scale * end, form) for end in (figure["low"], figure["high"]))
    if figure["low"] == figure["high"]:
        return low
    if figure["estimate"] is None:
        return f"{low} to {high}"
    estimate = format(scale * figure["estimate"], form)
    return f"{estimate} [{low}, {high}]" if interval else f"~{estimate}"


def decimal(figure: Figure | None) -> str:
    return shown(figure, "z.2f", 1)


def percent(share: float) -> float:
    """The number that `shown` prints."""
    return round(100 * share, 1)


def apart(one: Figure, other: Figure) -> bool:
    """The intervals that `shown` prints do not overlap."""
    return percent(max(one["low"], other["low"])) > percent(min(one["high"], other["high"]))


def _decimals(difference: Figure) -> int:
    """As many as show on which side of zero each end lies."""
    ends = [100 * end for end in (difference["low"], difference["high"]) if end]
    return next((places for places in (1, 2, 3) if all(round(end, places) for end in ends)), 1)


def signed(difference: Figure | None) -> str:
    """In points."""
    return shown(difference, f"+z.{_decimals(difference)}f") if difference else NO_FIGURE


def sign(difference: Figure) -> int:
    """1 or -1 where the interval that `signed` prints lies above or below zero, and else 0."""
    places = _decimals(difference)
    low, high = (round(100 * end, places) for end in (difference["low"], difference["high"]))
    return (low > 0) - (high < 0)


def with_unit(text: str, unit: str) -> str:
    """`33.0%`, `33.0% [31.2, 35.1]`, or `between 31.2 and 35.1%`."""
    if " to " in text:
        return f"between {text.replace(' to ', ' and ')}{unit}"
    return text.replace(" [", f"{unit} [") if " [" in text else text + unit


def in_percent(figure: Figure | None) -> str:
    return with_unit(shown(figure), "%")


def in_points(difference: Figure | None) -> str:
    return with_unit(signed(difference), " points")
