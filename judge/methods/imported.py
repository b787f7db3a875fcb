"""Votes that were cast elsewhere, and came without their judge's definition."""

from cot_audit_judge.methods.method import Method

METHOD = Method("Its votes were imported, with no record of the model or the prompt.")
