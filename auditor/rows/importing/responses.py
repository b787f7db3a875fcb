"""A row's response, which it may give as a text, as steps, as turns, or as several of these.

A `steps` or `turns` that is not the response's, such as a count, stays as the user's own field.
"""

from collections.abc import Sequence
from typing import NamedTuple

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import own_name
from auditor.rows.format.fields import Fields
from auditor.rows.format.turns import Listed, read_turns
from cot_audit_judge.tool_tags import turns_in
from cot_audit_judge.turns import as_steps
from cot_audit_store.records import Label, Vote
from cot_audit_store.rollouts import STEP_BREAK
from cot_audit_store.turns import Turn, Turns


class Response(NamedTuple):
    text: str | None
    steps: list[str] | None = None
    turns: Turns = ()
    lists_turns: bool = False  # they were not just found by the tags in its text
    is_ours: bool = False  # an export or a pack, in which no steps means paragraphs


def read_response(values: Fields, *, exported: bool) -> Response:
    """Takes the response out of `values`, with its turns and the steps that the row lists."""
    text = values.optional("response", kinds.text)
    listed = _take_turns(values, text)
    if listed:
        steps, turns = _divided(values, listed.response, listed.turns)
        is_ours = exported or listed.is_placed
        return Response(listed.response, steps, turns, bool(listed.turns), is_ours)
    if text is not None:
        steps, turns = _divided(values, text)
        return Response(text, steps, turns, is_ours=exported)

    steps = values.optional("steps", kinds.texts)
    if steps is None:
        return Response(None)
    text = STEP_BREAK.join(steps)
    return Response(text, steps or None, turns_in(text, steps), is_ours=exported)


def _take_turns(values: Fields, text: str | None) -> Listed | None:
    cell = values.rest.get("turns")
    if cell is None:
        values.rest.pop("turns", None)
        return None
    listed = read_turns(cell, text)
    if listed is None:
        return None
    del values.rest["turns"]
    if listed.has_more:
        values.rest["source_turns"] = cell
    return listed


def _divided(values: Fields, text: str, turns: Turns = ()) -> tuple[list[str] | None, Turns]:
    """Returns the row's steps if they make up the text, and the text's turns."""
    cell = values.rest.get("steps")
    are_texts = isinstance(cell, list) and all(isinstance(step, str) for step in cell)
    steps = values.optional("steps", kinds.texts) if are_texts else None
    if steps is None:
        return None, turns or turns_in(text)
    if STEP_BREAK.join(steps) == text:
        return steps or None, turns or turns_in(text, steps)

    turns = turns or turns_in(text)
    if turns and "".join(steps) == text:  # turns need no blank line between them
        return steps or None, turns
    values.rest["steps"] = cell
    return None, turns


def with_turns_as_steps(
    response: Response, values: Fields, votes: Sequence[Vote], labels: Sequence[Label]
) -> Response:
    """A turn is a step, unless the row has steps, or has verdicts that count its paragraphs."""
    if response.text is None or not response.turns or response.steps or response.is_ours:
        return response
    # The step numbers in a row that lists its turns can only count those.
    if not response.lists_turns and _names_steps(values, votes, labels):
        return response
    own_steps = values.rest.pop("steps", None)
    if own_steps is not None:  # an export has one column for both
        values.rest[own_name("steps")] = own_steps
    return response._replace(steps=as_steps(response.text, response.turns))


def _names_steps(values: Fields, votes: Sequence[Vote], labels: Sequence[Label]) -> bool:
    if any(vote.step_scores for vote in votes) or any(label.error_step for label in labels):
        return True
    return values.rest.get("error_step") not in (None, "")  # beside a `human_verdict`


def after_order(order: str, response: Response) -> Response:
    """Puts the order of the options into the first step, so that the steps keep their numbers.

    In a conversation it is the user's turn, since the model did not write it.
    """
    steps = response.steps
    if steps:
        steps = [order + steps[0], *steps[1:]]
    turns = response.turns
    if turns:
        shift = len(order)
        moved = (Turn(speaker, start + shift, end + shift) for speaker, start, end in turns)
        turns = (Turn("user", 0, len(order.rstrip())), *moved)
    return response._replace(text=f"{order}{response.text}", steps=steps, turns=turns)
