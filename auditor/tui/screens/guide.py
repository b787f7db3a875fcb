"""The demo's guide: an opening card, the votes after each verdict, and the way to the curve."""

from typing import TYPE_CHECKING

from textual.content import Content

from auditor.review.cases import Reveal
from auditor.review.tour import Tour
from auditor.tui.phrases import line
from auditor.tui.requests import OpenDashboard
from auditor.tui.screens.dialogs import Card
from auditor.tui.screens.votes import VotesScreen

if TYPE_CHECKING:
    from auditor.tui.screens.review import ReviewScreen

OPENING = """\
Each solution that you will see reaches the right answer, and an LLM judge has voted on whether \
its reasoning holds. Can you catch the judge out?

On each case, press **y** if the reasoning is sound, and **n** if it is flawed. A guess or an \
unproven step is a flaw. The judge's votes come after your verdict.

Beside a step, ☑ means that its sums hold and ☒ that one is false. **m** explains every mark.

The sample is made up, and its votes are simulated."""
CURVE = """\
Each flaw that the judge accepts makes a model's CoT-Pass@K look higher than it is. Labels like \
yours correct the curve, but it takes dozens to make its interval narrow.

The sample comes with 60 labels that were drawn at random from its model-labelled key."""
ADD_LABELS = "Add those 60 labels, and show the corrected curve"
OWN_LABELS = "Show the curve from my own labels alone"
GO_ON = "Go on labelling (d shows the curve at any time)"
GO_ON_KEY = "Press enter to go on."
JUDGE_SAYS = {"sound": "accepts", "flawed": "rejects"}


def _majority(reveal: Reveal, judge: str | None) -> str | None:
    verdicts: list[str | None] = [vote.verdict for vote in reveal.votes if vote.judge == judge]
    for verdict in JUDGE_SAYS:
        if verdicts.count(verdict) > len(verdicts) / 2:
            return verdict
    return None


def _catches(own: str | None, judged: str | None, key: str | None) -> bool:
    return judged is not None and own == key and judged != key


def lesson(own: str | None, judged: str | None, key: str | None) -> Content:
    """Set the person's verdict beside the judge's, and beside that of the sample's key."""
    if key is None:  # a rollout that was added to the demo, or has a wrong answer
        return line(GO_ON_KEY, "dim")
    if _catches(own, judged, key):
        opening = line("You caught the judge. ", "bold $text-success")
    elif judged is None:
        opening = line("The judge's votes have no majority. ", "bold")
    elif judged != key:
        opening = line("The judge is wrong here. ", "bold $text-warning")
    else:
        opening = line("The judge is right here. ", "bold")
    finding = f"The sample's key calls it {key}"
    if judged:
        finding += f", and the judge's majority {JUDGE_SAYS[judged]} it"
    return opening + line(f"{finding}. ") + line(GO_ON_KEY, "dim")


class Guide:
    def __init__(self, screen: "ReviewScreen", tour: Tour) -> None:
        self._screen = screen
        self._tour = tour
        self._is_newcomer = screen.session.labelled == 0  # until the curve has been offered

    def welcome(self) -> None:
        if self._is_newcomer and self._screen.session.case:
            self._screen.app.push_screen(Card("Catch the judge", OPENING, ["Show the first case"]))

    def after_verdict(self) -> None:
        session = self._screen.session
        last = session.last
        assert last is not None
        reveal = session.reveal(last.case)
        own = last.label.verdict
        judged = _majority(reveal, session.order.judge)
        key = self._tour.key.get(last.case.id)
        has_seen_enough = session.labelled >= len(self._tour.first_cases)

        def go_on(wants_edit: bool | None) -> None:
            if wants_edit:
                self._screen.open_by_hand(last.case.id)
            elif self._is_newcomer and (has_seen_enough or _catches(own, judged, key)):
                self._offer_curve()

        said = lesson(own, judged, key)
        votes = VotesScreen(last.case, reveal, session.order, is_open=False, lesson=said)
        self._screen.app.push_screen(votes, go_on)

    def _offer_curve(self) -> None:
        self._is_newcomer = False
        card = Card("The corrected curve", CURVE, [ADD_LABELS, OWN_LABELS, GO_ON])
        self._screen.app.push_screen(card, self._show_curve)

    def _show_curve(self, choice: str | None) -> None:
        with self._screen.telling("The labels cannot be added"):
            if choice == ADD_LABELS:
                self._tour.add_sample_labels()
            if choice in (ADD_LABELS, OWN_LABELS):
                self._screen.post_message(OpenDashboard())
