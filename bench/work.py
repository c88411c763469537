"""The actions that are timed. Each checks afterwards that its work was really done."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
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
# The same two checks, where the page is the agent's.
FREE_POLICY = policy("""
    agent_code: free
    allowed_origins: [$SITE, $OTHER]
    operations:
      - {name: pay, request: {method: POST, url: $SITE/hit/pay}, parameters: [amount]}
      - {name: poll, request: {method: POST, url: $SITE/hit/poll}}
    pre_conditions:
      - {trigger: {operation: pay}, assert: {expr: request.form.amount == 5000}}
    post_conditions:
      - {trigger: {operation: pay}, assert: {expr: response.status == 200}}
""")

POLLING = "setInterval(() => hit('poll'), 30)"
TICKING = """
    const prices = [...document.querySelectorAll("td:nth-child(3)")].map((cell) => cell.firstChild);
    setInterval(() => prices.forEach((price) => (price.data = (Math.random() * 9000).toFixed(2))), 10)"""

TEXT = ("Wire received for invoice 1042. " * 4)[:100]

# Starts a session and gives its tab.
OpenTab = Callable[[], AbstractContextManager[Page]]


@dataclass(frozen=True)
class Action:
    # Does it once, and returns the seconds that it took.
    time: Callable[[], float]
    # Surrounds a contender's turn.
    turn: Callable[[], AbstractContextManager[object]] = nullcontext


@dataclass(frozen=True)
class Work:
    title: str
    prepare: Callable[[OpenTab, Site], AbstractContextManager[Action]]
    actions_per_round: int
    # The targets: at most this many times bare Chromium's time, at least this many times the peer's speed.
    most_over_bare: float | None = None
    most_when_free: float | None = None
    least_over_peer: float | None = None
    # Back to back, a click cannot use the agent's pauses, and has this target against bare Chromium instead.
    most_in_burst: float | None = None


def ledger(site: Site, rows: int, script: str = "") -> str:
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
          await hit("pay", new URLSearchParams({{amount: 5000}}));
          outcome.textContent = `Payment recorded (${{++payments}})`;
        }};
        {script}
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
def _click(rows: int, script: str, open_tab: OpenTab, site: Site) -> Iterator[Action]:
    url = ledger(site, rows, script)

    @contextmanager
    def turn() -> Iterator[None]:
        """Leave the page between turns, or what it costs would fall on the other contenders too."""
        page.goto(url)
        timed()
        yield
        eventually(
            lambda: len(site.received("/hit/pay")) >= len(timed.results), "the clicks to reach the site"
        )
        page.goto("about:blank")

    with open_tab() as page:
        yield Action(timed := _Timed(lambda: page.click("#pay")), turn)
        _require(len(site.received("/hit/pay")), len(timed.results), "clicks that reached the site")


@contextmanager
def _type(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, 20))
        page.focus("#note")
        yield Action(timed := _Timed(lambda: page.keyboard.type(TEXT)))
        _require(page.input_value("#note"), TEXT * len(timed.results), "typed text")


@contextmanager
def _evaluate(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, 20))
        yield Action(timed := _Timed(lambda: page.evaluate("document.querySelectorAll('tr').length")))
        _require(set(timed.results), {20}, "rows counted")


@contextmanager
def _screenshot(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(ledger(site, 20))
        yield Action(timed := _Timed(lambda: page.screenshot()[:4]))
        _require(set(timed.results), {b"\x89PNG"}, "the picture's first bytes")


@contextmanager
def _load(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    for n in range(200):
        site.route(f"/part/{n}.js", Reply("document.title++", content_type="text/javascript"))
    scripts = "".join(f"<script async src=/part/{n}.js></script>" for n in range(200))
    url = site.page("/ledger", f"<title>0</title>{scripts}")
    with open_tab() as page:
        yield Action(_Timed(lambda: page.goto(url)))
        _require(page.title(), "200", "scripts that ran")


@contextmanager
def _frames(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    site.page("/panel", "<p>Open invoices <b>12</b> <button>Refresh</button>")
    hosts = [site.url("/panel"), site.url("/panel"), site.cross_site_url("/panel")]
    url = site.page("/ledger", "".join(f"<iframe src='{hosts[n % 3]}?{n}'></iframe>" for n in range(30)))
    with open_tab() as page:
        yield Action(timed := _Timed(lambda: page.goto(url)))
        _require(len(site.received("/panel")), 30 * len(timed.results), "iframes that loaded")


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

    yield Action(action)


WORK = {
    "click-20": Work("click, 20 rows", partial(_click, 20, ""), 8, 1.5, 1.15, 7, 2.5),
    "click-2000": Work("click, 2,000 rows", partial(_click, 2000, ""), 4, 1.5, 1.15, 10, 2.5),
    "click-20000": Work("click, 20,000 rows", partial(_click, 20_000, ""), 2),
    "click-polling": Work("click, a poll every 30 ms", partial(_click, 20, POLLING), 8, 1.5, 1.25),
    "click-ticking": Work("click, 5,000 changes a second", partial(_click, 50, TICKING), 8, 1.5, 1.25),
    "type": Work("type 100 characters", _type, 1, 1.8, 1.2, 10),
    "evaluate": Work("page.evaluate", _evaluate, 10, 1.5, 1.5, 1),
    "screenshot": Work("screenshot", _screenshot, 4, 1.5, 1.5, 1),
    "frames": Work("page of 30 iframes", _frames, 2, 1.5, 1.25),
    "load": Work("page of 200 subresources", _load, 2, 1.3, 1.2, 1),
    "start": Work("session to first page", _start, 2, 0.5, 0.3),
}
# The peer takes many seconds for each click on the largest page.
USUAL_WORK = [name for name in WORK if name != "click-20000"]
