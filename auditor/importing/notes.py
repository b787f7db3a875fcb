"""What an import has to say besides its counts."""

from collections import Counter


class Notes:
    """Each remark is made once. One about single rows carries their number and the first."""

    def __init__(self) -> None:
        self._first: dict[str, str | None] = {}
        self._counts: Counter[str] = Counter()

    def say(self, remark: str) -> None:
        self._first.setdefault(remark, None)

    def count(self, remark: str, example: str) -> None:
        self._first.setdefault(remark, example)
        self._counts[remark] += 1

    def sentences(self) -> list[str]:
        return [self._sentence(remark, first) for remark, first in self._first.items()]

    def _sentence(self, remark: str, first: str | None) -> str:
        count = self._counts[remark]
        return f"{remark}: {count:,} ({'first: ' * (count > 1)}{first})." if count else remark
