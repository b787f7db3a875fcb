"""What one screen may ask of the app. The screens do not import each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.message import Message


@dataclass
class OpenCases(Message):
    """List the cases behind a number. The list has exactly these rollouts, in this order."""

    title: str
    ids: Sequence[str]
    judge: str | None  # whose votes and reasons to show


@dataclass
class StartQueue(Message):
    queue: str


class OpenDashboard(Message):
    pass


class GoBack(Message):
    """Escape was pressed on the review screen, and had nothing to do there."""
