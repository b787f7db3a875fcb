"""What a person has noted on a case before their verdict."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cot_audit_store.records import Label


class Details(NamedTuple):
    """What a label says beside its verdict."""

    error_step: int | None = None
    error_quote: str | None = None
    error_kind: str | None = None
    note: str | None = None

    @classmethod
    def of(cls, source: "Draft | Label") -> "Details":
        return cls(source.error_step, source.error_quote, source.error_kind, source.note)

    def fitting(self, verdict: str | None) -> "Details":
        """Return those that can go with the verdict. A sound CoT has no wrong step or kind."""
        if verdict == "sound":
            return Details(note=self.note)
        return self


@dataclass
class Draft:
    """How far the person has got with a case, and what goes with their verdict.

    The file keeps a draft under these field names.
    """

    step: int = 1
    error_step: int | None = None
    error_quote: str | None = None
    error_kind: str | None = None
    note: str | None = None
    saw_arithmetic: bool = False
    seconds: float = 0  # spent on it before it was last opened
    reading: str = ""  # which reading of the case this is; the first has no name
    folded: bool = False
    seen: list[int] = field(default_factory=list)  # the steps that were wholly on the screen

    def cleared(self) -> "Draft":
        """Return what is still worth knowing after the verdict."""
        return Draft(reading=self.reading, folded=self.folded, seen=self.seen)

    def with_details(self, details: Details) -> "Draft":
        return replace(self, **details._asdict())
