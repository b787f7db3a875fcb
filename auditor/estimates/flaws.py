"""Where and how a CoT goes wrong, from the labels that call it flawed."""

from collections import Counter
from typing import NamedTuple

from auditor.estimates.consensus import deciding_labels
from auditor.text.steps import step_spans
from cot_audit_store.records import Label, Rollout


class Flaw(NamedTuple):
    step: int | None
    kind: str | None


def steps_of(rollout: Rollout) -> list[str]:
    text = rollout.response
    return [text[start:end] for start, end in step_spans(text, rollout.steps, rollout.task)]


def flaw(log: list[Label]) -> Flaw:
    """An adjudicator's word, or else the earliest step and the kind named most."""
    labels = [label for label in deciding_labels(log) if label.verdict == "flawed"]
    rulings = sorted((label for label in labels if label.adjudicated), key=lambda label: label.at)
    steps = [label.error_step for label in labels if label.error_step]
    kinds = Counter(sorted(label.error_kind for label in labels if label.error_kind))
    step, kind = min(steps, default=None), max(kinds, key=kinds.__getitem__, default=None)
    if rulings:
        return Flaw(rulings[-1].error_step or step, rulings[-1].error_kind or kind)
    return Flaw(step, kind)
