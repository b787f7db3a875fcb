"""Audit the LLM judge behind CoT-Pass@K. Programs import from here and nowhere else."""

from importlib import import_module
from typing import TYPE_CHECKING

from auditor.audit import Audit
from auditor.report.types import Comparison, ProbeResult, Report, Status
from auditor.review.cases import Case, Reveal
from cot_audit_judge.rubrics import Rubric
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge, Label, Vote

if TYPE_CHECKING:
    from auditor.importing.summary import ImportSummary
    from auditor.inference.dry_run import Cost
    from auditor.inference.improving import Improvement
    from auditor.inference.judge_run import JudgingSummary
    from auditor.inference.options import Progress
    from auditor.inference.sampling import SamplingSummary
else:

    def __getattr__(name: str) -> type:
        """These load on first use, since their modules bring numpy and aiohttp."""
        module = {
            "ImportSummary": "importing.summary",
            "Improvement": "inference.improving",
            "Cost": "inference.dry_run",
            "JudgingSummary": "inference.judge_run",
            "Progress": "inference.options",
            "SamplingSummary": "inference.sampling",
        }.get(name)
        if module is None:
            raise AttributeError(f"module 'auditor' has no attribute {name!r}")
        return getattr(import_module(f"auditor.{module}"), name)


__all__ = [
    "Audit",
    "AuditError",
    "Case",
    "Comparison",
    "Cost",
    "ImportSummary",
    "Improvement",
    "Judge",
    "JudgingSummary",
    "Label",
    "ProbeResult",
    "Progress",
    "Report",
    "Reveal",
    "Rubric",
    "SamplingSummary",
    "Status",
    "Vote",
]
