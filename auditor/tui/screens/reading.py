"""What every screen with a CoT on it can do: search it, fold it, and show its source."""

from typing import ClassVar, TypeVar

from textual.binding import BindingType
from textual.content import Content
from textual.screen import Screen

from auditor.review.cases import Case
from auditor.tui.keys import key
from auditor.tui.phrases import line
from auditor.tui.reader.widget import Reader
from auditor.tui.screens.dialogs import Ask
from auditor.tui.widgets.votes import Votes
from cot_audit_judge.tasks import task_named

T = TypeVar("T")


class ReadingScreen(Screen[T]):
    AUTO_FOCUS = "#cot"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "search", "Search the text"),
        key("right_square_bracket", "match(False)", "Next match"),
        key("left_square_bracket", "match(True)", "Previous match"),
        key("t", "fold", "Fold or unfold the thinking"),
        key("r", "raw", "Show the LaTeX source, or the maths"),
        key("i", "next_issue", "Go to the next step that the judge faults (◆)"),
        key("right,l", "judge(1)", "Show the next judge's votes"),
        key("left,h", "judge(-1)", "Show the previous judge's votes"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.cot = Reader(id="cot", classes="pane")
        self.votes = Votes()
        self.error_step: int | None = None
        self.just_searched = False

    def show_cot(self, case: Case, remark: Content | str = "") -> None:
        noun = task_named(case.task).noun.replace("CoT", "chain of thought")
        self.cot.border_title = line(noun.capitalize()) + remark
        self.cot.show(case.response, case.steps, case.task)

    def show_position(self) -> None:
        cot, (match, matches) = self.cot, self.cot.match_position
        parts = [matches and f"match {match} of {matches} ([ and ])", cot.raw and "raw"]
        parts.append(cot.numbered and cot.step_count and f"step {cot.step} of {cot.step_count}")
        cot.border_subtitle = line(" · ".join(str(part) for part in parts if part))

    def mark_steps(self) -> None:
        own = {self.error_step: "✗"} if self.error_step else {}
        self.cot.mark(dict.fromkeys(self.votes.suspects, "◆") | own, self.votes.step_scores)

    def on_votes_chosen(self) -> None:
        self.mark_steps()

    def action_judge(self, direction: int) -> None:
        judges = self.votes.judges
        if judges.option_count:
            judges.highlighted = ((judges.highlighted or 0) + direction) % judges.option_count

    def on_reader_moved(self) -> None:
        self.show_position()

    async def action_search(self) -> None:
        def search(query: str | None) -> None:
            if query is not None and not self.cot.search(query) and query:
                self.notify("No match.", timeout=2)
            self.just_searched = bool(query and self.cot.match_position[1] > 1)
            self.show_position()

        await self.app.push_screen(Ask("Search"), search)

    def action_match(self, backwards: bool) -> None:
        self.cot.next_match(backwards)
        self.just_searched = False
        self.show_position()

    def action_fold(self) -> None:
        if not self.cot.has_thinking:
            self.notify("There is no thinking to fold.", timeout=2)
        self.cot.toggle_thinking()

    def action_raw(self) -> None:
        raw = not self.cot.raw
        for reader in self.query(Reader):
            reader.raw = raw
        self.show_position()

    def action_next_issue(self) -> None:
        if suspects := self.votes.suspects:
            self.cot.go_to_step(next((s for s in suspects if s > self.cot.step), suspects[0]))
