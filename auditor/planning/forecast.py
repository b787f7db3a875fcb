"""About how many more labels an interval of a given width needs."""

import math

# Under `auto`, the mean width of the curves' intervals falls as this power of the labels;
# benchmarks/estimator.py measures how far off the forecast is.
DECAY = 0.6
PRIOR_WORTH = 10  # labels


def labels_needed(width: float, wanted: float, labelled: int, unread: int) -> int:
    if wanted >= width:
        return 0
    worth = labelled + PRIOR_WORTH
    more = worth * (width / wanted) ** (1 / DECAY) - worth
    more *= unread / (unread + more)  # the last labels of a small audit do the most
    return min(unread, math.ceil(float(f"{more:.2g}")))
