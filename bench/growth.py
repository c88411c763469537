"""What must not grow: an action's time with a session's length or with other agents' policies, and an idle
session's memory. The last needs Linux's /proc."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from e2e.harness import AGENT, CDP, REPOSITORY, Server, Site

from .files import memory_mib
from .work import POLICY

ACTIONS, OTHER_POLICIES, IDLE_SESSIONS = 10_000, 1_000, 20
PAGE = "<b data-statelock-key=deposit>5</b><b data-statelock-key=invoice>5</b>"


@contextmanager
def _server(binary: str, policy: str) -> Iterator[Server]:
    settings = {key: value for key, value in os.environ.items() if key.startswith("STATELOCK_")}
    with tempfile.TemporaryDirectory() as folder:
        server = Server.with_policy(binary, Path(folder), policy, settings)
        try:
            yield server
        finally:
            server.stop()


class _Session:
    def __init__(self, stack: ExitStack, server: Server, url: str) -> None:
        self._cdp = stack.enter_context(closing(CDP(server.session_url().ws_url)))
        self._tab = self._cdp.open_tab(url)

    def press_key(self) -> float:
        self._cdp.messages.clear()
        began = time.perf_counter()
        self._cdp.call("Input.dispatchKeyEvent", {"type": "keyDown", "key": "a"}, self._tab)
        return time.perf_counter() - began


def _compare(title: str, usual: _Session, other: _Session) -> None:
    """The two take turns, so that noise falls on both alike."""
    pairs = [(usual.press_key(), other.press_key()) for _ in range(300)]
    before, after = (median(times) * 1000 for times in zip(*pairs, strict=True))
    print(f"{title}: {after:.2f} ms an action against {before:.2f} ms, {after / before:.2f}x")


def _operations() -> None:
    command = [
        "go",
        "test",
        "-run=^$",
        "-bench=Operations",
        "-count=9",
        "-benchtime=0.2s",
        "./internal/policy",
    ]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    few, many = (
        statistics.median(map(float, re.findall(rf"Operations/{n}\b.*?([\d.]+) ns/op", output)))
        for n in (5, 500)
    )
    print(f"With 500 operations: {many:.0f} ns a request against {few:.0f} ns with 5, {many / few:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench growth", description=__doc__)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    binary = parser.parse_args().binary
    entry = POLICY.removeprefix("policies:\n")
    crowded = POLICY + "".join(entry.replace(AGENT, f"agent_{n}") for n in range(OTHER_POLICIES))
    _operations()
    with closing(Site()) as site:
        url = site.page("/ledger", PAGE)
        with _server(binary, POLICY) as server, _server(binary, crowded) as busy, ExitStack() as stack:
            old = _Session(stack, server, url)
            _compare(f"With {OTHER_POLICIES:,} other policies", old, _Session(stack, busy, url))
            for _ in range(ACTIONS):
                old.press_key()
            _compare(f"After {ACTIONS:,} actions", _Session(stack, server, url), old)
        with _server(binary, POLICY) as server, ExitStack() as stack:
            # The first sessions also pay for what all of them share.
            for _ in range(3):
                _Session(stack, server, url).press_key()
            before = memory_mib(server, "VmRSS")
            for _ in range(IDLE_SESSIONS):
                _Session(stack, server, url).press_key()
            each = (memory_mib(server, "VmRSS") - before) / IDLE_SESSIONS
            print(
                f"Resident memory for each of {IDLE_SESSIONS} idle sessions: {each:.2f} MiB (target: under 2)"
            )


if __name__ == "__main__":
    main()
