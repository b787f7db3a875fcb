"""Chat templates, with their special tokens or as they read once those are dropped."""

import re
from collections.abc import Sequence

from auditor.rows.importing.prompts.instructions import without_instructions
from auditor.rows.importing.prompts.shots import stands_alone, without_labels_and_shots

_ROLE = r"system|developer|user|assistant|model"
_TURN = re.compile(
    rf"<\|im_start\|>({_ROLE})(?:<\|im_sep\|>)?|<\|start_header_id\|>({_ROLE})<\|end_header_id\|>"
    rf"|<start_of_turn>({_ROLE})|<\|start\|>({_ROLE})(?:<\|message\|>)?|<[|｜]({_ROLE})[|｜]>"
    r"|(\[/?INST\]|<</?SYS>>)",
    re.IGNORECASE,
)
# Llama's template leaves no line break before a role.
_BARE_TURN = re.compile(r"(?:^|\n)(system|user|assistant|model)(?:\n|$)|(user|assistant)(?:\n\n|$)")
_BARE_START = re.compile(r"(?:system|user)\n")
_BARE_END = re.compile(r"(?:assistant|\nmodel)\s*(?:<think>\s*(?:</think>)?)?$")
_ROLES = {"developer": "system", "model": "assistant", "<<sys>>": "system", "<</sys>>": "user"}
_ROLES |= {"[inst]": "user", "[/inst]": "assistant"}
_TOKEN = (
    r"<\|(?:im_end|eot_id|end|endoftext|begin_of_text)\|>|<end_of_turn>|</?s>|<bos>"
    r"|<｜(?:begin|end)▁of▁sentence｜>"
)
_EDGE_TOKENS = re.compile(rf"^(?:(?:{_TOKEN})\s*)+|(?:(?:{_TOKEN})\s*){{1,4}}$")
_NOT_MATHS = re.compile(
    r"^(?:Cutting Knowledge Date|Today Date|Knowledge cutoff|Current date):.*|^ *\d[.)] |\bR1\b",
    re.MULTILINE,
)
_MATHS = re.compile(r"[\d=]")
_END = 60  # the characters in which to look for the last role
FEWEST_SHOTS = 2  # one earlier exchange is as likely to be the first half of the problem


def without_chat_template(text: str) -> str:
    lacks_tokens = _BARE_START.match(text) and _BARE_END.search(text, max(0, len(text) - _END))
    pattern = _BARE_TURN if lacks_tokens else _TURN
    marks = list(pattern.finditer(text))
    if not marks:
        return _EDGE_TOKENS.sub("", text)
    roles = [_role_of(mark) for mark in marks]
    roles.insert(0, "system" if "user" in roles else "user")  # of the text before the first mark
    starts = [0] + [mark.end() for mark in marks]
    ends = [mark.start() for mark in marks] + [len(text)]
    turns = []
    for role, start, end in zip(roles, starts, ends, strict=True):
        words = _EDGE_TOKENS.sub("", text[start:end].strip())
        turns.append((role, words.strip()))
    return from_turns(turns)


def _role_of(mark: re.Match[str]) -> str:
    role = mark[mark.lastindex or 0].lower()
    return _ROLES.get(role, role)


def from_turns(turns: Sequence[tuple[str, str]]) -> str:
    """Returns a conversation's last question, with whatever earlier text it may depend on."""
    turns = [(_ROLES.get(role, role), words) for role, words in turns if words.strip()]
    asked = [index for index, (role, _) in enumerate(turns) if role == "user"]
    if not asked:
        return "\n\n".join(words for _, words in turns)
    question = turns[asked[-1]][1].strip()
    earlier = turns[: asked[-1]]
    unlabelled = without_labels_and_shots(question)
    is_alone = stands_alone(without_instructions(unlabelled.strip()))
    answers = [role for role, _ in earlier].count("assistant")
    are_all_answered = answers == len(asked) - 1
    are_examples = are_all_answered and (answers >= FEWEST_SHOTS or unlabelled != question)
    context = []
    for role, words in earlier:
        if role == "system":
            is_needed = _sets_the_problem(words, is_alone)
        else:
            is_needed = not (is_alone and are_examples)
        if is_needed:
            context.append(words)
    return "\n\n".join([*context, question])


def _sets_the_problem(system: str, question_stands_alone: bool) -> bool:
    rest = without_instructions(_NOT_MATHS.sub("", system).strip())
    if question_stands_alone:
        return bool(_MATHS.search(rest))
    return bool(rest)
