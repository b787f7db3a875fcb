"""Reading a TOML file that a person may have edited."""

import tomllib
from pathlib import Path
from typing import Any

from auditor.files import read_text
from cot_audit_store.errors import AuditError

QUOTING = "Put a text that has backslashes or several lines between three single quotes: '''."


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise AuditError(f"{path} is not valid TOML: {error}. {QUOTING}") from None
