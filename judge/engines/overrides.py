"""The engine arguments that change what a model says, and so belong to a judge's identity."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cot_audit_store.errors import AuditError

DEFAULT_MODEL = "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B"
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


def model_settings(model: str, arguments: Mapping[str, Any], in_process: bool) -> dict[str, Any]:
    """What a new judge or run records of the engine's arguments."""
    settings = {name: arguments[name] for name in MODEL_ARGUMENTS if name in arguments}
    overrides = settings.get(OVERRIDES, {})
    if not isinstance(overrides, dict):
        raise AuditError(f"{OVERRIDES} takes a JSON object, not {overrides!r:.80}.")
    fix = attention_fix(model)
    if not fix or {*overrides, *settings} & {*ROPE_FIELDS}:
        return settings
    return settings | {OVERRIDES: fix | overrides if in_process else UNKNOWN}


def engine_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse: what starts the model as the settings record it."""
    return {name: settings[name] for name in MODEL_ARGUMENTS if name in settings}
