"""A custom rule: ask the editors' records again, whatever the agent believes they say."""

import asyncio
import json
import urllib.request
from typing import ClassVar
from urllib.parse import quote

from statelock.policy.rules import FieldRef, Rule, RuleContext, RuleFailure, register_rule


@register_rule
class EditorsDecided(Rule):
    rule_name: ClassVar[str] = "editors_decided"
    phases: ClassVar[frozenset[str]] = frozenset({"pre"})
    check_timeout: ClassVar[float | None] = 10.0

    records: str
    manuscript_field: FieldRef
    decision: str

    async def check(self, ctx: RuleContext) -> RuleFailure | None:
        number = ctx.field(self.manuscript_field)
        decided = await asyncio.to_thread(self.look_up, number) if number else None
        if decided == self.decision:
            return None
        return RuleFailure(
            f"Blocked: the editors' decision on manuscript {number} is {decided}, not {self.decision}",
            ctx.field_evidence(self.manuscript_field) | {"editors_decision": decided},
        )

    def look_up(self, number: str) -> object:
        with urllib.request.urlopen(f"{self.records}/{quote(number, safe='')}", timeout=8) as response:
            return json.load(response)["decision"]
