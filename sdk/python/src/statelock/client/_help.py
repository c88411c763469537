"""Asking a person to take the browser over."""

from __future__ import annotations

from dataclasses import dataclass

HELP_METHOD = "Statelock.askForHelp"

# What a model is told of the tool.
HELP_TOOL = (
    "Ask a person to take over the browser, for a CAPTCHA, a one-time code or a push approval. "
    "Say in `reason` what they are to do. It returns when they have handed back: look at the page again."
)


@dataclass(frozen=True)
class Help:
    """Who helped, and the note that they left for the agent."""

    reviewer_id: str
    note: str

    def __str__(self) -> str:
        return f"{self.reviewer_id} has handed the browser back. {self.note}".strip()
