"""What a caller may say about an import. Each option is a flag of `cot-audit import`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from auditor.rows.format.columns import MAPPABLE
from auditor.rows.format.fields import LARGEST
from cot_audit_judge.tasks import task_named
from cot_audit_store.errors import AuditError, Option


@dataclass(frozen=True)
class ImportOptions:
    # These four stand in place of what the rows say.
    run: str | None = None
    benchmark: str | None = None
    checkpoint: int | None = None
    task: str | None = None
    problems: str | PathLike[str] | Sequence[str | PathLike[str]] = ()
    fields: Mapping[str, str] = field(default_factory=dict)  # our field -> "a.b", or "" for none
    template: str | None = None  # a prompt with `{problem}` in it
    scorer: str | None = None
    sheet: str | None = None
    skip_cut_line: bool = False
    attach: bool = False  # add only votes and labels
    update: bool = False  # apply what differs from the stored rollouts
    # Whose verdicts a `verdict` or `human_verdict` column holds.
    annotator: str | None = None
    judge: str | None = None
    threshold: float | None = None  # the lowest score of a sound vote
    random_sample: bool = False
    # Only `watch` sets these three.
    part: str | None = None  # the folder that tells verl's training batches from its validation
    keep: int | None = None  # the most problems of each curve
    is_watched: bool = False  # a step of training: what its file no longer has is set aside unasked
    on_progress: Callable[[int, int], None] | None = None  # bytes read, and bytes in all
    confirm: Callable[[str], bool] | None = None  # asked before a doubtful import ends

    def __post_init__(self) -> None:
        if self.task is not None:
            task_named(self.task)
        unknown = self.fields.keys() - MAPPABLE
        if unknown:
            raise AuditError(
                Option("fields"),
                f" cannot set {min(unknown)!r}. It can set: {', '.join(MAPPABLE)}.",
            )
        if self.template and self.template.count("{problem}") != 1:
            raise AuditError(
                Option("template"), " must hold {problem} once, where the problem stands."
            )
        for name in ("run", "benchmark", "annotator", "judge"):
            if not str(getattr(self, name)).strip():
                raise AuditError(Option(name), " needs a name.")
        if (self.checkpoint or 0) >= LARGEST:
            raise AuditError(Option("checkpoint"), " must be a training step.")
        if not math.isfinite(self.threshold or 0):
            raise AuditError(Option("threshold"), " must be a number.")

    @property
    def problem_files(self) -> list[Path]:
        given = self.problems
        return [Path(given)] if isinstance(given, str | PathLike) else list(map(Path, given))
