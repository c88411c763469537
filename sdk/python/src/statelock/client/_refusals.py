"""Blocks after which the session goes on."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Error as PlaywrightError

REFUSALS_METHOD = "Statelock.refusals"

_MESSAGE = re.compile(r"Statelock: \[([^\]\s]+)\] (.*)")


class StatelockRefusedError(PlaywrightError):
    """Statelock refused an action, or a request that one led to. The session goes on."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        found = _MESSAGE.search(message)
        self.rule: str = found[1] if found else ""
        self.reason: str = found[2] if found else message


@dataclass(frozen=True)
class Refusal:
    """`method` is that of a CDP command or, with a `url`, of a request."""

    rule: str
    reason: str
    policy_id: str | None
    method: str
    url: str | None
    at: str


def refusals_in(answer: dict[str, Any]) -> list[Refusal]:
    return [Refusal(**{name: r[name] for name in Refusal.__annotations__}) for r in answer["refusals"]]


def refusal_of(error: Exception) -> StatelockRefusedError | None:
    """Return the refusal that one of Playwright's own errors tells of."""
    own = type(error).__module__.startswith("playwright.")
    return refusal_in(str(error)) if own else None


def refusal_in(message: str) -> StatelockRefusedError | None:
    return StatelockRefusedError(message) if _MESSAGE.search(message) else None
