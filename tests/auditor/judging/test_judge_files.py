import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from auditor import Audit, AuditError
from auditor.judging.judge_file import read_judge, write_judge
from cot_audit_judge import prompts
from cot_audit_judge.engines.overrides import DEFAULT_MODEL
from cot_audit_store.records import Judge
from tests.auditor.judging.test_improving import MENDS, judged
from tests.helpers import made_up
from tests.rows import row
from tests.scripted import error

ROWS = [row(n, response=f"<think>Hm.</think>So {n}.\n\nDone.", hint="Add.") for n in range(3)]
KEY = "sk-not-for-any-file"
SAMPLING = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 9, "thinking": True}


@pytest.fixture
def other(tmp_path):
    with Audit(tmp_path / "other.db") as opened:
        opened.add(ROWS)
        yield opened


@pytest.fixture
def saved(audit, serve, tmp_path):
    audit.add(ROWS)
    audit.judge(servers=[serve().url], name="mine", save=tmp_path / "judge.toml")
    return tmp_path / "judge.toml"


def sent(server):
    """The requests since the last call, less the seeds, which are drawn anew for each."""
    bodies = [json.dumps(body | {"seed": None}, sort_keys=True) for body in server.requests]
    server.requests.clear()
    return sorted(bodies)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0, "votes": 1, "top_p": 0.5, "max_tokens": 77, "thinking": False},
        {"protocol": "steps", "force_verdict": True, "votes": 2},
        {"prompt": "{problem} ''' {hint}\r\n{steps} \\boxed{yes}\x7f é"},
        {"request_arguments": {"top_k": None, "chat_template_kwargs": {"effort": "high"}}},
        {"model": DEFAULT_MODEL, "engine_arguments": {"revision": "abc"}},
    ],
)
def test_a_loaded_judge_sends_the_same_requests(
    audit, other, serve, tmp_path, options, monkeypatch
):
    monkeypatch.setenv("COT_AUDIT_API_KEY", KEY)
    audit.add(ROWS)
    server = serve(models=[options.get("model", "tiny")])
    audit.judge(servers=[server.url], name="mine", **options)
    original = sent(server)
    path = tmp_path / "judge.toml"
    assert audit.judge(save=path).votes == 0
    assert KEY not in path.read_text("utf-8") and "127.0.0.1" not in path.read_text("utf-8")

    assert other.judge(servers=[server.url], load=path).judge == "mine"
    assert sent(server) == original != []
    assert other.judges() == audit.judges()
    assert other.judge(servers=[server.url], load=path).votes == 0
    assert other.judge(servers=[server.url], name="mine").votes == 0


def test_an_improved_judge_takes_its_guidelines_and_is_not_rated_on_what_taught_it(
    cli, audit, serve, tmp_path
):
    server = judged(audit, serve)
    audit.improve(servers=[server.url])
    assert cli("judge", "--name", "tiny-improved", "--save", "j.toml").stdout == (
        "Saved tiny-improved to j.toml.\n"
    )
    improved = audit.judges()[1]
    assert MENDS in improved.prompt and improved.prompt in (tmp_path / "j.toml").read_text("utf-8")

    with Audit(tmp_path / "next.db") as other:
        problems = [f"What is x{p}?" for p in range(80)]
        other.add([row(response="Add.", run="next") | {"problem": text} for text in problems])
        assert other.judge(servers=[server.url], load=tmp_path / "j.toml").votes == 80
        [loaded] = other.judges()
        assert (loaded.prompt, loaded.taught_by) == (improved.prompt, improved.taught_by)
        assert other._snapshot().population.taught[0].sum() == len(improved.could_have_taught)
        assert "Its prompt was improved with the labels" in other.report()["methods"]
    assert cli("judge", "--load", "j.toml", "--server", server.url).exit_code == 0
    assert len(audit.judges()) == 2


@pytest.mark.parametrize("has_own_rubric", ["the judge", "the labels"])
def test_the_judge_and_the_labels_each_keep_their_rubric(
    audit, other, serve, tmp_path, has_own_rubric
):
    audit.add(ROWS)
    (audit if has_own_rubric == "the judge" else other).set_rubric("Units must be right.")
    server = serve()
    audit.judge(servers=[server.url], save=tmp_path / "judge.toml")
    assert audit.rubric().text in (tmp_path / "judge.toml").read_text("utf-8")
    original = sent(server)
    in_force = other.rubric()
    said = []
    other.judge(servers=[server.url], load=tmp_path / "judge.toml", say=said.append)
    assert sent(server) == original
    assert other.rubric() == in_force != audit.rubric()
    assert "keeps the rubric that it was saved with" in said[0]


def test_probes_dry_runs_and_batches_load_a_judge_too(other, saved, serve, tmp_path):
    url = [serve().url]
    other.judge(servers=url, name="first", temperature=1)
    assert other.probe(servers=url, load=saved).judge == "mine"
    assert other.probe(servers=url, load=saved, gaming=True).judge == "mine"
    assert other.judging_cost(servers=url, load=saved).requests == 9
    assert other.write_batch(tmp_path / "round", load=saved, name="renamed")[0] == 9
    assert other.read_batch(made_up.answer_batch(tmp_path / "round")).judge == "renamed"


def test_a_loaded_judge_is_not_changed_or_pooled_unasked(other, saved, serve):
    url = [serve().url]
    with pytest.raises(AuditError, match="Leave out `temperature`"):
        other.judge(servers=url, load=saved, temperature=0)
    with pytest.raises(AuditError, match="has no model 'tiny'"):
        other.judge(servers=[serve(models=["large"]).url], load=saved)
    other.judge(servers=url, name="mine", temperature=1)
    with pytest.raises(AuditError, match="give it another `name`"):
        other.judge(servers=url, load=saved)
    said = []
    large = [serve(models=["large"]).url]
    other.judge(servers=large, model="large", load=saved, name="big", say=said.append)
    assert said == ["big runs on large. It was saved with tiny."]


def test_a_new_name_is_said_to_get_the_default_prompt(cli, audit, serve):
    audit.add(ROWS)
    command = ("judge", "--name", "my-improved", "--server", serve().url)
    assert "a new judge with the default prompt" in cli(*command).stderr
    assert "default prompt" not in cli(*command).stderr


def test_only_a_judge_with_a_prompt_is_saved_and_over_no_other_file(cli, audit, saved):
    assert "is no saved judge" in cli("judge", "--save", "audit.db").stderr
    assert cli("judge", "--save", saved).exit_code == 0
    assert "No judge is named 'typo'" in cli("judge", "--name", "typo", "--save", saved).stderr
    assert "has no prompt to save" in cli("judge", "--engine", "arithmetic", "--save", "a").stderr
    assert [judge.name for judge in audit.judges()] == ["mine"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("cot_audit_judge = 1", "cot_audit_judge = 2", "a later version"),
        ("votes = 3", "votes = 0", "from 1 to"),
        ("votes = 3", "votes = true", "`votes` cannot be True"),
        ("votes = 3", "", "no `votes`"),
        ('model = "tiny"', "model = tiny", "not valid TOML"),
        ('model = "tiny"', 'model = ""', "`model` is empty"),
        ("temperature = 0.6", 'temperature = "0.6"', "`temperature` cannot be"),
        ("temperature = 0.6", "temperature = -1", "a temperature from 0"),
        ("top_p", "trust_remote_code = true\ntop_p", "'trust_remote_code' where"),
        ("top_p", "revision = 2024-01-01\ntop_p", "not valid JSON"),
        ("top_p", 'protocol = "vote"\ntop_p', "no protocol"),
        ("top_p", 'taught_by = ["a"]\ntop_p', "whole numbers"),
        ("top_p", 'request_fields = {api_key = "x"}\ntop_p', "takes no key"),
        ("Terse is not flawed.", "Terse is flawed.", "not the one built into"),
        ("{steps}", "", "would not see that text"),
    ],
)
def test_a_badly_edited_file_is_refused(other, saved, serve, old, new, complaint):
    saved.write_text(saved.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(AuditError, match=complaint):
        other.judge(servers=[serve().url], load=saved)
    assert other.judges() == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text() | st.text("'\"\\\n\r\t a"), st.none() | st.text() | st.floats(0, 1))
def test_any_text_comes_back_as_it_was(audit, tmp_path, text, value):
    prompt = f"{{problem}}{text}{{steps}}{text}".strip()
    own = {"request_fields": {"user": value}, "guidelines": [text]}
    judge = Judge(
        f"j{text}", "m", prompt, SAMPLING | own | prompts.settings_for(prompt, "default"), 3
    )
    write_judge(audit._db, judge, tmp_path / "judge.toml")
    assert read_judge(tmp_path / "judge.toml", None) == (judge, None)


def test_every_mode_of_judge_prints_json_and_nothing_else(cli, audit, serve, tmp_path):
    def printed(*words):
        return json.loads(cli("judge", "--json", *words).stdout)

    audit.add(ROWS)
    url = serve().url
    assert printed("--server", url, "--dry-run", "--precision", 0.1)["requests"] == 9
    summary = printed("--server", url, "--name", "a", "--precision", 0.001)
    assert (summary["judge"], summary["outcomes"], summary["half_width"]) == ("a", {"sound": 9}, 0)
    batch = printed("--model", "b", "--write-batch", "round")
    assert batch["requests"] == 9 and (tmp_path / batch["files"][0]).exists()
    assert printed("--read-batch", made_up.answer_batch(tmp_path / "round"))["votes"] == 9
    assert printed("--name", "b", "--primary") == {
        "judge": "b",
        "saved": None,
        "made_primary": True,
    }
    assert printed("--save", "b.toml")["saved"] == "b.toml"

    failing = serve(lambda _: error(400, "No."))
    result = cli("judge", "--json", "--server", failing.url, "--name", "c")
    assert result.exit_code == 1 and len(json.loads(result.stdout)["failures"]) == 9
