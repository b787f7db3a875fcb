"""OpenCompass: `predictions/<model>/<benchmark>.json`, or `<benchmark>_<shard>.json`."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from auditor.rows.importing.harnesses.harness import Harness, Values


class OpenCompass(Harness):
    name = "OpenCompass"
    keys = frozenset({"origin_prompt", "prediction"})
    paths: ClassVar = {"problem": "origin_prompt", "response": "prediction", "gold": "gold"}

    def prepare(self, head: Sequence[Values]) -> None:
        folder = self.file.path.absolute().parent
        if folder.parent.name == "predictions":
            self.origin, self.benchmark = folder, self.file.stem
            self.formerly = {"benchmark": None}
            # `aime_2024` is a name. Shards count from 0.
            if (shard := re.fullmatch(r"(.+)_\d{1,3}", self.benchmark)) and self.beside(
                f"{shard[1]}_0.json"
            ):
                self.benchmark = shard[1]

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        draft = self.mapped(record)
        if isinstance(turns := draft["problem"], list):
            draft["problem"] = [
                {"content": turn.get("prompt")} | turn if isinstance(turn, dict) else turn
                for turn in turns
            ]
        return draft
