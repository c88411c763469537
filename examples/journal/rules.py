"""A custom rule: ask the editors' records again, whatever the agent believes they say."""

import asyncio
import json
import re
import urllib.request
from typing import ClassVar

from statelock.policy.rules import Rule, RuleContext, RuleFailure, register_rule


@register_rule
class EditorsDecided(Rule):
    rule_name: ClassVar[str] = "editors_decided"
    phases: ClassVar[frozenset[str]] = frozenset({"pre"})
    check_timeout: ClassVar[float | None] = 10.0

    records: str
    decision: str

    async def check(self, ctx: RuleContext) -> RuleFailure | None:
        # The request says which manuscript is meant, whatever the page shows.
        found = re.search(r"/manuscripts/(\d+)/decline$", (ctx.action.request or {}).get("url", ""))
        if not found:
            return RuleFailure("Blocked: the request names no manuscript")
        number = found[1]
        decided = await asyncio.to_thread(self.look_up, number)
        if decided == self.decision:
            return None
        return RuleFailure(
            f"Blocked: the editors' decision on manuscript {number} is {decided}, not {self.decision}",
            {"manuscript": number, "editors_decision": decided},
        )

    def look_up(self, number: str) -> object:
        with urllib.request.urlopen(f"{self.records}/{number}", timeout=8) as response:
            return json.load(response)["decision"]
