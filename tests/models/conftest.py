"""Tests on a real model. It is tiny: it proves the plumbing, and is useless as a judge."""

import json
import math

import pytest

from tests.helpers.real_vllm import MODEL
from tests.rows import row

pytest.register_assert_rewrite("tests.models.vllm_setup")


@pytest.fixture
def sums(audit):
    audit.add(
        [row(f"{n} + 1", response=f"{n} + 1 = \\boxed{{{n + 1}}}", id=str(n)) for n in range(3)]
    )
    return audit


@pytest.fixture
def cots(sums):
    sums.add([row(response="word " * 3000)])
    return sums


@pytest.fixture(scope="session")
def yarn_model(tmp_path_factory):
    """The tiny model, with a config that scales attention as the default judge's does."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = tmp_path_factory.mktemp("yarn")
    for kind in (AutoModelForCausalLM, AutoTokenizer):
        kind.from_pretrained(MODEL).save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
    config["rope_scaling"] = {
        "rope_type": "yarn",
        "factor": 4.0,
        "original_max_position_embeddings": 2048,
        "attn_factor": 1 / (0.1 * math.log(4) + 1),
    }
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
