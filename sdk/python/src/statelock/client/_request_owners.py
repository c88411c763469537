"""Which page or context an `APIRequestContext` belongs to, which Playwright does not say."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary, ref

from ._patching import Method, Patches

_owners: WeakKeyDictionary[object, tuple[ref[Any], ref[Any]]] = WeakKeyDictionary()


def note_owners(patches: Patches, *classes: type) -> None:
    """Have the `request` property of each class remember whose it was."""

    def noting(original: Method) -> Method:
        def request(owner: Any) -> Any:
            found = original(owner)
            _owners[found] = ref(getattr(owner, "context", owner)), ref(owner)
            return found

        return request

    for owner in classes:
        patches.replace_property(owner, "request", noting)


def pages_of(request: object) -> list[Any]:
    """Return its context's pages, first the one through which it was last reached."""
    if request not in _owners:
        return []
    context, last = (reference() for reference in _owners[request])
    return sorted(context.pages, key=lambda page: page is not last) if context else []
