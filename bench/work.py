"""The actions that are timed. Each checks afterwards that its work was really done."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter

from playwright.sync_api import Page

from e2e.harness import Site, eventually, policy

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


def _ledger(site: Site, rows: int) -> str:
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
        page.goto(_ledger(site, rows))
        yield (action := _Timed(lambda: page.click("#pay")))
        clicks = len(action.results)
        eventually(lambda: len(site.received("/hit/pay")) >= clicks, f"{clicks} clicks to reach the site")
        _require(len(site.received("/hit/pay")), clicks, "clicks that reached the site")


@contextmanager
def _type(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(_ledger(site, 20))
        page.focus("#note")
        yield (action := _Timed(lambda: page.keyboard.type(TEXT)))
        _require(page.input_value("#note"), TEXT * len(action.results), "typed text")


@contextmanager
def _evaluate(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    with open_tab() as page:
        page.goto(_ledger(site, 20))
        yield (action := _Timed(lambda: page.evaluate("document.querySelectorAll('tr').length")))
        _require(set(action.results), {20}, "rows counted")


@contextmanager
def _start(open_tab: OpenTab, site: Site) -> Iterator[Action]:
    url = _ledger(site, 20)

    def action() -> float:
        with ExitStack() as stack:
            began = perf_counter()
            page = stack.enter_context(open_tab())
            page.goto(url)
            seconds = perf_counter() - began
            _require(page.title(), "Ledger", "the first page's title")
        return seconds

    yield action


WORK = {
    "click-20": Work("click, 20 rows", partial(_click, 20), 8, 2.5, 3),
    "click-2000": Work("click, 2,000 rows", partial(_click, 2000), 4, 2.5, 3),
    "type": Work("type 100 characters", _type, 2, 3, 3),
    "evaluate": Work("page.evaluate", _evaluate, 10),
    "start": Work("session to first page", _start, 2),
}
