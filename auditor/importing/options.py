"""What a caller may say about an import. Each option is a flag of `cot-audit import`."""

import math
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TypedDict

from auditor.options import check_keywords
from auditor.rowformat.columns import MAPPABLE
from auditor.rowformat.fields import LARGEST
from cot_audit_store.errors import AuditError


class ImportOptions(TypedDict, total=False):
    # These three stand in place of what the rows say.
    run: str | None
    benchmark: str | None
    checkpoint: int | None
    problems: str | PathLike[str] | Sequence[str | PathLike[str]] | None
    fields: Mapping[str, str]  # our field -> its column, such as "a.b"; "" for none
    template: str | None  # a prompt with `{problem}` in it
    scorer: str | None
    sheet: str | None
    skip_cut_line: bool
    attach: bool  # add only votes and labels
    # Whose verdicts a `verdict` or `human_verdict` column holds.
    annotator: str | None
    judge: str | None
    threshold: float | None  # the lowest score of a sound vote
    random_sample: bool
    on_progress: Callable[[int, int], None]  # bytes read, and bytes in all


def check_options(options: ImportOptions) -> ImportOptions:
    check_keywords(options, ImportOptions)
    if unknown := options.get("fields", {}).keys() - MAPPABLE:
        raise AuditError(f"--field cannot set {min(unknown)!r}. It can set: {', '.join(MAPPABLE)}.")
    if (template := options.get("template")) and template.count("{problem}") != 1:
        raise AuditError("--template must hold {problem} once, where the problem stands.")
    for name in ("run", "benchmark", "annotator", "judge"):
        if not str(options.get(name)).strip():
            raise AuditError(f"--{name} needs a name.")
    if (options.get("checkpoint") or 0) >= LARGEST:
        raise AuditError("--checkpoint must be a training step.")
    if not math.isfinite(options.get("threshold") or 0):
        raise AuditError("--threshold must be a number.")
    return options
