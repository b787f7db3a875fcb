"""One-line bars. They repaint without laying the screen out again."""

from textual.content import Content
from textual.widgets import Footer, Static

from auditor.review.draft import Details, Draft
from auditor.review.session import Saved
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
        """Show the draft's details, and whether they differ from the person's `saved` label."""
        details = _details_text(draft)
        is_changed = saved is not None and Details.of(draft) != Details.of(saved)
        self.set_class(not details and not is_changed, "-empty")
        if is_changed:
            self.say(line(f"Not saved yet · {details or 'no step, kind or note'}", "$text-warning"))
        elif not details:
            self.say(line(DRAFT_KEYS, "dim"))
        elif saved:
            self.say(line(f"In your label · {details}"))
        else:
            self.say(line(f"Draft · {details}", "$text-warning"))


def _details_text(draft: Draft) -> str:
    parts = []
    if draft.error_step:
        parts.append(f"first wrong step: {draft.error_step}")
    if draft.error_kind:
        parts.append(draft.error_kind)
    if draft.note:
        parts.append(f"note: {draft.note}")
    return " · ".join(parts)


class LastBar(Bar):
    """Shows the last verdict, but not whether the judge agreed: people would learn to follow it."""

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
