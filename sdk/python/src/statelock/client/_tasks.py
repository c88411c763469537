"""The task that a dispatcher gives a session, and the result that it gets back."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from . import _http
from ._errors import StatelockClientError

TASK_METHOD = "Statelock.task"

Task = Mapping[str, Any]

_LONGEST_WAIT_SECONDS = 25


@dataclass(frozen=True)
class Write:
    """One request. `result` is confirmed, answered, rejected, partial, failed, blocked or unknown."""

    operation: str | None
    operations: list[str]
    method: str
    url: str
    result: str
    values: dict[str, str | None]
    status: int | None
    rejected_calls: list[int] | None
    rule: str | None
    reason: str | None


@dataclass(frozen=True)
class SessionResult:
    """What the evidence says of a session's writes. Until it has `ended`, there may be more."""

    session_id: str
    outcome: str
    ended: bool
    task: dict[str, Any] | None
    sent: list[Write]
    blocked: list[Write]
    unknown: list[Write]


def plain_task(task: Task | None) -> Any:
    """Return a task as JSON's own types."""

    def plain(value: object) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        if not isinstance(value, Decimal):
            raise TypeError(f"it holds a {type(value).__name__}; write that as a text")
        if Decimal(str(float(value))) != value:
            raise ValueError(f"{value} would lose digits; write it as a text")
        return float(value)

    try:
        return json.loads(json.dumps(task, default=plain, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise StatelockClientError(f"the task cannot be sent: {error}") from None


def get_result(
    session_id: str, server_url: str | None = None, *, api_key: str | None = None, wait_seconds: float = 0
) -> SessionResult:
    """Return a session's result, once it has ended or `wait_seconds` have passed.

    It needs a dispatcher's key.
    """
    server, key = _http.resolve_server(server_url), _http.resolve_key(api_key)
    deadline = time.monotonic() + wait_seconds
    while True:
        wait = round(min(max(deadline - time.monotonic(), 0), _LONGEST_WAIT_SECONDS))
        answer = _http.call("GET", server, f"/sessions/{quote(session_id, safe='')}/result?wait={wait}", key)
        if answer["ended"] or wait < _LONGEST_WAIT_SECONDS:
            break
    if problem := answer.get("problem"):
        raise StatelockClientError(f"session {session_id} has no whole result: {problem}")

    def writes(name: str) -> list[Write]:
        return [Write(**{member: w.get(member) for member in Write.__annotations__}) for w in answer[name]]

    lists = (writes("sent"), writes("blocked"), writes("unknown"))
    return SessionResult(session_id, answer["outcome"], answer["ended"], answer["task"], *lists)
