"""What only the end of an import shows, although it changes how the first rows are read.

Rows are stored as they come. If a later row shows that an earlier one was misread, the import is
thrown away and starts again, knowing what it has found out. So the order of rows never matters.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from auditor.rows.importing.choices import GoldStyles
from cot_audit_store.records import Curve

# Names a listing from one reading to the next: its number if it is stored, or else its source.
ListingName = int | str | None


class ReadAgain(Exception):
    """The sources must be read from their start."""


@dataclass
class Hindsight:
    must_read_again: bool = False
    gold_styles: GoldStyles = field(default_factory=GoldStyles)
    shuffled: set[int] = field(default_factory=set)  # questions whose options were shuffled
    shared_texts: set[int] = field(default_factory=set)  # each is the text of several problems
    prompt_opens_thinking: dict[Curve, bool] = field(default_factory=dict)
    # By a source's name and a curve as its rows state it: the run in which it was stored before.
    runs: dict[tuple[str, Curve], str] = field(default_factory=dict)
    # By a source's name and a curve: the listings whose rollouts it repeats, and for each, whether
    # the source is a new version of it.
    repeated: defaultdict[tuple[str, Curve], dict[ListingName, bool]] = field(
        default_factory=lambda: defaultdict(dict)
    )
