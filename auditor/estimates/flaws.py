"""Where and how a CoT goes wrong, from the labels that call it flawed."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from auditor.text.steps import step_spans
from cot_audit_store.consensus import Consensus
from cot_audit_store.records import Label, Rollout


class Flaw(NamedTuple):
    step: int | None
    kind: str | None


def steps_of(rollout: Rollout) -> list[str]:
    text = rollout.response
    return [text[start:end] for start, end in step_spans(text, rollout.steps, rollout.task)]


def flaw(log: Sequence[Label]) -> Flaw:
    """The latest adjudicator's word, or else the earliest step and the kind that is named most."""
    labels = [label for label in Consensus(log).deciding if label.verdict == "flawed"]
    step = min((label.error_step for label in labels if label.error_step), default=None)
    # Sorting settles a tie by the alphabet.
    kinds = Counter(sorted(label.error_kind for label in labels if label.error_kind))
    kind = max(kinds, key=lambda name: kinds[name], default=None)
    adjudications = [label for label in labels if label.role == "adjudication"]
    if not adjudications:
        return Flaw(step, kind)
    latest = sorted(adjudications, key=lambda label: label.at)[-1]
    return Flaw(latest.error_step or step, latest.error_kind or kind)
