"""The menu of all queues."""

from textual.app import ComposeResult
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from auditor.tui.palette import QUEUE_TITLES
from auditor.tui.screens.dialogs import Dialog


class ChooseQueue(Dialog[str]):
    def compose(self) -> ComposeResult:
        options = [Option(title, id=queue) for queue, title in QUEUE_TITLES.items()]
        with self.box("Start a queue", "enter to start · esc to cancel"):
            yield OptionList(*options, compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(str(event.option_id))
