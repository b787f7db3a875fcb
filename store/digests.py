"""Fingerprints of content. Stored files hold them, so the recipe must never change."""

from hashlib import sha256


def digest(*parts: object) -> int:
    """63 bits, which fit an SQLite integer."""
    data = "\x1f".join(map(str, parts)).encode()
    return int.from_bytes(sha256(data).digest()[:8]) >> 1


def short_id(*parts: object) -> str:
    return f"{digest(*parts):016x}"
