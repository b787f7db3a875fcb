"""Knowing a file again that the audit stored when it was read in another way.

A rollout without an id is known by its curve, its problem and its response. If a file now gives
another value for one of these, its rollouts look new. With another benchmark they would even be
added as a second curve, and so count twice. So a row carries the values that it would have had
before. If the audit has the first such row with those values, the whole source is read that way.
"""

from collections.abc import Callable
from typing import Any

from auditor.rows.importing.summary import Notes

Values = dict[str, Any]

# In a row, the fields that version 0.1.0 read otherwise. It knew of no benchmark in some paths and
# lists of problems, added no options to a problem, and left some thinking out of a response.
FORMERLY = "(formerly)"
# In a row whose shuffled options were joined, the fields that it has without that.
LETTERED = "(lettered)"
# In such a row, the text that goes before the response and lists the options as its model saw them.
ORDER = "(order)"


class FormerReadings:
    """Chooses for one source the reading under which the audit has its rollouts."""

    def __init__(self, title: str, notes: Notes, is_stored: Callable[[Values], bool]) -> None:
        self._title = title
        self._notes = notes
        self._is_stored = is_stored
        self._is_in_use: dict[str, bool] = {}  # for each former reading, as its first row showed

    def as_stored(self, row: Values) -> Values:
        """Returns the row without its former fields, or with them in place of today's."""
        lettered: Values = row.pop(LETTERED, {})
        formerly: Values = row.pop(FORMERLY, {})
        order: str = row.pop(ORDER, "")
        if formerly:
            oldest = lettered | formerly  # version 0.1.0 joined no options either
            if self._uses(FORMERLY, row, oldest):
                return row | oldest
        if lettered and self._uses(LETTERED, row, lettered):
            return row | lettered
        return row | {ORDER: order}

    def _uses(self, reading: str, row: Values, fields: Values) -> bool:
        if reading not in self._is_in_use:
            self._is_in_use[reading] = self._is_stored(row | fields)
            if self._is_in_use[reading]:
                self._notes.say(
                    f"The audit has {self._title} with another {' and '.join(fields)} than it"
                    " would get now, and keeps that. To read it anew, `remove` the run first."
                )
        return self._is_in_use[reading]
