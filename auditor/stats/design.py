"""Another name for `auditor.stats.soundness.design`."""

from auditor.stats.soundness.design import Design

__all__ = ["Design"]
