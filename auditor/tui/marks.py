"""The marks in the gutter of a CoT, and what each means."""

from collections.abc import Collection
from typing import NamedTuple


class Mark(NamedTuple):
    sign: str
    name: str  # short enough for a border
    meaning: str


FALSE = Mark("☒", "false sum", "A calculation here is false. The CoT may correct it later.")
WRONG = Mark("✗", "first wrong step", "The label names this as the first wrong step.")
SUSPECT = Mark("◆", "a vote objects", "One of the judge's votes faults this step.")
FAULTED = Mark("!", "faulted before", "You faulted this step in another CoT of this problem.")
DOUBTED = Mark(
    "?", "in a CoT you did not pass", "You read this step in a CoT that you did not pass."
)
TRUE = Mark("☑", "sums hold", "The underlined calculations hold. Nothing else was checked.")
READ = Mark("·", "read before", "You read this dim step in another CoT of this problem.")
MARKS = (FALSE, WRONG, SUSPECT, FAULTED, DOUBTED, TRUE, READ)  # the gravest first

SCORES = "A number to the left of a step's own is the score that the judge gave that step."
LEGEND = "\n".join([*(f"{mark.sign}  {mark.meaning}" for mark in MARKS), "", SCORES])


def names_of(signs: Collection[str]) -> list[str]:
    return [f"{mark.sign} {mark.name}" for mark in MARKS if mark.sign in signs]
