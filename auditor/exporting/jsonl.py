"""JSON Lines."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO


def write_jsonl(rows: Iterable[Mapping[str, Any]], file: BinaryIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
    for row in rows:
        line = encode(row)
        if not line.isascii():  # str.splitlines would end a line at these
            for mark in "\x85\u2028\u2029":
                line = line.replace(mark, f"\\u{ord(mark):04x}")
        file.write(line.encode() + b"\n")
