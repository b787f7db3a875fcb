"""Each correct rollout's probability of being sound, which the file keeps until it changes.

A fit takes longer than all the rest of a small export, and a review has just made one.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cot_audit_store import cache
from cot_audit_store.database import Database

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis

NAME = "p_sound"
SCALE = 10_000  # chances are kept as whole numbers, which take less room
UNKNOWN = -1


class Chances:
    """The chances in the file as it stands when this is made."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._version = db.version()
        self._scaled: list[int] = []  # by each rollout's number

    def keep(self, analysis: "Analysis") -> None:
        import numpy as np

        numbers = analysis.snapshot.numbers
        scaled = np.full(int(numbers.max(initial=0)) + 1, UNKNOWN)
        if analysis.soundness:
            chance = (SCALE * analysis.soundness.chance.astype(float)).round()
            scaled[numbers] = np.nan_to_num(chance, nan=UNKNOWN)
        self._scaled = scaled.tolist()
        cache.put(self._db, NAME, self._version, self._scaled)

    def load(self, analyse: Callable[[], "Analysis"]) -> None:
        self._scaled = cache.get(self._db, NAME, self._version) or []
        if not self._scaled:
            self.keep(analyse())

    def of(self, number: int) -> float | None:
        scaled = self._scaled[number] if number < len(self._scaled) else UNKNOWN
        return None if scaled == UNKNOWN else scaled / SCALE
