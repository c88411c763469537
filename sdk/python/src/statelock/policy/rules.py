"""Write a rule: subclass `Rule`, and decorate the class with `register_rule`."""

import inspect
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ._context import ActionContext, BrowserState, Phase, RuleContext, TargetElement

__all__ = [
    "ActionContext",
    "BrowserState",
    "FieldRef",
    "Phase",
    "Rule",
    "RuleContext",
    "RuleFailure",
    "TargetElement",
    "register_rule",
]

# The type of an option that names a field.
FieldRef = Annotated[str, Field(pattern=r"^((remembered\.)?[A-Za-z_]\w*|request\.(form|json|query)\..+)$")]


@dataclass
class RuleFailure:
    """The agent is told `reason`. `evidence` goes into the action's record."""

    reason: str
    evidence: dict[str, Any] = field(default_factory=dict)


class Rule(BaseModel):
    """The annotated attributes of a subclass are the options that a policy gives it."""

    model_config = ConfigDict(extra="forbid")

    rule_name: ClassVar[str]
    phases: ClassVar[frozenset[str]] = frozenset({"pre", "post"})
    # Seconds that `check` may take.
    check_timeout: ClassVar[float | None] = 30.0
    # Whether a policy may give it on_fail: review.
    reviewable: ClassVar[bool] = True

    async def check(self, ctx: RuleContext) -> RuleFailure | None:
        """Return None if the rule holds. An exception blocks the action too."""
        raise NotImplementedError


RULES: dict[str, type[Rule]] = {}

_R = TypeVar("_R", bound=type[Rule])


def register_rule(cls: _R) -> _R:
    """Make a class known to policies under its `rule_name`."""
    name = getattr(cls, "rule_name", None)
    if not issubclass(cls, Rule) or not isinstance(name, str):
        raise TypeError(f"{cls.__name__} must subclass Rule and set rule_name")
    if cls.check is Rule.check or not inspect.iscoroutinefunction(cls.check):
        raise TypeError(f"{cls.__name__} needs `async def check(self, ctx)`")
    if not cls.phases or not set(cls.phases) <= {"pre", "post"}:
        raise ValueError(f'the phases of {cls.__name__} must be a set of "pre", "post" or both')
    if cls.check_timeout is not None and not cls.check_timeout > 0:
        raise ValueError(f"the check_timeout of {cls.__name__} must be more than 0")
    if RULES.setdefault(name, cls) is not cls:
        raise ValueError(f"the rule name {name!r} is taken by {RULES[name].__module__}")
    return cls
