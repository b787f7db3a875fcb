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


def _config_of(model: str) -> dict[str, Any]:
    """Returns a folder's config, or what we know of the default model's. It downloads nothing."""
    with suppress(OSError, ValueError):
        config: dict[str, Any] = json.loads(Path(model, "config.json").read_bytes())
        return config
    default_name = DEFAULT_MODEL.partition("/")[2]
    if default_name.lower() in model.lower():
        return _DEFAULT_CONFIG
    return {}


def attention_fix(model: str) -> dict[str, Any]:
    """Returns the override that a model needs if its config has YaRN's `attn_factor`.

    That multiplies YaRN's own scale, 0.1 ln(factor) + 1 (Peng et al., arXiv 2309.00071). But vLLM
    and transformers read only `attention_factor`, which replaces the scale.
    """
    config = _config_of(model)
    rope = dict(config.get("rope_parameters") or config.get("rope_scaling") or {})
    if "attn_factor" not in rope or "attention_factor" in rope:
        return {}
    yarn_scale = 0.1 * math.log(rope.get("factor", 1)) + 1
    scale = rope.pop("attn_factor") * yarn_scale
    # An override replaces all the rope's parameters, so all are given.
    parameters = {}
    if "rope_theta" in config:
        parameters["rope_theta"] = config["rope_theta"]
    parameters.update(rope)
    parameters["attention_factor"] = round(scale, 6)
    return {"rope_parameters": parameters}


def model_arguments(settings: Settings) -> dict[str, Any]:
    return {name: settings[name] for name in MODEL_ARGUMENTS if name in settings}


def recorded(
    settings: Settings, model: str, arguments: Settings, in_process: bool
) -> dict[str, Any]:
    """Returns a judge's or a run's settings with these arguments, and with the attention fix."""
    added = model_arguments(arguments)
    given_overrides = added.get(OVERRIDES, {})
    if not isinstance(given_overrides, dict):
        raise AuditError(f"{OVERRIDES} takes a JSON object, not {given_overrides!r:.80}.")
    has_stored_overrides = isinstance(settings.get(OVERRIDES), dict)
    keeps_stored = in_process and has_stored_overrides and not given_overrides
    user_sets_rope = any(name in given_overrides or name in added for name in ROPE_FIELDS)
    fix = attention_fix(model)
    if fix and not keeps_stored and not user_sets_rope:
        added[OVERRIDES] = (fix | given_overrides) if in_process else UNKNOWN
    return {**settings, **added}


def as_begun(settings: Settings, begun: Settings, arguments: Settings) -> dict[str, Any]:
    """What was begun without the attention fix goes on without it, so that no two scalings mix."""
    kept = dict(settings)
    if OVERRIDES not in begun and OVERRIDES not in arguments:
        kept.pop(OVERRIDES, None)
    return kept


def note_scaling(name: str, model: str, settings: Settings, say: Callable[[str], None]) -> None:
    """Warns where the model may run without the attention fix."""
    fix = attention_fix(model)
    if fix and OVERRIDES not in settings:
        say(
            f"{name} was begun without the fix to this model's attention scaling, and goes on"
            " without it: run any server as you did then. A new name gets the fix."
        )
    elif settings.get(OVERRIDES) == UNKNOWN:
        flag = f"--hf-overrides {shlex.quote(json.dumps(fix))}"
        say(f"vLLM scales this model's attention wrongly unless it is started with {flag}")
