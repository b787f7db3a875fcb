"""Declaring keys, listing them, and telling a key that is held down from one that is pressed."""

from collections.abc import Iterable, Iterator
from math import inf
from typing import Any

from textual.app import App
from textual.binding import Binding, BindingType
from textual.events import Key

# The longest waits, in seconds, before a system repeats a key and before it does so again.
FIRST_REPEAT = 1.1
NEXT_REPEAT = 0.55
LATE_REPEAT = 2.5  # a system can be set to wait as long as this before the first repeat
STREAM = 0.2  # the repeats that follow come closer together than a finger's presses


def key(keys: str, action: str, meaning: str, footer: str | None = None) -> Binding:
    """With priority, Textual ends a key's action before it routes the next key.

    Without it, what is typed just after `c` would go to the screen and not into the note.
    """
    return Binding(keys, action, footer or meaning, bool(footer), priority=True, tooltip=meaning)


def key_lines(app: App[Any], bindings: Iterable[BindingType]) -> Iterator[str]:
    for binding in bindings:
        assert isinstance(binding, Binding)
        keys = " ".join(map(app.get_key_display, Binding.make_bindings([binding])))
        yield f"  {keys:<12}{binding.tooltip or binding.description}"


class Repeats:
    """A terminal sends a held key as presses: one, a pause, and then a stream.

    Nothing tells the first repeat from a second press but that it comes too soon for reading or,
    afterwards, that the stream follows it at once.
    """

    def __init__(self) -> None:
        self._key = ""
        self._pressed_at = 0.0
        self._held_until = 0.0  # before then, the same key counts as held
        self._may_be_late_repeat = False
        self.last_was_held = False  # the press before the latest passed, and should not have

    def may_be_held(self, press: Key) -> bool:
        """Take note of a press, and say whether it may come from a key that is held down."""
        is_same_key = press.key == self._key
        pause = press.time - self._pressed_at if is_same_key else inf
        is_held = is_same_key and press.time < self._held_until
        self.last_was_held = self._may_be_late_repeat and pause < STREAM

        self._key = press.key
        self._pressed_at = press.time
        self._may_be_late_repeat = not is_held and pause < LATE_REPEAT
        if is_held:
            self._held_until = max(self._held_until, press.time + NEXT_REPEAT)
        else:
            self._held_until = press.time + FIRST_REPEAT
        return is_held
