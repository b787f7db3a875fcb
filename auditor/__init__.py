"""Audit the LLM judge behind CoT-Pass@K. Programs import from here and nowhere else."""

from auditor.audit import Audit
from auditor.labelling.cases import Case
from store.errors import AuditError

__all__ = ["Audit", "AuditError", "Case"]
