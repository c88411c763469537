"""What a rule is shown of an action."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

Phase = Literal["pre", "post"]

_REMEMBERED = "remembered."
_POINTERS = ("mouse", "touch", "drag")


class TargetElement(BaseModel):
    tag_name: str = ""
    id: str = ""
    text: str = ""
    aria_label: str = ""
    role: str = ""
    href: str = ""
    input_type: str = ""
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    unresolved: bool = False

    @property
    def label_text(self) -> str:
        return f"{self.text} {self.aria_label}".strip()


class BrowserState(BaseModel):
    url: str = ""
    title: str = ""
    target_element: TargetElement | None = None
    page_text: str | None = None
    page_text_truncated: bool = False
    page_text_unread: bool = False
    extracted_fields: dict[str, str] = {}


class ActionContext(BaseModel):
    session_id: str = ""
    agent_id: str = ""
    tenant_id: str = ""
    sequence: int = 0
    method: str = ""
    action_kind: str = ""
    params: dict[str, Any] = {}
    activation: bool = False
    remembered: dict[str, dict[str, Any]] = {}
    # The method and URL of the request that is judged, under a request trigger.
    request: dict[str, str] | None = None
    browser_state: BrowserState | None = None
    post_browser_state: BrowserState | None = None


@dataclass
class RuleContext:
    """`state` is the page before the action or, when `phase` is "post", after it."""

    action: ActionContext
    state: BrowserState
    phase: Phase = "pre"

    def __post_init__(self) -> None:
        self._read: set[str] = set()

    def field(self, ref: str) -> str | None:
        """Return a value by its name in a policy, such as invoice_id or remembered.deposit, or None."""
        self._read.add(ref)
        if ref.startswith(_REMEMBERED):
            return self._remembered(ref).get("value") or None
        return self.state.extracted_fields.get(ref) or None

    def field_evidence(self, *refs: str) -> dict[str, Any]:
        """Return the fields' values, and where the remembered ones came from, for a RuleFailure."""
        evidence: dict[str, Any] = {"fields": {ref: self.field(ref) for ref in refs}}
        if origins := {ref: self._remembered(ref) or None for ref in refs if ref.startswith(_REMEMBERED)}:
            evidence["remembered"] = origins
        return evidence

    @property
    def is_activation(self) -> bool:
        """Whether the action operates its target, as a click or Enter does."""
        return self.action.activation

    @property
    def is_pointer(self) -> bool:
        return self.action.action_kind in _POINTERS

    @property
    def is_key_activation(self) -> bool:
        return self.action.activation and self.action.action_kind == "keyboard"

    def _remembered(self, ref: str) -> dict[str, Any]:
        return self.action.remembered.get(ref.removeprefix(_REMEMBERED), {})


def context_of(facts: dict[str, Any], actor: dict[str, Any]) -> RuleContext:
    """Build the context from the server's message."""
    text = facts.get("page_text", {})
    state = BrowserState(
        url=facts["url"],
        title=facts["title"],
        target_element=facts["target_element"],
        page_text=text.get("value"),
        page_text_truncated=text.get("truncated", False),
        page_text_unread=text.get("unread", False),
        extracted_fields={
            ref: value for ref, value in facts["fields"].items() if not ref.startswith(_REMEMBERED)
        },
    )
    shown: dict[str, Any] = {"post_browser_state" if facts["phase"] == "post" else "browser_state": state}
    action = ActionContext(**actor, **shown, remembered=facts.get("remembered", {}), request=facts["request"])
    return RuleContext(action, state, facts["phase"])
