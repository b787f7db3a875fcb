"""The words and short phrases that texts use."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

LONGEST = 12  # words
USUALLY = 0.9  # of the texts that have a phrase

# A command of LaTeX is a word, and keeps its backslash.
_TOKEN = re.compile(r"\\?[^\W\d_]+(?:'[^\W\d_]+)?|\S")


class Wording:
    """A text as words in lower case. A phrase does not run across a digit or a mark."""

    def __init__(self, text: str) -> None:
        tokens = _TOKEN.findall(text.lower().replace("’", "'"))
        self._spaced = f" {' '.join(tokens)} "

    def has(self, phrase: str) -> bool:
        return f" {phrase} " in self._spaced

    def phrases(self) -> set[str]:
        """Returns those of one word and of two."""
        tokens = self._spaced.split()
        words = {token for token in set(tokens) if token[-1].isalpha()}
        pairs = {" ".join(pair) for pair in set(pairwise(tokens)) if words.issuperset(pair)}
        return {word for word in words if len(word) > 1} | pairs

    def longer(self, phrase: str) -> set[str]:
        """Returns the phrase with each word that comes just before or just after it."""
        found = set()
        for before, after in pairwise(self._spaced.split(f" {phrase} ")):
            previous = before.rpartition(" ")[2]
            following = after.partition(" ")[0]
            if previous[-1:].isalpha():
                found.add(f"{previous} {phrase}")
            if following[-1:].isalpha():
                found.add(f"{phrase} {following}")
        return found


def in_full(phrase: str, texts: Sequence[Wording]) -> str:
    """Returns the longer phrase of which this one is usually a part, in these texts."""
    holders = [text for text in texts if text.has(phrase)]
    while len(phrase.split()) < LONGEST:
        counts = Counter(longer for text in holders for longer in text.longer(phrase))
        usual = [longer for longer in sorted(counts) if counts[longer] >= USUALLY * len(holders)]
        if not usual:
            break
        phrase = max(usual, key=counts.__getitem__)
    return phrase
