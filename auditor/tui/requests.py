"""What one screen may ask of the app. The screens do not import each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.message import Message

from auditor.review.browsing import Listing
from auditor.review.cases import Case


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


@dataclass
class OpenCase(Message):
    """Show a lead the whole of one case, with its votes."""

    rollout_id: str
    listing: Listing  # which says who is looking, and whose votes come first


@dataclass
class OpenPair(Message):
    """Set a rollout beside the others of its problem."""

    rollout_id: str
    listing: Listing  # which says how much the person may see of each


@dataclass
class LabelCase(Message):
    """Let a lead give a verdict on one case, outside any queue."""

    case: Case
    step: int  # where they are reading
    judge: str | None
    to_adjudicate: bool
    ended: Callable[[bool], None]  # is told whether a label was written
