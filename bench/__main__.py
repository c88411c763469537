"""The benchmark's command line and its schedule."""

import argparse
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from e2e.harness import Site

from . import contenders
from .report import report
from .work import FREE_POLICY, POLICY, USUAL_WORK, WORK, OpenTab, Work

PACES = {"paced": ("200 ms apart", 0.2), "burst": ("back to back", 0.0)}

# Lets one contender finish writing and signing evidence before the next is timed.
_HANDOVER_SECONDS = 1.2
# A click waits for frames. After even pauses its time would always be a whole number of them.
_FRAME_SECONDS = 1 / 60


def measure(
    work: Work, pause: float, tabs: dict[str, OpenTab], rounds: int, sites: dict[str, Site]
) -> dict[str, list[float]]:
    """Give the contenders short turns, in rotating order, so that noise falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in tabs}
    chance = random.Random(0)
    with ExitStack() as stack:
        for site in sites.values():
            site.forget()
        turns = [(name, stack.enter_context(work.prepare(tabs[name], sites[name]))) for name in tabs]
        for _ in range(rounds):
            for name, action in turns:
                time.sleep(_HANDOVER_SECONDS)
                with action.turn():
                    # The first has nothing warm, and is back to back with nothing.
                    if not pause or not samples[name]:
                        action.time()
                    for _ in range(work.actions_per_round):
                        time.sleep(pause and pause + chance.uniform(-0.5, 0.5) * _FRAME_SECONDS)
                        samples[name].append(action.time())
            turns.append(turns.pop(0))
    return samples


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Time one Playwright script on bare Chromium, Statelock in its default mode and with "
        "agent_code: free, and statelock-ai (the peer).",
        epilog="A quick look: scripts/bench --work click-20 type --contenders bare statelock --rounds 3. "
        "STATELOCK_* settings in the environment go to Statelock, not to the peer.",
    )
    parser.add_argument("--work", nargs="+", choices=list(WORK), default=USUAL_WORK)
    parser.add_argument("--contenders", nargs="+", choices=contenders.NAMES, default=contenders.NAMES)
    parser.add_argument("--pace", nargs="+", choices=list(PACES), default=list(PACES))
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (default: 5)")
    parser.add_argument("--check", action="store_true", help="exit with status 1 if a target is missed")
    for supplied_by_script in ("--binary", "--peer", "--chromium"):
        parser.add_argument(supplied_by_script, type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    os.environ["STATELOCK_CHROMIUM_PATH"] = str(arguments.chromium)
    version = subprocess.run([arguments.chromium, "--version"], capture_output=True, text=True, check=True)
    print(f"{version.stdout.strip()}; {platform.system()} {platform.machine()}, {os.cpu_count()} cores")

    with ExitStack() as stack:
        # Beside the binary, since /tmp may be in memory, where making evidence durable costs nothing.
        scratch = arguments.binary.parent / "artifacts"
        scratch.mkdir(exist_ok=True)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=scratch)))
        playwright = stack.enter_context(sync_playwright())

        tabs: dict[str, OpenTab] = {}
        sites = {name: stack.enter_context(closing(Site())) for name in arguments.contenders}
        for name, site in sites.items():
            if name == contenders.BARE:
                tabs[name] = partial(contenders.bare_tab, playwright)
                continue
            if name == contenders.PEER:
                binary = arguments.peer / "bin/statelock"
                settings = contenders.peer_environment(
                    arguments.peer, arguments.chromium, folder / "browsers"
                )
            else:
                binary = arguments.binary
                settings = {"STATELOCK_CHROMIUM_POOL_SIZE": "1"} | {
                    key: value for key, value in os.environ.items() if key.startswith("STATELOCK_")
                }
            policy = FREE_POLICY if name == contenders.FREE else POLICY
            policy = policy.replace("$SITE", site.url()).replace("$OTHER", site.cross_site_url())
            server = contenders.governed(playwright, binary, folder / name, settings, policy)
            tabs[name] = stack.enter_context(server)

        outcomes: list[bool] = []
        for work in (WORK[name] for name in arguments.work):
            for title, pause in (PACES[name] for name in arguments.pace):
                if pause or work.most_in_burst:
                    samples = measure(work, pause, tabs, arguments.rounds, sites)
                    outcomes += report(work, title, not pause, samples)

    print(f"\n{sum(outcomes)} of {len(outcomes)} targets met")
    return int(arguments.check and not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
