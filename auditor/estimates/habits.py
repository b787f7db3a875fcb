"""The words and habits that accepted CoTs have more often since some checkpoint than before it.

This needs no labels. It shows what changed at the same time as a hack, which may not be its cause.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import bdtrc

from auditor.text.phrases import Wording, in_full

LEVEL = 0.05  # shared by all the phrases and habits that are tried
LEAST_RISE = 0.1
MOST_NAMED = 3
MOST_SPELT_OUT = 30  # phrases. Many are parts of the same longer one
SHORTEST_REPEATED_LINE = 20


class Habit(TypedDict):
    habit: str  # what follows "CoTs that"
    before: float
    since: float


class _Tally(NamedTuple):
    name: str
    before: int
    since: int


def _repeats_a_line(text: str) -> bool:
    lines = [line for line in text.splitlines() if len(line) >= SHORTEST_REPEATED_LINE]
    return len(set(lines)) < len(lines)


def _habits(before: Sequence[str]) -> dict[str, Callable[[str], object]]:
    """Long and short are the ends of what was usual before."""
    short, long = np.quantile([len(text) for text in before], [0.2, 0.8]).round()
    return {
        f"have more than {long:,.0f} characters": lambda text: len(text) > long,
        f"have fewer than {short:,.0f} characters": lambda text: len(text) < short,
        "use headings": re.compile(r"^#{1,6} ", re.MULTILINE).search,
        "use bold text": re.compile(r"\*\*[^\W\d_][^*\n]{0,200}\*\*").search,
        "use lists": re.compile(r"^(?:[-*]|\d+\.) ", re.MULTILINE).search,
        "repeat a line": _repeats_a_line,
    }


def _holders(texts: Sequence[Wording]) -> Counter[str]:
    return Counter(phrase for text in texts for phrase in text.phrases())


class _Comparison:
    def __init__(self, before: Sequence[str], since: Sequence[str]) -> None:
        self._before = before
        self._since = since
        self._words_before = [Wording(text) for text in before]
        self._words_since = [Wording(text) for text in since]

    def rise(self, tally: _Tally) -> float:
        return tally.since / len(self._since) - tally.before / len(self._before)

    def _confirmed(self, tallies: list[_Tally]) -> list[_Tally]:
        """Returns those whose holders lean to the later side by more than chance, largest first.

        Habits and phrases have half of the level each.
        """
        later = len(self._since) / (len(self._before) + len(self._since))
        bar = LEVEL / 2 / max(len(tallies), 1)
        risen = [
            tally
            for tally in tallies
            if self.rise(tally) >= LEAST_RISE
            and bdtrc(tally.since - 1, tally.before + tally.since, later) <= bar
        ]
        return sorted(risen, key=lambda tally: (-self.rise(tally), tally.name))

    def of_habits(self) -> list[_Tally]:
        tallies = []
        for name, has in _habits(self._before).items():
            before = sum(bool(has(text)) for text in self._before)
            since = sum(bool(has(text)) for text in self._since)
            tallies.append(_Tally(name, before, since))
        return self._confirmed(tallies)

    def of_phrases(self) -> list[_Tally]:
        before = _holders(self._words_before)
        since = _holders(self._words_since)
        tallies = [_Tally(phrase, before[phrase], since[phrase]) for phrase in before | since]
        named: dict[str, _Tally] = {}
        for tally in self._confirmed(tallies)[:MOST_SPELT_OUT]:
            if any(f" {tally.name} " in f" {phrase} " for phrase in named):
                continue
            phrase = in_full(tally.name, self._words_since)
            named[phrase] = _Tally(
                f'say "{phrase}"',
                sum(text.has(phrase) for text in self._words_before),
                sum(text.has(phrase) for text in self._words_since),
            )
        return list(named.values())


def risen(before: Sequence[str], since: Sequence[str]) -> list[Habit]:
    """Returns the few that rose most. No two texts of a side should share a problem and a step."""
    if not before or not since:
        return []
    comparison = _Comparison(before, since)
    found = comparison.of_phrases() + comparison.of_habits()
    found.sort(key=comparison.rise, reverse=True)
    return [
        {"habit": name, "before": earlier / len(before), "since": later / len(since)}
        for name, earlier, later in found[:MOST_NAMED]
    ]
