"""JSON Lines."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from store.errors import AuditError


def read_jsonl(path: Path, on_bytes: Callable[[int], None]) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            on_bytes(len(line))
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield f"line {number}", json.loads(text)
            except UnicodeDecodeError:
                raise AuditError(f"{path}, line {number}: not UTF-8. Save it as UTF-8.") from None
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise AuditError(f"{path}, line {number}: not valid JSON ({cause}).") from None
