"""What every screen with a CoT on it can do: move through it, fold it, and show its source."""

from typing import ClassVar, TypeVar

from textual.binding import BindingType
from textual.content import Content
from textual.screen import Screen

from auditor.review.cases import Case
from auditor.text.outline import (
    Turn,
    as_number,
    borrowed_number,
    first_result,
    number_pattern,
    turns,
)
from auditor.tui.keys import key
from auditor.tui.phrases import gold_text, line, one_line
from auditor.tui.reader.painter import Annotations
from auditor.tui.reader.widget import Reader
from auditor.tui.screens.dialogs import Ask, Outline
from auditor.tui.widgets.votes import Votes
from cot_audit_judge.tasks import task_named

T = TypeVar("T")


class ReadingScreen(Screen[T]):
    AUTO_FOCUS = "#cot"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "search", "Search the text"),
        key("right_square_bracket", "match(False)", "Next match"),
        key("left_square_bracket", "match(True)", "Previous match"),
        key("o", "outline", "Outline of the doubts, other ways and answers"),
        key("right_curly_bracket", "turn(1)", "Next turn of the outline"),
        key("left_curly_bracket", "turn(-1)", "Previous turn of the outline"),
        key("colon", "go_to_step", "Go to a step by its number"),
        key("w", "trace", "Where the answer first appears; again for a number behind it"),
        key("t", "fold", "Fold or unfold the thinking"),
        key("r", "raw", "Show the source, or the drawn text and maths"),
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
        self._shown: Case | None = None
        self._turns: list[Turn] | None = None
        self._traced = 0, ""  # the step that a number was traced to, and what to say there

    def show_cot(self, case: Case, remark: Content | str = "") -> None:
        noun = task_named(case.task).noun.replace("CoT", "chain of thought")
        self.cot.border_title = line(noun.capitalize()) + remark
        self.cot.show(case.response, case.steps, case.task)
        self._shown, self._turns, self._traced = case, None, (0, "")

    def position(self) -> list[str]:
        """What the CoT's lower border says."""
        cot, (match, matches) = self.cot, self.cot.match_position
        parts: list[object] = [self._traced[0] == cot.step and self._traced[1], cot.raw and "raw"]
        parts.append(matches and f"match {match} of {matches} ([ and ])")
        parts.append(cot.numbered and cot.step_count and f"step {cot.step} of {cot.step_count}")
        return [str(part) for part in parts if part]

    def show_position(self) -> None:
        self.cot.border_subtitle = line(" · ".join(self.position()))

    def annotations(self) -> Annotations:
        own = {self.error_step: "✗"} if self.error_step else {}
        return Annotations(dict.fromkeys(self.votes.suspects, "◆") | own, self.votes.step_scores)

    def mark_steps(self) -> None:
        self.cot.annotate(self.annotations())

    def turns(self) -> list[Turn]:
        if self._turns is None:
            self._turns = turns(self.cot.text, self.cot.spans)
        return self._turns

    def _read_from(self, step: int | None) -> None:
        if step:
            self.cot.read_on_from(max(1, min(step, self.cot.step_count)))

    async def action_outline(self) -> None:
        if found := self.turns():
            await self.app.push_screen(Outline(found, self.cot.step), self._read_from)
        else:
            self.notify("This text goes straight on: it has no turns.", timeout=2)

    def action_turn(self, direction: int) -> None:
        steps = [turn.step for turn in self.turns()][::direction]
        self._read_from(next((s for s in steps if (s - self.cot.step) * direction > 0), None))

    async def action_go_to_step(self) -> None:
        def go(text: str | None) -> None:
            self._read_from(int(text[:9]) if text and text.isdecimal() else None)

        await self.app.push_screen(Ask(f"Go to step, from 1 to {self.cot.step_count}"), go)

    def action_trace(self) -> None:
        """To the answer's first appearance, then to where it is first a result, then on back."""
        case, cot, start = self._shown, self.cot, 1
        assert case is not None
        wanted = (case.answer or case.gold) if task_named(case.task).has_gold else None
        again, answer = self._traced[0] == cot.step, as_number(wanted or "")
        is_at_answer = again and answer and self._traced[1].startswith(f"{answer} first")
        result = first_result(cot.text, cot.spans, answer) if answer and is_at_answer else None
        if result and result > cot.step:
            start = result
        elif cot.step_count and (again or not wanted):
            wanted, start = borrowed_number(cot.text, cot.spans, cot.step, case.problem) or ("", 0)
        if not wanted:
            self._traced = 0, ""
            self.notify("This step takes no number from an earlier one.", timeout=2)
            return
        shown = as_number(wanted) or gold_text(wanted)
        if cot.search(number_pattern(shown) if as_number(wanted) else shown, start):
            verb = "first appears" if cot.match_position[0] == 1 else "is computed"
            self._traced = cot.step, f"{shown[:20]} {verb} here"
        else:
            self.notify(f"{one_line(shown)} appears nowhere.", markup=False, timeout=3)
        self.show_position()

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
