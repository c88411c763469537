"""A minimal CDP client, for messages that Playwright would not send."""

import itertools
import json
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from .waiting import PATIENCE_SECONDS

_MARKER = "STATELOCK_POLICY_VIOLATION "


class CDPError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    @property
    def violation(self) -> Any:
        assert self.code == -32000, self
        assert self.message.startswith(_MARKER), self
        return json.loads(self.message.removeprefix(_MARKER))


class CDP:
    def __init__(self, ws_url: str, headers: dict[str, str] | None = None) -> None:
        self._open = ExitStack()
        self.socket = self._open.enter_context(
            connect(ws_url, additional_headers=headers, max_size=None, max_queue=None, proxy=None)
        )
        # Every message received so far, events included.
        self.messages: list[Any] = []
        self.patience = PATIENCE_SECONDS
        self._ids = itertools.count(1)

    def send(self, method: str, params: dict[str, Any] | None = None, tab: str | None = None) -> int:
        """Send a command without waiting, to the browser or to an attached tab, and return its id."""
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params or {}}
        self.socket.send(json.dumps(message | ({"sessionId": tab} if tab else {})))
        return number

    def result(self, number: int) -> Any:
        answer = self.wait_for(lambda message: message.get("id") == number)
        if "error" in answer:
            raise CDPError(answer["error"]["code"], answer["error"]["message"])
        return answer["result"]

    def call(self, method: str, params: dict[str, Any] | None = None, tab: str | None = None) -> Any:
        return self.result(self.send(method, params, tab))

    def wait_for(self, matches: Callable[[Any], bool]) -> Any:
        """Return the first message that matches, whether it has already come or is yet to."""
        for index in itertools.count():
            if index == len(self.messages):
                self.messages.append(json.loads(self.socket.recv(self.patience)))
            if matches(self.messages[index]):
                return self.messages[index]

    def open_tab(self, url: str) -> str:
        """Load a page in a new tab and return the tab's CDP session id."""
        target = self.call("Target.createTarget", {"url": "about:blank"})
        tab: str = self.call("Target.attachToTarget", target | {"flatten": True})["sessionId"]
        self.call("Page.enable", tab=tab)
        self.call("Page.setLifecycleEventsEnabled", {"enabled": True}, tab)
        loaded = {"name": "load", "loaderId": self.call("Page.navigate", {"url": url}, tab)["loaderId"]}
        self.wait_for(lambda message: loaded.items() <= message.get("params", {}).items())
        return tab

    def evaluate(self, expression: str, tab: str) -> Any:
        options = {"expression": expression, "returnByValue": True, "awaitPromise": True}
        return self.call("Runtime.evaluate", options, tab)["result"].get("value")

    def wait_until_closed(self) -> tuple[int | None, str | None]:
        """Return the code and the reason with which the other side closed the connection."""
        try:
            self.wait_for(lambda _: False)
        except ConnectionClosed:
            self.close()
        return self.socket.close_code, self.socket.close_reason

    def close(self) -> None:
        self._open.close()
