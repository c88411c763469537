"""The two halves of a case: without Statelock, and through it."""

from contextlib import closing, contextmanager

import pytest

pytest.register_assert_rewrite("e2e.guard.checks")

from e2e.harness import Chromium  # noqa: E402
from e2e.harness.waiting import PATIENCE_SECONDS  # noqa: E402

from .case import located  # noqa: E402
from .pages import guarded  # noqa: E402


@pytest.fixture(scope="module")
def ungoverned_browser(playwright, certificate):
    with (
        closing(Chromium(certificate.chromium_flag)) as chromium,
        closing(playwright.chromium.connect_over_cdp(chromium.ws_url)) as browser,
    ):
        yield browser


@pytest.fixture
def ungoverned(ungoverned_browser, site):
    """Opens a case in a new context of a browser that has no Statelock, and gives its agent."""
    with closing(ungoverned_browser.new_context(no_viewport=True)) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        yield lambda case: case.open(context.new_page(), site)


@pytest.fixture
def agent_code():
    """The mode of `session`. The default is left unnamed in the policy."""
    return "isolated"


@pytest.fixture
def session(trial, site, agent_code):
    """Opens a case in a new session, and gives its agent. A violation is raised when the block ends."""

    @contextmanager
    def opened(case, **settings):
        text = guarded(case.policy) if agent_code == "guarded" else case.policy
        # Long enough for a request that leaked to arrive.
        with trial.governed(located(text, site), violation_close_delay=0.1, **settings) as page:
            yield case.open(page, site)

    return opened
