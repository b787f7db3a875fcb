"""One-line bars. They repaint without laying the screen out again."""

from textual.content import Content
from textual.widgets import Footer, Static

from auditor.review.session import Draft, Saved
from auditor.tui.phrases import line, verdict_text


class Bar(Static):
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def say(self, *parts: Content) -> None:
        self.update(Content.assemble(*parts), layout=False)


class Keys(Footer):
    def __init__(self) -> None:
        super().__init__(compact=True, show_command_palette=False)


class DraftBar(Bar):
    def show(self, draft: Draft) -> None:
        step = draft.error_step and f"first wrong step: {draft.error_step}"
        parts = (step, draft.error_kind, draft.note and f"note: {draft.note}")
        said = " · ".join(part for part in parts if part)
        hint = "e first wrong step · c note · o outline · w trace a number · / search"
        self.set_class(not said, "-empty")
        self.say(line(said, "$text-warning") if said else line(hint, "dim"))


class LastBar(Bar):
    """Never says whether the judge agreed: that would teach people to follow it."""

    def show(self, last: Saved | None, question: str) -> None:
        if last is None:
            self.say(line(f"{question} Press R for the rubric. The votes are hidden.", "dim"))
        else:
            keys = line(" · u undo · E edit · v votes", "dim")
            self.say(
                line("Saved " if last.just_now else "Your last label: "),
                verdict_text(last.label.verdict),
                keys,
            )
