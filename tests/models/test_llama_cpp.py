"""Against llama.cpp's own server, started with a fixed seed and slots that share one context."""

import json
import shutil

import pytest

from tests.helpers.real_vllm import MODEL, started
from tests.rows import row

pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on the PATH"),
]
PROMPT = "{problem} {solution}\nSay why that is right, at length."


def write_gguf(path):
    import gguf
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, tokenizer = (
        kind.from_pretrained(MODEL) for kind in (AutoModelForCausalLM, AutoTokenizer)
    )
    config, out = model.config, gguf.GGUFWriter(path, "llama")
    out.add_context_length(config.max_position_embeddings)
    out.add_embedding_length(config.hidden_size)
    out.add_block_count(config.num_hidden_layers)
    out.add_feed_forward_length(config.intermediate_size)
    out.add_head_count(config.num_attention_heads)
    out.add_head_count_kv(config.num_key_value_heads)
    out.add_layer_norm_rms_eps(config.rms_norm_eps)
    out.add_rope_freq_base(config.rope_parameters["rope_theta"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    numbers = range(len(tokenizer))
    out.add_token_list(tokenizer.convert_ids_to_tokens(list(numbers)))
    special = tokenizer.added_tokens_decoder
    out.add_token_types([gguf.TokenType["CONTROL" if n in special else "NORMAL"] for n in numbers])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    out.add_token_merges([" ".join(pair) for pair in merges])
    out.add_eos_token_id(tokenizer.eos_token_id)
    out.add_add_bos_token(False)
    out.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        values = weights.detach().float().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and not halves
            halves = values.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = "float16" if values.ndim > 1 else "float32"
        out.add_tensor(names.get_name(name, [".weight"]), values.astype(kind))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    write_gguf(path := tmp_path_factory.mktemp("gguf") / "tiny.gguf")
    command = ["llama-server", "-m", str(path), "-c", "512", "--seed", "1", "--threads", "1"]
    with started(command) as served:
        yield {"servers": [served.url], "prompt": PROMPT, "max_tokens": 24, "redraws": 0}


def test_a_fixed_seed_does_not_repeat_a_vote(audit, exported, options):
    audit.add([row("1 + 1", response="It is 2.")])
    summary = audit.judge(temperature=1, concurrency=1, force_verdict=True, **options)
    assert (summary.votes, summary.failures) == (3, [])
    assert len({vote["text"] for vote in exported()[0]["votes"]}) == 3


def test_cots_that_fit_only_one_at_a_time_are_all_judged(audit, options):
    audit.add([row(n, response=f"{n} " + "word " * (900 if n == 0 else 300)) for n in range(4)])
    said = []
    summary = audit.judge(votes=1, say=said.append, **options)
    assert (summary.votes, summary.outcomes["too long"], summary.failures) == (4, 1, [])
    assert any("overflow" in line for line in said)
