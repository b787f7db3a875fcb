"""When two texts are the same problem."""

import unicodedata
from functools import lru_cache

from store.digests import digest


@lru_cache(maxsize=4096)
def identify(prompt: str) -> tuple[str, int]:
    """The problem as people should see it, and the key that its other spellings share."""
    return prompt.strip(), digest(" ".join(unicodedata.normalize("NFC", prompt).split()))
