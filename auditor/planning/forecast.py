"""About how many more labels an interval of a given width needs."""

import math
from bisect import bisect_left

PRIOR_WORTH = 10  # labels


def labels_needed(width: float, wanted: float, labelled: int, unread: int) -> int:
    """Under `auto`. The constants are fitted to replays, where benchmarks/replay checks them.

    Widths fall as a power of the labels, and with the share left unread. Intervals that are
    narrow for their labels are of rare mistakes, and fall fastest.
    """
    worth = labelled + PRIOR_WORTH
    power = min(max(0.75 - 0.2 * math.log(max(width, 1e-9) * worth**0.5), 0.45), 0.85)

    def is_enough(more: int) -> bool:
        return width * math.pow(worth / (worth + more), power) * (1 - more / unread) <= wanted

    more = bisect_left(range(unread), True, key=is_enough)
    return min(unread, math.ceil(float(f"{more:.2g}")))
