"""Another name for `auditor.stats.votes.imputation`."""

from auditor.stats.votes.imputation import (
    Cells,
    curves_with_a_verdict,
    judged_successes,
    usual_votes,
)

__all__ = ["Cells", "curves_with_a_verdict", "judged_successes", "usual_votes"]
