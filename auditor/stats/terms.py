"""The words that figures are filed under. Nothing here loads numpy, so `status` can use them."""

from typing import Final, Literal, TypedDict, get_args

Rule = Literal["any", "majority", "all"]
RateRule = Literal["vote", Rule]  # a single vote has error rates too
Measure = Literal[Rule, "overridden", "audited"]  # whose word CoT-Pass@K takes

RULES: Final[tuple[Rule, ...]] = get_args(Rule)
RATE_RULES: Final[tuple[RateRule, ...]] = get_args(RateRule)
MEASURES: Final[tuple[Measure, ...]] = get_args(Measure)
UNREAD: Final = -1  # in place of a verdict of 1 for sound or 0 for flawed
VERDICT_WORDS: Final[dict[int, Literal["sound", "flawed"] | None]] = {
    1: "sound",
    0: "flawed",
    UNREAD: None,
}
PANEL: Final = "panel"  # the name of the judge that the labels train
MAJORITY: Final = "majority"  # the rule that speaks for a judge, where only one does


class Figure(TypedDict):
    """A value with its 95% interval. The three are equal where it is known."""

    estimate: float | None  # None: only a range can be given
    low: float
    high: float
