import asyncio
import socket
import threading
import time
from collections import Counter

import pytest

from auditor import AuditError
from cot_audit_judge.engines.base import Request, Sampling
from cot_audit_judge.engines.keep_alive import probing_socket
from cot_audit_judge.engines.server import Response, Server
from cot_audit_judge.engines.servers import ServerEngine
from tests.rows import row
from tests.scripted import DROP, NO, YES, completion, error, in_turn, prompt_of


def votes_of(exported):
    return [vote for one in exported() for vote in one["votes"]]


@pytest.mark.parametrize("headers", [{"Retry-After": "0.3"}, {"retry-after-ms": "300"}])
def test_retry_after_is_honoured(audit, serve, headers):
    audit.add([row()])
    times = []
    script = in_turn((429, {}, headers), YES)
    audit.judge(
        servers=[serve(lambda body: times.append(time.monotonic()) or script(body)).url], votes=1
    )
    assert times[1] - times[0] >= 0.3


def test_a_wrong_key_stops_at_once_and_is_never_shown_or_stored(cli, audit, serve, monkeypatch):
    audit.add([row() for _ in range(50)])
    monkeypatch.setenv("COT_AUDIT_API_KEY", "sk-secret")
    server = serve(lambda _: (401, {"error": {"message": "Incorrect key sk-secret"}}))
    result = cli("judge", "--server", server.url, "--concurrency", 1)
    assert (result.exit_code, len(server.requests), audit.judges()) == (1, 1, [])
    assert "Incorrect key ***" in result.stderr
    assert cli("judge", "--server", (good := serve()).url).exit_code == 0
    assert good.keys == {"Bearer sk-secret"}
    assert b"sk-secret" not in audit.path.read_bytes()


def test_another_services_key_is_not_sent_unasked(audit, serve, monkeypatch):
    audit.add([row()])
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
    audit.judge(servers=[(server := serve()).url])
    assert server.keys == {None}


def test_a_wrong_model_or_address_is_named(audit, serve):
    audit.add([row()])
    server = serve(models=("a", "b"))
    for options, message in [
        ({"servers": [server.url]}, "needs a `model`. It serves: a, b"),
        ({"servers": [server.url.removesuffix("/v1")]}, "ends in /v1"),
        ({"servers": ["localhost"]}, "base URL"),
    ]:
        with pytest.raises(AuditError, match=message):
            audit.judge(**options)
    assert server.requests == []


def test_servers_share_the_work_and_one_that_dies_loses_nothing(audit, serve, exported):
    audit.add([row() for _ in range(40)])
    dying, steady = serve(in_turn(*[NO] * 10, DROP)), serve(lambda _: time.sleep(0.002) or YES)
    audit.judge(servers=[dying.url, steady.url], concurrency=2)
    assert Counter(vote["verdict"] for vote in votes_of(exported)) == {"flawed": 10, "sound": 110}


def test_one_refused_request_does_not_stop_the_rest(cli, audit, serve, exported):
    audit.add([row(response="poison"), row(), row()])
    server = serve(
        lambda body: (400, {"error": "filtered"}) if "poison" in prompt_of(body) else YES
    )
    result = cli("judge", "--server", server.url)
    assert result.exit_code == 1
    assert "3 request(s) failed" in result.stderr
    assert [len(one["votes"]) for one in exported()] == [0, 3, 3]


def test_a_server_that_stays_down_is_given_up(audit, serve):
    audit.add([row() for _ in range(30)])
    with pytest.raises(AuditError, match="HTTP 503"):
        audit.judge(servers=[serve(lambda _: (503, "down")).url])


def test_a_request_that_always_breaks_the_server_blocks_no_other(audit, serve):
    audit.add([row(response="poison")] + [row() for _ in range(5)])
    server = serve(lambda body: (500, "oops") if "poison" in prompt_of(body) else YES)
    summary = audit.judge(servers=[server.url], concurrency=1, votes=2)
    assert (summary.votes, len(summary.failures)) == (10, 2)


def refusing(*rules):
    """Each rule gives an error for a body that it objects to."""
    return lambda body: next(filter(None, (rule(body) for rule in rules)), YES)


def unsupported(name, message, unless=None):
    return lambda body: body.get(name, unless) != unless and error(400, message)


REASONING_MODEL = refusing(
    unsupported("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."),
    unsupported("temperature", "Unsupported value: 'temperature' does not support 0.6.", unless=1),
    unsupported("top_p", "Unsupported parameter: 'top_p' is not supported with this model."),
)


def test_a_setting_is_left_out_only_where_that_changes_nothing(audit, serve):
    audit.add([row()])
    server = serve(REASONING_MODEL)
    with pytest.raises(AuditError, match="`temperature=1` `top_p=1`"):
        audit.judge(servers=[server.url])
    server = serve(REASONING_MODEL)
    summary = audit.judge(servers=[server.url], temperature=1, top_p=1, concurrency=1)
    assert (summary.outcomes, len(server.requests)) == ({"sound": 3}, 2 + 3)
    assert server.requests[-1]["max_completion_tokens"] == 32768


def test_a_follow_up_keeps_the_names_that_the_server_asked_for(audit, serve):
    audit.add([row()])
    strict = unsupported("structured_outputs", "Unknown parameter: 'structured_outputs'.")

    def script(body):
        reply = strict(body) or REASONING_MODEL(body)
        return reply if reply != YES else "no}" if len(body["messages"]) > 1 else "It fails."

    summary = audit.judge(servers=[serve(script).url], temperature=1, top_p=1, votes=1)
    assert summary.outcomes == {"recovered": 1}


def test_a_follow_up_that_fails_is_reported_and_owed(audit, serve):
    audit.add([row()])
    summary = audit.judge(servers=[serve(in_turn("It fails.", error(400, "No"))).url], votes=1)
    assert (summary.outcomes, len(summary.failures)) == ({"no verdict": 1}, 1)
    assert audit.judge(servers=[serve(lambda _: "no}").url]).outcomes == {"recovered": 1}


@pytest.mark.parametrize(
    "reply",
    [
        error(400, "Input length (900 tokens) exceeds the maximum allowed length (512 tokens)."),
        error(400, "request (900 tokens) exceeds the available context size (512 tokens)"),
        error(400, "Please send fewer messages.", code="context_length_exceeded"),
        error(200, "Provider returned error", code=400, metadata={"raw": "prompt is too long"}),
        (413, "<html>Payload</html>"),
    ],
)
def test_each_way_to_say_too_long(audit, serve, reply):
    audit.add([row()])
    assert audit.judge(servers=[serve(lambda _: reply).url]).outcomes == {"too long": 3}


@pytest.mark.parametrize(
    "reply",
    [
        completion(YES, "content_filter"),
        completion(None, refusal="I cannot help with that."),
        error(403, "This model requires moderation, and your input was flagged", code=403),
        error(429, "Request too large for m on tokens per min (TPM): Limit 30, Requested 35."),
    ],
)
def test_a_refusal_of_one_cot_is_no_vote_and_is_not_retried(audit, serve, exported, reply):
    audit.add([row(response="poison"), row()])
    server = serve(lambda body: reply if "poison" in prompt_of(body) else YES)
    summary = audit.judge(servers=[server.url], votes=1)
    assert (len(summary.failures), len(server.requests)) == (1, 2)
    assert [len(one["votes"]) for one in exported()] == [0, 1]


@pytest.mark.parametrize(
    "reply",
    [
        error(429, "No credit.", code="insufficient_quota"),
        error(429, "No credit.", code="project_spend_limit_exceeded"),
        error(200, "No credit.", code=402),
        (200, {"choices": [{"text": "", "error": {"code": 402, "message": "No credit."}}]}),
    ],
)
def test_no_credit_stops_at_once(audit, serve, reply):
    audit.add([row()])
    server = serve(lambda _: reply)
    with pytest.raises(AuditError, match="No credit"):
        audit.judge(servers=[server.url], concurrency=1)
    assert len(server.requests) == 1


def reading(tokens, **fields):
    return completion(YES) | {"usage": {"prompt_tokens": tokens}, **fields}


def test_a_verdict_on_a_prompt_that_the_server_cut_is_not_stored(audit, serve, exported):
    audit.add([row(response="so x = 1 " * 700)])
    with pytest.raises(AuditError, match="cuts long prompts"):
        audit.judge(servers=[serve(lambda _: reading(1500)).url])
    assert votes_of(exported) == []


@pytest.mark.parametrize(
    ("context", "lines", "read", "written", "outcome"),
    [
        (4096, 1200, 2050, 9, "too long"),  # cut to half
        (4096, 1200, 4095, 1, "too long"),
        (4096, 500, 3000, 6000, "too long"),  # the reply pushed its start out
        (4096, 700, 3700, 9, "sound"),
        (4096, 300, 2046, 9, "sound"),
        (16384, 500, 3000, 6000, "sound"),
        (16384, 700, 4095, 9, "sound"),
        (None, 500, 3000, 6000, "too long"),
        (None, 1200, 6000, 9, "sound"),
    ],
)
def test_a_vote_counts_only_if_ollama_kept_the_prompt(
    audit, serve, context, lines, read, written, outcome
):
    audit.add([row(response="so x = 1 " * lines)])
    usage = {"prompt_tokens": read, "completion_tokens": written}
    server = serve(lambda _: reading(0, usage=usage, system_fingerprint="fp_ollama"))
    if context:
        server.pages["/api/ps"] = {"models": [{"name": "tiny:latest", "context_length": context}]}
    assert audit.judge(servers=[server.url], votes=1).outcomes == {outcome: 1}


def test_a_follow_up_that_ollama_may_have_read_without_the_cot_gives_no_verdict(audit, serve):
    audit.add([row(response="so x = 1 " * 500)])
    replies = [
        completion(text) | {"usage": {"prompt_tokens": read}, "system_fingerprint": "fp_ollama"}
        for text, read in [("It holds. " * 500, 2500), ("yes}", 1550)]
    ]
    server = serve(in_turn(*replies))
    assert audit.judge(servers=[server.url], votes=1).outcomes == {"no verdict": 1}
    assert len(server.requests) == 2


def test_a_garbled_reply_is_no_vote(audit, serve):
    audit.add([row()])
    server = serve(lambda _: YES.replace(" ", "Ġ").replace("\n", "Ċ"))
    summary = audit.judge(servers=[server.url], votes=1)
    assert summary.votes == 0
    assert "tokenizer" in summary.failures[0]


def test_a_model_that_is_named_need_not_be_listed(audit, serve):
    audit.add([row()])
    unlisted, no_list = serve(models=("a", "b")), serve()
    no_list.pages.clear()
    for server in (unlisted, no_list):
        assert audit.judge(servers=[server.url], model="c", name=server.url).votes == 3
    with pytest.raises(AuditError, match="has no model 'c'"):
        audit.judge(servers=[unlisted.url], name=unlisted.url)
    with pytest.raises(AuditError, match=r"No such model.*It lists: tiny"):
        audit.judge(servers=[serve(lambda _: error(404, "No such model")).url], model="d")


def test_requests_that_overflow_a_server_together_are_sent_apart(audit, serve):
    audit.add([row(response="huge")] + [row() for _ in range(5)])
    room = threading.Semaphore(2)

    def script(body):
        if "] huge" in prompt_of(body) or not room.acquire(blocking=False):
            return error(500, "Context size has been exceeded.")
        time.sleep(0.01)
        room.release()
        return YES

    summary = audit.judge(servers=[serve(script).url])
    assert (summary.outcomes, summary.failures) == ({"sound": 15, "too long": 3}, [])


@pytest.mark.parametrize("room_later", [2, 8])
def test_a_server_gets_its_slots_back_if_it_has_room_for_them(monkeypatch, room_later):
    open_, widths, refused = [], [], []

    async def ask(*_):
        open_.append(None)
        width = len(open_)
        for _ in range(5):
            await asyncio.sleep(0)
        open_.pop()
        if width > (2 if len(widths) < 10 else room_later):
            refused.append(len(widths))
            return Response(*error(500, "Context size has been exceeded."))
        widths.append(width)
        return Response(200, completion(YES))

    async def run():
        engine = ServerEngine(["http://127.0.0.1:1/v1"], None, 8, id)
        engine._servers[0].most_open = 8
        request = Request("Sound?", Sampling(1, 1, 9))
        await asyncio.gather(*(engine.generate(request) for _ in range(600)))
        await engine.close()

    monkeypatch.setattr(Server, "ask", ask)
    asyncio.run(run())
    assert max(widths[-100:]) == room_later
    assert len(refused) < 40


def test_a_bare_list_of_models_is_read(audit, serve):
    audit.add([row()])
    server = serve()
    server.pages["/v1/models"] = [{"id": "listed", "max_model_len": "unknown"}]
    assert audit.judge(servers=[server.url]).judge == "listed"


def test_a_server_that_refuses_seeds_gets_none(audit, serve):
    audit.add([row()])
    server = serve(refusing(unsupported("seed", 'Unknown name "seed": Cannot find field.')))
    assert audit.judge(servers=[server.url], concurrency=1).outcomes == {"sound": 3}
    assert ["seed" in body for body in server.requests] == [True, False, False, False]


def test_an_error_that_quotes_the_request_does_not_stop_the_seeds(audit, serve):
    audit.add([row()])
    server = serve(in_turn(*[error(422, "Refused: {'seed': 7}")] * 2, YES))
    assert audit.judge(servers=[server.url], concurrency=1).votes == 2
    assert ["seed" in body for body in server.requests] == [True, False, True, True]


def test_proxies_are_used_unless_exempt(audit, serve, monkeypatch):
    audit.add([row()])
    proxy, direct = serve(), serve()
    monkeypatch.setenv("http_proxy", f"ana:hush@127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("no_proxy", "")
    audit.judge(servers=[direct.url], votes=1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    audit.judge(servers=[direct.url], votes=3)
    assert (len(proxy.requests), len(direct.requests)) == (1, 2)


def test_a_proxy_that_fails_is_named_without_its_password(audit, serve, monkeypatch):
    audit.add([row()])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("https_proxy", f"http://ana:hush@{address}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(AuditError, match=f"through the proxy http://{address}") as raised:
            audit.judge(servers=[serve().url.replace("http", "https")])
    assert "hush" not in str(raised.value)


def test_a_stalled_request_says_so(audit, serve, monkeypatch):
    monkeypatch.setattr("cot_audit_judge.engines.server.FIRST_SILENCE", 0.05)
    audit.add([row()])
    told = threading.Event()
    server = serve(lambda _: YES if told.wait(30) else NO)

    def say(line):
        if server.url in line and "no reply" in line and server.requests:
            told.set()

    assert audit.judge(servers=[server.url], say=say).outcomes == {"sound": 3}


def test_a_vllm_that_died_gets_its_known_cause_named(audit, serve):
    audit.add([row() for _ in range(3)])
    server = serve(in_turn(error(500, "EngineCore encountered an issue."), DROP))
    with pytest.raises(AuditError, match="--no-enable-chunked-prefill"):
        audit.judge(servers=[server.url])


@pytest.mark.parametrize(
    ("size", "given", "seeded"), [(128, False, False), (16, False, True), (128, True, True)]
)
def test_vllm_on_a_cpu_gets_no_seeds(audit, serve, size, given, seeded):
    audit.add([row()])
    server = serve()
    cache = f'a="1",block_size="{size}",user_specified_block_size="{given}"'
    server.pages["/metrics"] = f"# TYPE gauge\nvllm:cache_config_info{{{cache}}} 1.0\n"
    server.pages["/v1/models"] = {"data": [{"id": "tiny", "owned_by": "vllm"}]}
    audit.judge(servers=[server.url])
    assert ["seed" in body for body in server.requests] == [seeded] * 3


LIMIT_REACHED = "Could not finish the message because max_tokens or model output limit was reached."


def limits_sent(server):
    return [body.get("max_tokens") for body in server.requests]


@pytest.mark.parametrize(
    "message",
    [
        LIMIT_REACHED,
        "Could not finish the message because max_tokens was reached. Try higher max_tokens.",
        "The limit max_output_tokens was reached.",
    ],
)
def test_a_refusal_for_reaching_the_limit_is_a_reply_that_was_cut_off(audit, serve, message):
    audit.add([row()])
    server = serve(lambda _: error(400, message))
    summary = audit.judge(servers=[server.url], votes=1, max_tokens=500)
    assert (summary.outcomes, summary.tokens) == ({"cut off": 1}, 1500)
    assert limits_sent(server) == [500, 500, 500]


def test_a_rollout_that_reached_the_limit_is_wrong_and_stays(audit, serve, exported, tmp_path):
    problems = tmp_path / "problems.jsonl"
    problems.write_text('{"problem": "What is 1+3?", "gold": "4"}')
    server = serve(lambda _: error(400, LIMIT_REACHED))
    for _ in range(2):
        audit.sample(problems, count=1, servers=[server.url], max_tokens=500)
    assert [(one["correct"], one["finish_reason"]) for one in exported()] == [(False, "length")]
    assert limits_sent(server) == [500]


@pytest.mark.parametrize(
    ("message", "second_limit"),
    [
        ("max_tokens is too large: 32768. This model supports at most 16384 tokens.", [16384]),
        ("max_tokens: 32768 > 8192, which is the maximum for claude-3-5-20241022", [8192]),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", [8192]),
        ("max_tokens must be greater than thinking.budget_tokens, which is 1024", []),
        ("max_tokens exceeds the maximum of 16,384", [16384]),
        ("Error code: 400 - max_tokens is too large", []),
        ("Something is amiss with max_tokens.", []),
    ],
)
def test_a_limit_is_only_ever_lowered(audit, serve, message, second_limit):
    audit.add([row()])
    server = serve(in_turn(error(400, message), YES))
    assert audit.judge(servers=[server.url], votes=1).votes == len(second_limit)
    assert limits_sent(server) == [32768, *second_limit]


@pytest.mark.parametrize(("tokens", "outcome"), [(500, "sound"), (501, "cut off")])
def test_the_room_left_in_a_context_counts_only_up_to_the_limit(audit, serve, tokens, outcome):
    audit.add([row()])
    full = error(400, "'max_tokens' is too large: 500. The maximum context length is 900 tokens.")
    server = serve(in_turn(full, completion(YES, tokens=tokens)))
    summary = audit.judge(servers=[server.url], votes=1, max_tokens=500, redraws=0)
    assert summary.outcomes == {outcome: 1}


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="the option has another name here")
def test_a_silent_connection_is_probed_before_a_gateway_forgets_it(audit, serve, monkeypatch):
    opened = []
    seen = []

    def remembered(address):
        opened.append(probing_socket(address))
        return opened[-1]

    def script(_):
        is_on = opened[-1].getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        seen.append((bool(is_on), opened[-1].getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE)))
        return YES

    monkeypatch.setattr("cot_audit_judge.engines.server.probing_socket", remembered)
    audit.add([row()])
    audit.judge(servers=[serve(script).url], votes=1)
    assert seen == [(True, 60)]
