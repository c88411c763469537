"""Replacing Playwright's methods, and putting them back."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

Method = Callable[..., Any]


class Patches:
    """The replaced methods of one of Playwright's two APIs."""

    def __init__(self) -> None:
        self._originals: dict[tuple[type, str], Method] = {}

    def replace(self, owner: type, name: str, wrap: Callable[[Method], Method]) -> None:
        """Put `wrap(original)` in a method's place, unless that is already done."""
        if (owner, name) not in self._originals:
            original = self._originals[owner, name] = getattr(owner, name)
            setattr(owner, name, wraps(original)(wrap(original)))

    def replace_property(self, owner: type, name: str, wrap: Callable[[Method], Method]) -> None:
        """`replace` for the getter of a property."""
        if (owner, name) not in self._originals:
            original = self._originals[owner, name] = getattr(owner, name)
            setattr(owner, name, property(wrap(original.fget)))

    def original(self, instance: object, name: str) -> Method:
        """Return an object's method as Playwright wrote it, whether or not it is replaced."""
        method = self._originals.get((type(instance), name))
        bound: Method = method.__get__(instance) if method else getattr(instance, name)
        return bound

    def restore(self) -> None:
        for (owner, name), original in self._originals.items():
            setattr(owner, name, original)
        self._originals.clear()


ASYNC = Patches()
SYNC = Patches()
