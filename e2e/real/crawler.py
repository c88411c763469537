"""Trying everything that an application offers: its links, its forms and the calls of its API.

The requests are sent by a script in the signed-in page. They carry the session's cookies and the
site's own tokens, so the site accepts them as it would a click.
"""

import json
import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urldefrag, urlsplit

from playwright.sync_api import Error, Page

# See crawler.js.
Call = dict[str, Any]

# A crawl that has not run out of calls by then fails.
MOST_CALLS = 2000

_SEND = f"order => {{ {Path(__file__).with_suffix('.js').read_text()}; return send(order); }}"
# Digests, tokens, and numbers or lists of them.
_INCIDENTAL = re.compile(r"\b[0-9a-f]{10,}\b|[\w-]{32,}|-?\d[\d.,-]*")
# Where to go afterwards, which differs on every page.
_RETURN_ADDRESS = re.compile("refer|redirect|return|^next$|^_changelist_filters$")


def crawl(
    page: Page, calls: Iterable[Call], avoid: str = "", headers: dict[str, str] | None = None
) -> list[tuple[Call, int]]:
    """Send the calls and all that they lead to on the page's origin, and return each with its status.

    A call is sent if its method and path, or one parameter's value there, is new, numbers and tokens
    aside. So every kind of thing is tried on one record, and filters are not tried in combination.
    Reads go first, while there is still something to find. URLs that match `avoid` are left out.
    """
    origin = urlsplit(page.url)[:2]
    seen: set[tuple[str, ...]] = set()
    reads: deque[Call] = deque()
    writes: deque[Call] = deque()
    sent: list[tuple[Call, int]] = []
    while True:
        for call in calls:
            call["url"] = urldefrag(call["url"]).url
            if urlsplit(call["url"])[:2] != origin or (avoid and re.search(avoid, call["url"])):
                continue
            if new := _traits(call) - seen:
                seen |= new
                (reads if call["method"] == "GET" else writes).append(call)
        if not reads and not writes:
            return sent
        assert len(sent) < MOST_CALLS, f"{len(reads) + len(writes)} calls are left, such as {sent[-5:]}"
        call = (reads or writes).popleft()
        answer = send(page, call, headers)
        sent.append((call, answer["status"]))
        calls = answer["found"]


def send(page: Page, call: Call, headers: dict[str, str] | None) -> dict[str, Any]:
    """Return the call's status, which is 0 if it was blocked, and the calls that its answer offers."""
    try:
        return dict(page.evaluate(_SEND, {"call": call, "headers": headers or {}}))
    except Error as error:
        # A refusal of the crawler's own script would leave pages unread.
        if not re.search(r"Statelock: \[(unlisted_operation|assert)\]", error.message):
            raise
        return {"status": 0, "found": []}


def _traits(call: Call) -> set[tuple[str, ...]]:
    url = urlsplit(call["url"])
    place = (call["method"], _INCIDENTAL.sub("#", url.path))
    if "json" in call:
        return {(*place, url.query, json.dumps(call["json"]))}
    parameters = [*parse_qsl(url.query), *call.get("fields", [])]
    return {place} | {
        (*place, _INCIDENTAL.sub("#", name), _INCIDENTAL.sub("#", value or ""))
        for name, value in parameters
        if not _RETURN_ADDRESS.search(name)
    }
