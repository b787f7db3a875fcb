"""The `cot-audit` command. Results go to standard output; progress and notes to standard error."""

from auditor.cli import exporting, importing, report, review, status
from auditor.cli.common import main

__all__ = ["exporting", "importing", "main", "report", "review", "status"]
