"""When two texts are the same problem."""

import unicodedata
from functools import lru_cache

from auditor.importing.prompts import bare_problem
from cot_audit_store.digests import digest


@lru_cache(maxsize=20_000)  # a training set that is listed seed after seed still fits
def identify(prompt: str) -> tuple[str, int]:
    """The problem as people should see it, and the key that its other spellings share."""
    problem = bare_problem(prompt)
    return problem, digest(" ".join(unicodedata.normalize("NFC", problem).split()))
