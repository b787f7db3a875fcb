"""Repairs for the exports of version 0.1.0, which wrote file format 2."""

from dataclasses import replace
from typing import TYPE_CHECKING

from auditor.text.steps import step_at, step_spans
from cot_audit_judge.tasks import DEFAULT_TASK
from cot_audit_store.records import Label, Rollout

if TYPE_CHECKING:
    from auditor.rows.format.header import Header

VERSION = 2


def upgraded(header: "Header") -> "Header":
    """Returns the header as today's format would have it."""
    # Each kind of probe was listed as a judge.
    judges = [judge for judge in header.judges if "probe" not in judge.settings]
    # The rubric in force was not named, but the rubrics were listed in the order they were set.
    rubric = next(reversed(header.rubrics), None)
    # Trying more votes on one rollout raised a judge's number of votes for all of them.
    overstated = frozenset(judge.name for judge in judges if judge.model)
    return replace(header, judges=judges, rubric=rubric, overstated_votes=overstated)


def with_step_recounted(label: Label, rollout: Rollout) -> Label:
    """Returns an exported label with its `error_step` counted as the rollout's task counts steps.

    Format 2 had no tasks, and so counted steps inside a block of code too. This repair needs the
    rollout's task, so it waits until the row has been matched with its rollout.
    """
    if rollout.task == DEFAULT_TASK or not label.uid or not label.error_step:
        return label
    old_spans = step_spans(rollout.response, rollout.steps)
    if label.error_step > len(old_spans):
        return label
    start = old_spans[label.error_step - 1][0]
    spans = step_spans(rollout.response, rollout.steps, rollout.task)
    return replace(label, error_step=step_at(spans, start))
