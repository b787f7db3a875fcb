"""The user's own fields of a request, such as `reasoning_effort`.

They change what a model says, so they are stored with the judge or the run, under one setting.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from cot_audit_store.errors import AuditError, Option

SETTING = "request_fields"
TEMPLATE_FIELD = "chat_template_kwargs"
SHORTEST_KEY = 8  # a shorter one is a placeholder such as "none", and may be an ordinary value too

_LIMITS = (
    "max_tokens",
    "max_completion_tokens",
    "max_new_tokens",
    "max_output_tokens",
    "n_predict",
    "num_predict",
)
_HAS_AN_OPTION = {
    "model": Option("model"),
    "messages": Option("prompt"),
    "prompt": Option("prompt"),
    "temperature": Option("temperature"),
    "top_p": Option("top_p"),
    "n": Option("votes", flag="-n"),
    **dict.fromkeys(_LIMITS, Option("max_tokens")),
}
_OURS_IN_A_TEMPLATE = {"messages", "tokenize", "add_generation_prompt", "continue_final_message"}
# With any of these, a vote would not be one whole, fresh reply to the whole prompt.
_OURS = {
    *_OURS_IN_A_TEMPLATE,
    "seed",
    "stream",
    "stream_options",
    "stop",
    "echo",
    "structured_outputs",
    "truncate_prompt_tokens",
}
_SECRET = re.compile(
    r"(api|access|private).?key|secret|password|credential|authorization|headers?$"
    r"|(access|api|auth|bearer|hf|session).?token$|^(key|token)$",
    re.I,
)


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _names_in(item)


def _check_name(name: str) -> None:
    if name in _HAS_AN_OPTION:
        raise AuditError(
            Option("request_arguments"), f" cannot set {name!r}. Use ", _HAS_AN_OPTION[name], "."
        )
    if name in _OURS:
        raise AuditError(
            Option("request_arguments"), f" cannot set {name!r}, which cot-audit must control."
        )
    if name == "extra_body":  # an argument of OpenAI's client library, which servers ignore
        raise AuditError(
            "Give each field of 'extra_body' to ", Option("request_arguments"), " by its own name."
        )


def checked(given: Mapping[str, Any], key: str | None) -> dict[str, Any]:
    """Returns the fields as they will be stored and sent. None may hold the server's `key`."""
    try:
        text = json.dumps(dict(given), sort_keys=True, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AuditError(
            Option("request_arguments"), f" takes values that JSON can hold: {error}."
        ) from None
    fields: dict[str, Any] = json.loads(text)
    key = (key or "").strip()
    holds_key = len(key) >= SHORTEST_KEY and key in text
    names_a_secret = any(_SECRET.search(name) for name in _names_in(fields))
    if holds_key or names_a_secret:
        raise AuditError(
            Option("request_arguments"),
            " is stored in the audit, so it takes no key, password or header. Put a server's key"
            " in COT_AUDIT_API_KEY.",
        )
    for name in fields:
        _check_name(name)
    variables = fields.get(TEMPLATE_FIELD, {})
    if not isinstance(variables, dict):
        raise AuditError(f"{TEMPLATE_FIELD} takes a JSON object, not {variables!r:.80}.")
    for name in _OURS_IN_A_TEMPLATE & variables.keys():
        _check_name(name)
    return fields


def recorded(settings: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a judge's or a run's settings with these fields, beside any that it has already."""
    if not fields:
        return dict(settings)
    merged = {**settings.get(SETTING, {}), **fields}
    return {**settings, SETTING: dict(sorted(merged.items()))}


def check_in_process(settings: Mapping[str, Any]) -> None:
    """An engine in this process has no API that could read a field, but it has the template."""
    unread = sorted(settings.get(SETTING, {}).keys() - {TEMPLATE_FIELD})
    if unread:
        raise AuditError(
            f"The request field {unread[0]!r} needs a ",
            Option("servers"),
            " or batch files. In this process, ",
            Option("request_arguments"),
            f" can set only {TEMPLATE_FIELD}.",
        )
