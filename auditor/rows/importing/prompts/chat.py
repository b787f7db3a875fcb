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
FEWEST_SHOTS = 2  # one earlier exchange is as likely to be the first half of the problem


def without_chat_template(text: str) -> str:
    bare = _BARE_START.match(text) and _BARE_END.search(text, max(0, len(text) - 60))
    marks = list((_BARE_TURN if bare else _TURN).finditer(text))
    if not marks:
        return _EDGE_TOKENS.sub("", text)
    roles = [str(mark[mark.lastindex or 0]).lower() for mark in marks]
    roles = [_ROLES.get(role, role) for role in roles]
    starts = [0, *(mark.end() for mark in marks)]
    ends = [*(mark.start() for mark in marks), len(text)]
    spoken = [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]
    turns = zip(["system" if "user" in roles else "user", *roles], spoken, strict=True)
    return from_turns([(role, _EDGE_TOKENS.sub("", words).strip()) for role, words in turns])


def from_turns(turns: Sequence[tuple[str, str]]) -> str:
    """The last question of a conversation, with whatever earlier text it may depend on."""
    turns = [(_ROLES.get(role, role), words) for role, words in turns if words.strip()]
    asked = [index for index, (role, _) in enumerate(turns) if role == "user"]
    if not asked:
        return "\n\n".join(words for _, words in turns)
    question, earlier = turns[asked[-1]][1].strip(), turns[: asked[-1]]
    unlabelled = without_labels_and_shots(question)
    alone = stands_alone(without_instructions(unlabelled.strip()))
    shots = sum(role == "assistant" for role, _ in earlier)
    are_examples = shots == len(asked) - 1 and (shots >= FEWEST_SHOTS or unlabelled != question)
    context = [
        words
        for role, words in earlier
        if (_sets_the_problem(words, alone) if role == "system" else not (alone and are_examples))
    ]
    return "\n\n".join([*context, question])


def _sets_the_problem(system: str, question_stands_alone: bool) -> bool:
    rest = without_instructions(_NOT_MATHS.sub("", system).strip())
    return bool(_MATHS.search(rest) if question_stands_alone else rest)
