"""One-line bars. They repaint without laying the screen out again."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Footer, Static

from auditor.review.draft import Details, Draft
from auditor.review.session import Saved
from auditor.tui.phrases import line
from cot_audit_store.records import Label

DRAFT_KEYS = "e first wrong step · c note · o outline · w trace a number · / search"
GAP = 2  # cells, at least, before a corner


class Bar(Static):
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    _said = Content()
    _corners: Sequence[Content] = ()

    def say(self, *parts: Content) -> None:
        self._said = Content.assemble(*parts)
        self.update(self._with_corner(), layout=False)

    def _with_corner(self) -> Content:
        room = self.size.width - self._said.cell_length
        for text in self._corners:
            gap = room - text.cell_length
            if gap >= (GAP if self._said else 0):
                return Content.assemble(self._said, " " * gap, text)
        return self._said

    def set_corner(self, *texts: Content) -> None:
        """Keep the first of these that fits at the right end, whatever else is said."""
        self._corners = texts
        self.say(self._said)

    def on_resize(self) -> None:
        if self._corners:
            self.say(self._said)


class Keys(Footer):
    def __init__(self) -> None:
        super().__init__(compact=True, show_command_palette=False)


class DraftBar(Bar):
    def show(self, draft: Draft, saved: Label | None, may_label: bool) -> None:
        """Show the draft's details, and whether they differ from the person's `saved` label."""
        details = _details_text(draft)
        is_changed = saved is not None and Details.of(draft) != Details.of(saved)
        self.set_class(not details and not is_changed, "-empty")
        if is_changed:
            self.say(line(f"Not saved yet · {details or 'no step, kind or note'}", "$text-warning"))
        elif not details:
            self.say(line(DRAFT_KEYS if may_label else "", "dim"))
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
            self.say(line(f"{question} Press R for the rubric." if question else ""))
        else:  # in no colour, or it would pass for a verdict on the case above it
            self.say(line(f"Previous case saved as {last.label.verdict} · {keys}", "dim"))
