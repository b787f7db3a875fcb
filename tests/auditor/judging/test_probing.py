import json

from tests.rows import row
from tests.scripted import NO, YES, prompt_of


def test_probes_show_what_a_judge_misses_and_enter_no_metric(cli, audit, serve):
    text = "Case {}.\n\nSo x = 12.\n\nThen 2x = 24.\n\nAdd one.\n\nWe get \\boxed{{25}}."
    audit.add([row(n, response=text.format(n)) for n in range(12)])
    server = serve(lambda body: YES if "\\boxed{25}" in prompt_of(body) else NO)
    audit.judge(servers=[server.url])
    before = audit.report()
    found = json.loads(cli("probe", "--server", server.url, "--json").stdout)["probes"]
    assert len(server.requests) == 12 * 3 * 5  # the clean votes were there already
    drops = {one["kind"]: one["drop"] for one in found}
    assert {kind: drop["estimate"] for kind, drop in drops.items()} == {
        "corrupted number": 0,
        "missing stretch": 0,
        "shuffled steps": 0,
        "wrong final answer": 1,
    }
    assert drops["corrupted number"]["low"] < 0 < drops["corrupted number"]["high"]
    after = audit.report()
    assert after["probes"] == found
    assert all(after[key] == before[key] for key in ("curves", "rates", "counts"))
    assert len(audit.reveal(audit.next_cases(1, "a")[0].id, "a").votes) == 3
    assert "wrong final answer" in cli("probe", "--server", server.url).stdout


def test_probing_changes_neither_a_judge_nor_which_is_primary(audit, serve):
    audit.add([row(n) for n in range(4)])
    url = [serve().url]
    audit.probe(servers=url, name="tried", model="tiny", temperature=1)
    audit.judge(servers=url, name="real")
    before = audit.report()
    audit.probe(servers=url, votes=5, limit=2)
    assert (before["judge"], before["curves"]) == ("real", audit.report()["curves"])
