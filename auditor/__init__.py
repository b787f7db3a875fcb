"""Audit the LLM judge behind CoT-Pass@K. Programs import from here and nowhere else."""

from auditor.audit import Audit
from auditor.review.cases import Case
from cot_audit_store.errors import AuditError

__all__ = ["Audit", "AuditError", "Case"]
