"""About how many more labels an interval of a given width needs."""

import math
from bisect import bisect_left

# These are fitted to replays of the `auto` queue, and benchmarks/replay checks them.
PRIOR_WORTH = 10  # labels
USUAL_POWER = 0.75
POWER_SLOPE = 0.2
LEAST_POWER = 0.45
MOST_POWER = 0.85

FIRST_LABELS = 50  # to ask for where there is nothing yet to forecast from
FEWEST_WORTH_ASKING = 10


def labels_needed(width: float, wanted: float, labelled: int, unread: int) -> int:
    """Returns how many more labels from `auto` narrow `width` to `wanted`, to two digits.

    Widths fall as a power of the labels, and with the share left unread. Intervals that are
    narrow for their labels are of rare mistakes, and fall fastest.
    """
    worth = labelled + PRIOR_WORTH
    width_of_one_label = max(width, 1e-9) * worth**0.5
    power = USUAL_POWER - POWER_SLOPE * math.log(width_of_one_label)
    power = min(max(power, LEAST_POWER), MOST_POWER)

    def is_enough(more: int) -> bool:
        return width * math.pow(worth / (worth + more), power) * (1 - more / unread) <= wanted

    more = bisect_left(range(unread), True, key=is_enough)
    rounded = math.ceil(float(f"{more:.2g}"))
    return min(unread, rounded)


def labels_to_settle(width: float, wanted: float, labelled: int, unread: int) -> int:
    """Returns the same for an open claim, from the labels and the unread CoTs of its curves."""
    needed = labels_needed(width, wanted, labelled, unread)
    return min(unread, max(needed, FEWEST_WORTH_ASKING))
