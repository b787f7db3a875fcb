"""The rows of an outline, in its dialog and in its pane."""

from functools import lru_cache

from textual.content import Content

from auditor.text.outline import Turn
from auditor.tui.phrases import line
from auditor.tui.reader.document import drawn

KEY_TURNS = ("answer", "reply", "false")


@lru_cache(maxsize=256)
def turn_text(turn: Turn) -> Content:
    style = "bold" if turn.kind in KEY_TURNS else "dim"
    if turn.kind == "false":
        style = "bold $text-error"
    kind = line(f"{turn.kind:<10}", style)
    return line(f"{turn.step:>4} ", "dim") + kind + line(drawn(turn.text))
