"""The review screen for a single case that a lead chose. A verdict or escape closes it."""

from auditor.review.session import ReviewSession
from auditor.tui.phrases import line
from auditor.tui.screens.review import ReviewScreen

OF_A_QUEUE = ("queue", "browse", "dashboard", "undo", "edit", "votes")
ADJUDICATING = "Your verdict settles this case · esc goes back without one"
CHANGING = "A verdict replaces your label · esc saves a step, kind or note, and goes back"
ADDING = "Your verdict counts as one reading, and is not blind · esc goes back"


class OneCaseScreen(ReviewScreen):
    """It closes its session when it goes."""

    CSS = """
    OneCaseScreen #recent { display: none !important; }  /* they lead to other cases */
    OneCaseScreen.-short.-narrow .title { text-align: right; }
    """

    def __init__(self, session: ReviewSession, step: int) -> None:
        super().__init__(session)
        self._step = step
        self._last_at_opening = self._last_label

    @property
    def _last_label(self) -> str | None:
        return self.session.last.label.uid if self.session.last else None

    @property
    def has_labelled(self) -> bool:
        return self._last_label != self._last_at_opening

    def on_mount(self) -> None:
        self.call_after_refresh(self.cot.go_to_step, self._step)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in OF_A_QUEUE and super().check_action(action, parameters)

    def _show_title(self) -> None:
        session = self.session
        task = "Adjudication" if session.is_adjudication else "Your own label"
        self.title_bar.say(line(task, "bold"), line(f" · {session.annotator}"))

    def _show_keys(self) -> None:
        session = self.session
        if session.edited:
            self.last_bar.say(line(CHANGING))
        else:
            self.last_bar.say(line(ADJUDICATING if session.is_adjudication else ADDING))

    def _advance(self) -> None:
        if self.is_active:
            self.dismiss()

    def on_unmount(self) -> None:
        self.update_draft()
        self.session.close()
