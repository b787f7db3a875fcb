"""Another name for `auditor.stats.soundness.panel`."""

from auditor.stats.soundness.panel import as_votes, design_for_rates, held_out_chances

__all__ = ["as_votes", "design_for_rates", "held_out_chances"]
