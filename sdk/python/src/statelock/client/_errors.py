"""The exceptions that the client raises."""

from __future__ import annotations

from typing import Any


class StatelockClientError(Exception):
    """A call to the server failed. `status` is the HTTP status, if the server answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class StatelockPolicyViolationError(Exception):
    """Statelock blocked an action.

    `recorded` is true when the details are the server's own record, and false when they were read from an
    error message, which may lack the reason.
    """

    def __init__(self, violation: dict[str, Any], *, recorded: bool = False) -> None:
        # Passing the dict on lets the exception be pickled, as process pools require.
        super().__init__(violation)
        self.violation = violation
        self.recorded = recorded
        self.violation_type: str | None = violation.get("violation_type")
        self.rule: str | None = violation.get("rule")
        self.reason: str = violation.get("reason") or "Statelock policy violation"
        self.policy_id: str | None = violation.get("policy_id")
        self.agent_id: str | None = violation.get("agent_id")
        self.session_id: str | None = violation.get("session_id")
        self.sequence: int | None = violation.get("sequence")

    def __str__(self) -> str:
        return (
            f"[{self.violation_type}/{self.rule}] {self.reason} "
            f"(policy={self.policy_id} session={self.session_id} action={self.sequence})"
        )


class StatelockDownloadError(Exception):
    """A download was cancelled, failed, or did not arrive whole."""
