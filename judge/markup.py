"""The markup that models wrap their words in: thinking markers and boxes."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple


class Markers(NamedTuple):
    opens: str
    closes: str
    is_prose: bool = False  # a model that does not think may write these words too


THINKING = (
    Markers("<think>", "</think>"),  # DeepSeek, Qwen, GLM and most others
    Markers("[THINK]", "[/THINK]"),  # Mistral
    Markers("<|channel|>analysis", "<|channel|>final"),  # gpt-oss
    Markers("analysis", "assistantfinal", is_prose=True),  # gpt-oss, without its special tokens
    Markers("◁think▷", "◁/think▷"),  # Kimi
    Markers("<|open|>think<|sep|>", "<|close|>think<|sep|>"),  # Kimi K3
    Markers("<|channel>thought", "<channel|>"),  # Gemma
    Markers("<unused94>thought", "<unused95>"),  # MedGemma
    Markers("<seed:think>", "</seed:think>"),  # Seed
    Markers("<mm:think>", "</mm:think>"),  # MiniMax
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    Markers("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]", is_prose=True),  # Apriel
    Markers("Here is my thought process:", "Here is my response:", is_prose=True),  # Granite
    # Prompts and fine-tuning sets ask for these.
    Markers("<|begin_of_thought|>", "<|end_of_thought|>"),
    Markers("<start_working_out>", "<end_working_out>"),
    Markers("<thinking>", "</thinking>"),
    Markers("<thought>", "</thought>"),
    Markers("<reasoning>", "</reasoning>"),
)
# What stands around the name of one of gpt-oss's channels.
_NEXT_MESSAGE = "<|end|><|start|>assistant"
_CHANNEL_END = r"(?:(?: ?<\|constrain\|>\w++)?<\|message\|>)?"
_CHANNEL_START = re.compile(rf"\A{_CHANNEL_END}")
_OPENERS = tuple(markers.opens for markers in THINKING)
_TAGS = [
    tag
    for markers in THINKING
    for tag in (markers.opens, markers.closes)
    if not tag.startswith(("Here", "analysis"))
]
THINKING_TAG = re.compile(f"(?:{'|'.join(map(re.escape, _TAGS))}){_CHANNEL_END}")
# A pattern that starts with one literal is found many times faster than a choice among several.
_ANGLED_TAG = re.compile("|".join(re.escape(tag) for tag in _TAGS if tag[0] == "<"))
_OTHER_TAGS = [tag for tag in _TAGS if tag[0] != "<"]
_GLUED_ANALYSIS = re.compile(r"analysis[A-Z\d\\$]")

_BOX_OPENING = re.compile(r"\\(?:boxed|fbox|framebox)\s*+\{")
_GLM_BOX = re.compile(r"<\|begin_of_box\|>((?:[^<]|<(?!\|))*+)<\|end_of_box\|>")
_BRACE_OR_ESCAPE = re.compile(r"\\.|[{}]", re.DOTALL)


def markers_of(text: str) -> Markers | None:
    """Returns the markers that a text thinks in. It may quote others, as a judge quotes a CoT."""
    start = text[:100].lstrip()
    if start.startswith(_OPENERS):
        markers = next(markers for markers in THINKING if start.startswith(markers.opens))
        if not markers.is_prose or markers.closes in text or _GLUED_ANALYSIS.match(start):
            return markers
    tags = _tags_in(text)
    if not tags:
        return None
    # The prompt may have opened the thinking, so a closing tag says the most.
    closing = [markers for markers in THINKING if markers.closes in tags]
    opening = [markers for markers in THINKING if markers.opens in tags]
    for markers in closing + opening:
        if not _is_quoted(text, markers):
            return markers
    return None


def _tags_in(text: str) -> list[str]:
    # One character is found far faster than a tag, and most texts lack it.
    tags = [tag for tag in _OTHER_TAGS if tag[0] in text and tag in text]
    if "<" in text:
        tags += _ANGLED_TAG.findall(text)
    return tags


def _is_quoted(text: str, markers: Markers) -> bool:
    """An opening tag in mid-sentence is only being talked about."""
    before, opened, _ = text.partition(markers.opens)
    if markers.is_prose or not opened or markers == THINKING[0]:
        return False
    line = before.rpartition("\n")[2]
    return bool(line.strip()) and not line.endswith(("assistant", ">"))


def with_plain_tags(text: str) -> str:
    """Returns the text with `<think>` and `</think>` in place of its own markers."""
    markers = markers_of(text)
    if markers is None or markers == THINKING[0]:
        return text
    text = text.replace("<think>", "").replace("</think>", "")  # which it only quotes
    return _pattern(markers).sub(lambda tag: "<think>" if tag["opens"] else "</think>", text)


def thinking_spans(text: str) -> list[tuple[int, int]]:
    """Returns each stretch of thinking, with its markers. The last may run to the end, unclosed."""
    markers = markers_of(text)
    if markers is None:
        return []
    spans: list[tuple[int, int]] = []
    start = None
    for tag in _pattern(markers).finditer(text):
        if tag["opens"]:
            if start is None:
                start = tag.start()
            continue
        if start is None and spans:  # the closing marker before this was a stray one
            start, _ = spans.pop()
        if start is None:  # the prompt opened it
            start = 0
        spans.append((start, tag.end()))
        start = None
    if start is not None:
        spans.append((start, len(text)))
    return spans


def after_thinking(text: str) -> str | None:
    """Returns the text after the last thinking, or None if it ends inside some."""
    markers = markers_of(text)
    if markers is None:
        return text
    _, closing, reply = text.rpartition(markers.closes)
    if not closing or (markers.opens in reply and not markers.is_prose):
        return None
    return _CHANNEL_START.sub("", reply) if reply.startswith(("<|", " <|")) else reply


def closed(text: str) -> str:
    """Returns the text, with its own closing marker added if it ends inside its thinking."""
    markers = markers_of(text)
    if markers is None or after_thinking(text) is not None:
        return text
    if markers.closes == "<|channel|>final":
        return f"{text}{_NEXT_MESSAGE}{markers.closes}<|message|>"
    return f"{text}\n{markers.closes}"


@cache
def _pattern(markers: Markers) -> re.Pattern[str]:
    opens = rf"\A\s*+{re.escape(markers.opens)}" if markers.is_prose else re.escape(markers.opens)
    closes = f"(?:{re.escape(_NEXT_MESSAGE)})?{re.escape(markers.closes)}"
    return re.compile(f"(?:(?P<opens>{opens})|{closes}){_CHANNEL_END}")


def is_part_of_marker(token: str) -> bool:
    """Says whether a special token must stay in the text, for thinking or a box to show."""
    parts = (*_TAGS, "<|message|>", "<|begin_of_box|>", "<|end_of_box|>")
    return len(token) > 2 and any(token in part for part in parts)


class Box(NamedTuple):
    """A box whose whole source, command and braces included, is `text[start:end]`."""

    start: int
    end: int
    content: str


def boxes(text: str) -> list[Box]:
    """Returns every `\\boxed{}` and `\\fbox{}` whose braces balance, and GLM's boxes, in order.

    Of nested boxes only the innermost count, so boxes never overlap and no character is read twice.
    """
    latex_boxes = []
    limit = len(text)
    for opening in reversed(list(_BOX_OPENING.finditer(text))):
        closing = _closing_brace(text, opening.end(), limit)
        if closing is not None:
            latex_boxes.append(Box(opening.start(), closing + 1, text[opening.end() : closing]))
        limit = opening.start()
    latex_boxes.reverse()
    if "|" in text and "<|begin_of_box|>" in text:
        return _with_glm_boxes(text, latex_boxes)
    return latex_boxes


def _with_glm_boxes(text: str, latex_boxes: list[Box]) -> list[Box]:
    glm_boxes = [Box(*box.span(), box[1]) for box in _GLM_BOX.finditer(text)]
    ordered = sorted(latex_boxes + glm_boxes)
    innermost = [box for box, following in pairwise(ordered) if box.end <= following.start]
    return innermost + ordered[-1:]


def _closing_brace(text: str, start: int, limit: int) -> int | None:
    depth = 1
    for token in _BRACE_OR_ESCAPE.finditer(text, start, limit):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            depth -= 1
            if depth == 0:
                return token.start()
    return None
