"""A language model reads the whole CoT, once for each vote. This is the paper's judge."""

from cot_audit_judge.methods.method import Method

METHOD = Method(votes=3)
