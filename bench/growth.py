"""What must not grow: an action's time with a session's length or with other agents' policies, an audit's
or a limit's with the server's history, and an idle session's memory. The last needs Linux's /proc."""

import argparse
import csv
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from e2e.harness import AGENT, CDP, REPOSITORY, Server, Site
from e2e.harness.postgres import pgbouncer, postgres

from .files import memory_mib
from .work import POLICY

ACTIONS, OTHER_POLICIES, IDLE_SESSIONS = 10_000, 1_000, 20
PAGE = "<b data-statelock-key=deposit>5</b><b data-statelock-key=invoice>5</b>"


@contextmanager
def _server(binary: str, policy: str, **more: str) -> Iterator[Server]:
    settings = more | {key: value for key, value in os.environ.items() if key.startswith("STATELOCK_")}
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


def _history(sessions: int) -> None:
    """Each row but the start's has the target of at most 2x."""
    command = ["go", "test", "./bench/history", "-bench=History", "-benchtime=1x", f"-sessions={sessions}"]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    print(*re.findall(r"(?:sqlite|postgres), .*", output), sep="\n")


def _idle_queries(binary: str, seconds: int = 60) -> None:
    """PgBouncer counts them, the driver's own pings included. /readyz is probed every second."""
    with (
        postgres() as direct,
        pgbouncer(direct) as pooled,
        _server(binary, POLICY, STATELOCK_DATABASE_URL=pooled) as server,
    ):

        def queries() -> int:
            console = pooled.replace("/postgres?", "/pgbouncer?")
            rows = subprocess.check_output(["psql", "--csv", "-c", "SHOW STATS", console], text=True)
            stats = (row for row in csv.DictReader(rows.splitlines()) if row["database"] == "postgres")
            return int(next(stats)["total_query_count"])

        time.sleep(3)
        before, began = queries(), time.monotonic()
        while time.monotonic() - began < seconds:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.url + "/readyz").close()
            time.sleep(1)
        rate = (queries() - before) / (time.monotonic() - began)
        print(f"An idle replica makes {rate:.2f} queries a second (target: at most 1)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench growth", description=__doc__)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--sessions", type=int, default=200_000, help="the long history (default: 200000)")
    parser.add_argument("--history", action="store_true", help="measure only what goes with the history")
    arguments = parser.parse_args()
    _history(arguments.sessions)
    if arguments.history:
        return
    binary = arguments.binary
    _idle_queries(binary)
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
