"""What the demo adds to a review: cases to start with, and the sample's own labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Tour:
    first_cases: Sequence[str]  # no queue chose them, so their labels count as picked by hand
    key: Mapping[str, str]  # by rollout: the verdict that it was written to deserve
    add_sample_labels: Callable[[], object]
