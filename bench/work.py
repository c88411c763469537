"""The actions that are timed. Each checks afterwards that its work was really done."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter, sleep

from playwright.sync_api import Page

from e2e.harness import Reply, Site, eventually, policy

POLICY = policy("""
    target_url_contains: /ledger
    pre_conditions:
      - assert_field_equal: {left: deposit, right: invoice}
    post_conditions:
      - trigger: {click_text: [Mark as Paid]}
        require_page_text: {values: [Payment recorded]}
""")

TEXT = ("Wire received for invoice 1042. " * 4)[:100]

# Does one action and returns the seconds that it took.
Action = Callable[[], float]
# Starts a session and gives its tab.
OpenTab = Callable[[], AbstractContextManager[Page]]


@dataclass(frozen=True)
class Work:
    title: str
    prepare: Callable[[OpenTab, Site], AbstractContextManager[Action]]
    actions_per_round: int
    # The targets: at most this many times bare Chromium's time, at least this many times the peer's speed.
    most_over_bare: float | None = None
    least_over_peer: float | None = None
    # Back to back, a click cannot use the agent's pauses, and has this target against bare Chromium instead.
    most_in_burst: float | None = None


def ledger(site: Site, rows: int) -> str:
    table = "".join(
        f"<tr><td>INV-{n:05}<td>Customer {n}<td>${n * 37 % 9000:,}.00<td><a href='/invoice/{n}'>Open</a>"
        for n in range(rows)
    )
    return site.page(
        "/ledger",
        f"""<title>Ledger</title>
        <p>Deposit <b data-statelock-key=deposit>$5,000.00</b>
        <p>Invoice <b data-statelock-key=invoice>$5,000.00</b>
        <p><input id=note size=60> <button id=pay>Mark as Paid</button> <span id=outcome></span>
        <table>{table}</table>
        <script>
        let payments = 0;
        pay.onclick = async () => {{
          outcome.textContent = "Sending";
          await hit("pay");
          outcome.textContent = `Payment recorded (${{++payments}})`;
        }};
        </script>""",
    )


class _Timed:
    def __init__(self, act: Callable[[], object]) -> None:
        self._act = act
        self.results: list[object] = []

    def __call__(self) -> float:
        began = perf_counter()
        self.results.append(self._act())
        return perf_counter() - began


def _require(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise RuntimeError(f"{what}: expected {expected!r}, found {found!r}")


@contextmanager
def _click(rows: int, open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, rows))
        yield (action := _Timed(lambda: page.click("#pay")))
        clicks = len(action.results)
        eventually(lambda: len(site.received("/hit/pay")) >= clicks, f"{clicks} clicks to reach the site")
        _require(len(site.received("/hit/pay")), clicks, "clicks that reached the site")


@contextmanager
def _type(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, 20))
        page.focus("#note")
        yield (action := _Timed(lambda: page.keyboard.type(TEXT)))
        _require(page.input_value("#note"), TEXT * len(action.results), "typed text")


@contextmanager
def _evaluate(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, 20))
        yield (action := _Timed(lambda: page.evaluate("document.querySelectorAll('tr').length")))
        _require(set(action.results), {20}, "rows counted")


@contextmanager
def _screenshot(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, 20))
        yield (action := _Timed(lambda: page.screenshot()[:4]))
        _require(set(action.results), {b"\x89PNG"}, "the picture's first bytes")


@contextmanager
def _load(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    for n in range(200):
        site.route(f"/part/{n}.js", Reply("parts++", content_type="text/javascript"))
    scripts = "".join(f"<script async src=/part/{n}.js></script>" for n in range(200))
    url = site.page("/ledger", f"<script>parts = 0</script>{scripts}")
    with open_tab() as page:
        yield _Timed(lambda: page.goto(url))
        _require(page.evaluate("parts"), 200, "scripts that ran")


@contextmanager
def _start(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    url = ledger(site, 20)

    def action() -> float:
        # Long enough for the last browser to go, and for a pool to refill.
        sleep(1.5)
        with ExitStack() as stack:
            began = perf_counter()
            page = stack.enter_context(open_tab())
            page.goto(url)
            seconds = perf_counter() - began
            _require(page.title(), "Ledger", "the first page's title")
        return seconds

    yield action


WORK = {
    "click-20": Work("click, 20 rows", partial(_click, 20), 8, 1.5, 5, 2.5),
    "click-2000": Work("click, 2,000 rows", partial(_click, 2000), 4, 1.5, 10, 2.5),
    "click-20000": Work("click, 20,000 rows", partial(_click, 20_000), 2),
    "type": Work("type 100 characters", _type, 1, 2, 10),
    "evaluate": Work("page.evaluate", _evaluate, 10, 1.5, 1),
    "screenshot": Work("screenshot", _screenshot, 4, 1.5, 1),
    "load": Work("page of 200 subresources", _load, 2, 1.5, 1),
    "start": Work("session to first page", _start, 2, 0.3, 5),
}
# The peer takes many seconds for each click on the largest page.
USUAL_WORK = [name for name in WORK if name != "click-20000"]
