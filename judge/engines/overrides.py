"""The engine arguments that change what a model says, and so belong to a judge's identity."""

import json
import math
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cot_audit_store.errors import AuditError

DEFAULT_MODEL = "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B"
Settings = Mapping[str, Any]
OVERRIDES = "hf_overrides"
ROPE_FIELDS = ("rope_parameters", "rope_scaling", "rope_theta")
MODEL_ARGUMENTS = ("revision", "quantization", OVERRIDES, *ROPE_FIELDS)
UNKNOWN = "the server's"  # in place of the overrides, where we do not start the model ourselves

_DEFAULT_CONFIG = {
    "rope_theta": 1000000,
    "rope_scaling": {
        "rope_type": "yarn",
        "factor": 4.0,
        "original_max_position_embeddings": 32768,
        "attn_factor": 0.8782488562869419,
    },
}


def attention_fix(model: str) -> dict[str, Any]:
    """The override for the default model, or a folder's, if its config has YaRN's `attn_factor`.

    That multiplies YaRN's own scale, but vLLM and transformers read only `attention_factor`,
    which replaces it. An override replaces all the rope's parameters, so all are given.
    """
    is_default = DEFAULT_MODEL.partition("/")[2].lower() in model.lower()
    config: dict[str, Any] = _DEFAULT_CONFIG if is_default else {}
    with suppress(OSError, ValueError):
        config = json.loads(Path(model, "config.json").read_bytes())
    rope = dict(config.get("rope_parameters") or config.get("rope_scaling") or {})
    if "attn_factor" not in rope or "attention_factor" in rope:
        return {}
    scale = rope.pop("attn_factor") * (0.1 * math.log(rope.get("factor", 1)) + 1)
    theta = {"rope_theta": config["rope_theta"]} if "rope_theta" in config else {}
    return {"rope_parameters": theta | rope | {"attention_factor": round(scale, 6)}}


def model_arguments(settings: Settings) -> dict[str, Any]:
    return {name: settings[name] for name in MODEL_ARGUMENTS if name in settings}


def recorded(settings: Settings, model: str, arguments: Settings, here: bool) -> dict[str, Any]:
    """A judge's or a run's settings with these arguments. `here` is for a model in this process."""
    chosen = model_arguments(arguments)
    if not isinstance(given := chosen.get(OVERRIDES, {}), dict):
        raise AuditError(f"{OVERRIDES} takes a JSON object, not {given!r:.80}.")
    keeps_its_own = here and not given and isinstance(settings.get(OVERRIDES), dict)
    sets_rope = {*given, *chosen} & {*ROPE_FIELDS}
    if (fix := attention_fix(model)) and not (keeps_its_own or sets_rope):
        chosen[OVERRIDES] = fix | given if here else UNKNOWN
    return {**settings, **chosen}


def as_begun(settings: Settings, begun: Settings, arguments: Settings) -> dict[str, Any]:
    """What was begun without the attention fix goes on without it, so that no two scalings mix."""
    is_kept = OVERRIDES in begun or OVERRIDES in arguments
    return {name: value for name, value in settings.items() if is_kept or name != OVERRIDES}


def note_scaling(name: str, model: str, settings: Settings, say: Callable[[str], None]) -> None:
    if (fix := attention_fix(model)) and OVERRIDES not in settings:
        say(
            f"{name} was begun without the fix to this model's attention scaling, and goes on"
            " without it: run any server as you did then. A new name gets the fix."
        )
    elif settings.get(OVERRIDES) == UNKNOWN:
        flag = f"--hf-overrides {shlex.quote(json.dumps(fix))}"
        say(f"vLLM scales this model's attention wrongly unless it is started with {flag}")
