"""The default model's attention scaling, as a part of a judge's identity."""

import json
from types import SimpleNamespace

import pytest

from auditor import AuditError
from cot_audit_judge.engines import opening
from cot_audit_judge.engines.base import Reply
from cot_audit_judge.engines.overrides import DEFAULT_MODEL
from tests.rows import row
from tests.scripted import YES

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
FIX = {"rope_parameters": YARN | {"rope_theta": 1000000, "attention_factor": 1.0}}


@pytest.fixture
def started(audit, monkeypatch):
    """The overrides that each engine in this process was started with."""
    overrides = []

    async def generate(_=None):
        return Reply(YES, "stop", 1)

    def load(model, options, longest):
        overrides.append(options.engine_arguments.get("hf_overrides"))
        return SimpleNamespace(capacity=1, generate=generate, close=generate)

    monkeypatch.setattr(opening, "_load", load)
    audit.add([row(n) for n in range(4)])
    return overrides


def test_a_judge_keeps_the_overrides_that_it_began_with(audit, started):
    first = audit.judge(limit=1).judge
    assert audit.judge(limit=1).judge == first
    own = {"rope_parameters": YARN}
    second = audit.judge(limit=1, engine_arguments={"hf_overrides": own}).judge
    audit.judge(limit=1, name=second)
    audit.judge(limit=1, model="other")
    assert started == [FIX, FIX, own, own, None]
    assert second != first


def test_a_judge_that_began_without_the_fix_goes_on_without_it(audit, started, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr("cot_audit_judge.engines.overrides.attention_fix", lambda _: {})
        name = audit.judge(limit=1).judge
    said = []
    assert audit.judge(limit=1, say=said.append).judge == name
    audit.judge(limit=1, name=name)
    audit.judge(limit=1, name="fixed")
    assert started == [None, None, None, FIX]
    assert "without the fix" in said[0]


def test_votes_from_a_server_of_unknown_scaling_stay_apart(audit, started, serve):
    url, said = [serve(models=[DEFAULT_MODEL]).url], []
    audit.judge(limit=1, name="here")
    audit.judge(limit=1, name="served", servers=url, say=said.append)
    assert json.loads(said[0].split("'")[-2]) == FIX
    for options in ({"name": "here", "servers": url}, {"name": "served"}):
        with pytest.raises(AuditError, match="attention scaling"):
            audit.judge(**options)
    assert audit.judge(name="here", servers=url, engine_arguments={"hf_overrides": FIX}).votes == 9


def test_a_copy_in_a_folder_is_known_by_its_config(audit, started, tmp_path):
    config = {"rope_theta": 1000000, "rope_scaling": YARN | {"attn_factor": 0.8782488562869419}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    audit.judge(model=str(tmp_path))
    assert started == [FIX]
