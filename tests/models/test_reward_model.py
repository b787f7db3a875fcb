"""The manual's own code, on a real classifier."""

import re
import shutil

import pytest

from auditor import Audit
from tests.rows import row
from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.model


def test_a_classifier_judges_and_is_gamed_as_the_manual_says(tmp_path, monkeypatch, capsys):
    examples = blocks(ROOT / "docs" / "other-judges.md", "python")
    [code] = [block for block in examples if "transformers" in block]
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert capsys.readouterr().out.split() == re.findall(r"^print.*# (\S+)$", code, re.M)

    with Audit("reward.db") as audit:
        assert audit.probe(**names["judge"], gaming=True, limit=16).votes == 0
    with Audit("long.db") as audit:
        audit.add([row(response="word " * 1000)])
        assert audit.judge(**names["judge"]).outcomes == {"no verdict": 1}
