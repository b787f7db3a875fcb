import pytest

from auditor import AuditError
from cot_audit_judge.engines.base import Request, Sampling
from cot_audit_judge.engines.overrides import recorded
from cot_audit_judge.engines.tokens import Tokenizer
from cot_audit_judge.engines.transformers_engine import TransformersEngine
from tests.helpers.real_vllm import MODEL
from tests.rows import row

pytestmark = pytest.mark.model
OPTIONS = {"model": MODEL, "engine": "transformers", "engine_arguments": {"dtype": "float32"}}
SHORT = {"prompt": "{problem} {solution}\nIs that right? Answer in one word.", "max_tokens": 24}


def test_votes_are_cast_recovered_or_marked_too_long(sums, exported):
    sums.add([row(response="word " * 9000)])
    summary = sums.judge(redraws=0, force_verdict=True, **OPTIONS, **SHORT)
    assert summary.outcomes == {"recovered": 9, "too long": 3}
    assert all(1 < vote["tokens"] <= 24 + 8 for one in exported()[:3] for vote in one["votes"])


def test_a_batch_says_what_single_requests_say(audit, exported):
    audit.add([row("1 + 1"), row("the sum of the first twelve positive odd integers")])
    for name, concurrency in [("single", 1), ("batched", 8)]:
        audit.judge(name=name, concurrency=concurrency, temperature=0, votes=1, **OPTIONS, **SHORT)
    assert all(one["votes"][0]["text"] == one["votes"][1]["text"] != "" for one in exported())


@pytest.mark.parametrize(
    ("processor", "arguments", "most", "dtype"),
    [
        ("AVX2", {}, 10**9, "float32"),
        ("AVX2", {}, 10**8, "bfloat16"),
        ("AVX2", {"dtype": "auto"}, 10**9, "bfloat16"),
        ("AVX512", {}, 10**9, "bfloat16"),
    ],
)
def test_a_small_model_is_widened_where_that_is_quicker(
    processor, arguments, most, dtype, monkeypatch
):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: processor)
    monkeypatch.setattr("cot_audit_judge.engines.transformers_engine.MOST_WIDENED", most)
    engine = TransformersEngine(MODEL, arguments | {"device_map": "cpu"}, 1)
    assert str(engine._model.dtype) == f"torch.{dtype}"


def test_a_dry_run_counts_with_the_tokenizer(sums):
    cost = sums.judging_cost(**OPTIONS, **SHORT)
    assert (cost.counted, cost.requests, cost.prompt_tokens) == (True, 9, 9 * cost.longest_prompt)


def test_a_tokenizer_that_loses_spaces_is_refused(sums, monkeypatch):
    monkeypatch.setattr("cot_audit_judge.engines.tokens.Tokenizer.decode", lambda *_: "Letx=2")
    with pytest.raises(AuditError, match="loses spaces"):
        sums.judge(**OPTIONS)


def test_thinking_tags_that_are_special_tokens_stay_in_a_reply(tmp_path):
    from transformers import AutoTokenizer

    made = AutoTokenizer.from_pretrained(MODEL)
    made.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    made.save_pretrained(tmp_path)
    ids = [*made.encode("[THINK]Is it 2?[/THINK]It is 3."), made.eos_token_id]
    tokenizer = Tokenizer(MODEL, {"tokenizer": str(tmp_path)})
    request = Request("", Sampling(1, 1, 9))
    assert tokenizer.reply_text(request, ids) == "[THINK]Is it 2?[/THINK]It is 3."


def test_the_attention_fix_reaches_the_model(yarn_model):
    plain, fixed = (
        TransformersEngine(yarn_model, arguments, 1)._model.model.rotary_emb
        for arguments in ({}, recorded({}, yarn_model, {}, True))
    )
    assert (round(plain.attention_scaling, 3), fixed.attention_scaling) == (1.139, 1)
    assert plain.inv_freq.equal(fixed.inv_freq)
