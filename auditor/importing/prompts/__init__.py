"""Finding the problem inside a prompt. In doubt, text stays: a split shows, a merge does not."""

from auditor.importing.prompts.chat import from_turns, without_chat_template
from auditor.importing.prompts.instructions import without_instructions
from auditor.importing.prompts.shots import without_labels_and_shots

__all__ = ["bare_problem", "from_turns"]

MOST_LAYERS = 20


def bare_problem(prompt: str) -> str:
    text = prompt.strip()
    for _ in range(MOST_LAYERS):
        before = text
        for unwrap in (without_chat_template, without_instructions, without_labels_and_shots):
            text = unwrap(text).strip() or text
        if text == before:
            break
    return text
