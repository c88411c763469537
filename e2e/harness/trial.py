"""Running the same steps with and without Statelock, and comparing what the site received."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

from playwright.sync_api import Error, Page, Playwright, Route

from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

from .chromium import Chromium
from .evidence import Evidence
from .server import Server
from .site import Request, Site
from .waiting import PATIENCE_SECONDS, eventually

Steps = Callable[[Page], object]


@dataclass
class Trial:
    """`effect` is always the path that the site receives if the steps get through."""

    playwright: Playwright
    site: Site
    start_server: Callable[..., Server]
    start_chromium: Callable[[], Chromium]
    # Of the latest governed run.
    server: Server = field(init=False)
    session_id: str = field(init=False)

    def allowed(self, policy: str, steps: Steps, effect: str, **settings: object) -> Request:
        """Check that the steps get through Statelock, once, and return what the site received."""
        with self.governed(policy, **settings) as page:
            steps(page)
            request = self._wait_for(page, effect)
        assert len(self.site.received(effect)) == 1
        return request

    def blocked(
        self, policy: str, steps: Steps, effect: str, rule: str, **settings: object
    ) -> StatelockPolicyViolationError:
        """Check that the steps reach the site when ungoverned, and that `rule` stops them before they do."""
        violation = self._stopped(policy, steps, effect, settings)
        assert (violation.violation_type, violation.rule) == ("pre_condition", rule), violation
        assert self.site.received(effect) == []
        return violation

    def caught(
        self, policy: str, steps: Steps, effect: str, rule: str, **settings: object
    ) -> StatelockPolicyViolationError:
        """Check that the steps reach the site either way, and that the post-condition `rule` then fails."""
        violation = self._stopped(policy, steps, effect, settings)
        assert (violation.violation_type, violation.rule) == ("post_condition", rule), violation
        self.site.wait_for(effect)
        return violation

    def evidence(self) -> Evidence:
        """Stop the server, so that all is written, and return the latest governed run's evidence."""
        self.server.stop()
        return self.server.evidence(self.session_id)

    @contextmanager
    def governed(self, policy: str, **settings: object) -> Iterator[Page]:
        """Give a tab of a new session. A violation in it is raised, even one that Playwright did not see."""
        self.server = self.start_server(policy, **settings)
        with connect_playwright_sync(self.playwright, self.server.url, api_key=self.server.key) as governed:
            self.session_id = governed.session.session_id
            page = governed.page
            page.context.set_default_timeout(PATIENCE_SECONDS * 1000)
            try:
                with governed.guard():
                    yield page
                if violation := governed.session.violation():
                    raise violation
            except StatelockPolicyViolationError:
                # Until the server closes the session, an action that leaked could still reach the site.
                pump_until(page, lambda: not governed.browser.is_connected(), "the session to end")
                raise

    @contextmanager
    def ungoverned(self) -> Iterator[Page]:
        with (
            closing(self.start_chromium()) as chromium,
            closing(self.playwright.chromium.connect_over_cdp(chromium.ws_url)) as browser,
        ):
            context = browser.contexts[0]
            context.set_default_timeout(PATIENCE_SECONDS * 1000)
            yield context.pages[0] if context.pages else context.wait_for_event("page")

    def _stopped(
        self, policy: str, steps: Steps, effect: str, settings: dict[str, object]
    ) -> StatelockPolicyViolationError:
        with self.ungoverned() as page:
            steps(page)
            self._wait_for(page, effect)
        self.site.forget()
        try:
            with self.governed(policy, **settings) as page:
                steps(page)
                # A request that the last step led to may still be on its way to the gate.
                browser = page.context.browser
                assert browser
                with suppress(AssertionError):
                    pump_until(page, lambda: not browser.is_connected(), "the session to end")
        except StatelockPolicyViolationError as violation:
            return violation
        raise AssertionError(f"no violation; the site received {[r.path for r in self.site.requests]}")

    def _wait_for(self, page: Page, effect: str) -> Request:
        def received() -> bool:
            return bool(self.site.received(effect))

        pump_until(page, received, f"the site to receive {effect}")
        return self.site.received(effect)[0]


def pump_until(page: Page, done: Callable[[], bool], what: str) -> None:
    """Sync Playwright handles events, such as a dialog or a disconnect, only during a call."""

    def probe() -> bool:
        with suppress(Error):
            page.wait_for_timeout(1)
        return done()

    eventually(probe, what)


def hold(page: Page, pattern: str) -> list[Route]:
    """Leave matching requests unanswered until their route is removed. The list gains each one."""
    held: list[Route] = []
    page.route(pattern, lambda route: held.append(route))  # noqa: PLW0108 Playwright cannot wrap a built-in.
    return held
