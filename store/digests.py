"""Fingerprints of content. Stored files hold them, so the recipe must never change."""

from hashlib import sha256

from cot_audit_store.records import Curve


def digest(*parts: object) -> int:
    """63 bits, which fit an SQLite integer."""
    data = "\x1f".join(map(str, parts)).encode()
    return int.from_bytes(sha256(data).digest()[:8]) >> 1


def short_id(*parts: object) -> str:
    return f"{digest(*parts):016x}"


def made_id(source: str, curve: Curve, problem_key: int, content: int, occurrence: int) -> str:
    """The id of a rollout whose row has none. `occurrence` counts its copies in the source.

    One problem's ids lie together in the index, and no spreadsheet reads one as a number.
    """
    return f"r{problem_key >> 43:05x}-{digest(source, *curve, content, occurrence) >> 7:014x}"
