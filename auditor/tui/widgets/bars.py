"""One-line bars. They repaint without laying the screen out again."""

from textual.content import Content
from textual.widgets import Footer, Static

from auditor.review.session import Details, Draft, Saved
from auditor.tui.phrases import line, verdict_text
from cot_audit_store.records import Label

DRAFT_KEYS = "e first wrong step · c note · o outline · w trace a number · / search"


class Bar(Static):
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def say(self, *parts: Content) -> None:
        self.update(Content.assemble(*parts), layout=False)


class Keys(Footer):
    def __init__(self) -> None:
        super().__init__(compact=True, show_command_palette=False)


class DraftBar(Bar):
    def show(self, draft: Draft, saved: Label | None) -> None:
        """`saved` is the person's label on the case, which the draft would change."""
        step = draft.error_step and f"first wrong step: {draft.error_step}"
        parts = (step, draft.error_kind, draft.note and f"note: {draft.note}")
        said = " · ".join(part for part in parts if part)
        is_changed = saved is not None and Details.of(draft) != Details.of(saved)
        self.set_class(not said and not is_changed, "-empty")
        if is_changed:
            self.say(line(f"Not saved yet · {said or 'no step, kind or note'}", "$text-warning"))
        elif not said:
            self.say(line(DRAFT_KEYS, "dim"))
        elif saved:
            self.say(line(f"In your label · {said}"))
        else:
            self.say(line(f"Draft · {said}", "$text-warning"))


class LastBar(Bar):
    """Never says whether the judge agreed: that would teach people to follow it."""

    def show(self, last: Saved | None, question: str, keys: str) -> None:
        """`keys` names those that act on the last label."""
        if last is None:
            self.say(line(f"{question} Press R for the rubric. The votes are hidden.", "dim"))
        else:
            self.say(
                line("Saved " if last.just_now else "Your last label: "),
                verdict_text(last.label.verdict),
                line(f" · {keys}", "dim"),
            )
