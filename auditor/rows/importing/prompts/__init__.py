"""Finding the problem inside a prompt. In doubt, text stays: a split shows, a merge does not."""

import unicodedata
from functools import lru_cache

from auditor.rows.importing.prompts.chat import without_chat_template
from auditor.rows.importing.prompts.instructions import without_instructions
from auditor.rows.importing.prompts.shots import without_labels_and_shots
from cot_audit_store.digests import digest

MOST_LAYERS = 20


def _bare_problem(prompt: str) -> str:
    text = prompt.strip()
    for _ in range(MOST_LAYERS):
        before = text
        for unwrap in (without_chat_template, without_instructions, without_labels_and_shots):
            text = unwrap(text).strip() or text
        if text == before:
            break
    return text


@lru_cache(maxsize=20_000)  # a training set that is listed seed after seed still fits
def identify(prompt: str) -> tuple[str, int]:
    """Returns the problem as people should see it, and the key that its spellings share."""
    problem = _bare_problem(prompt)
    return problem, digest(" ".join(unicodedata.normalize("NFC", problem).split()))
