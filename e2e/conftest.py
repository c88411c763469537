"""Fixtures. Each test gets a site, servers and browsers of its own, so tests can run in any order."""

import fcntl
import os
import subprocess
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

pytest.register_assert_rewrite("e2e.harness", "e2e.real.application")

from e2e.harness import CDP, REPOSITORY, Certificate, Chromium, Server, Site, Trial, find_chromium  # noqa: E402
from e2e.harness.programs import TSC, Connect, run  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (mark := item.get_closest_marker("slow")) and not mark.args:
            raise pytest.UsageError(f'{item.nodeid} is left out of CI: say why, as in slow("needs DokuWiki")')


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """$STATELOCK_BINARY, or else a build of this checkout that all workers share."""
    if given := os.environ.get("STATELOCK_BINARY"):
        return given
    folder = tmp_path_factory.getbasetemp()
    path = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "statelock"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            subprocess.run(["go", "build", "-o", path, "./cmd/statelock"], cwd=REPOSITORY, check=True)
    return str(path)


@pytest.fixture(scope="session")
def js_client(tmp_path_factory):
    """The folder sdk/js, built once for all workers."""
    folder = tmp_path_factory.getbasetemp()
    built = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "js-client"
    with built.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists():
            run(TSC, folder=REPOSITORY / "sdk/js")
            built.touch()
    return REPOSITORY / "sdk/js"


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="session")
def certificate():
    return Certificate()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def scheme():
    """The site's scheme. For both: @pytest.mark.parametrize("scheme", ["http", "https"])."""
    return "http"


@pytest.fixture
def site(scheme, certificate):
    with closing(Site(certificate if scheme == "https" else None)) as running:
        yield running


@pytest.fixture
def start_server(binary, certificate, tmp_path_factory, cleanup):
    """Starts a server from a policy file's text and settings: settle_timeout=1 is STATELOCK_SETTLE_TIMEOUT."""

    def start(policy, flags=(), **settings):
        settings = {"chromium_path": find_chromium(), "chromium_args": certificate.chromium_flag} | settings
        environment = {f"STATELOCK_{name.upper()}": str(value) for name, value in settings.items()}
        server = Server.with_policy(binary, tmp_path_factory.mktemp("server"), policy, environment, *flags)
        # pytest shows this only for a test that failed.
        cleanup.callback(lambda: print(f"Server in {server.folder}:\n{server.log()}"))
        cleanup.callback(server.stop)
        return server

    return start


@pytest.fixture
def start_connect(binary, cleanup):
    """Starts `statelock connect` for a server, with flags."""
    return lambda server, *flags: cleanup.enter_context(closing(Connect(binary, server, *flags)))


@pytest.fixture
def start_chromium(certificate, cleanup):
    """Starts an ungoverned browser."""
    return lambda: cleanup.enter_context(closing(Chromium(certificate.chromium_flag)))


@pytest.fixture
def connect_cdp(cleanup):
    """Connects a raw CDP client to a WebSocket address."""
    return lambda ws_url, headers=None: cleanup.enter_context(closing(CDP(ws_url, headers)))


@pytest.fixture
def trial(playwright, site, start_server, start_chromium):
    return Trial(playwright, site, start_server, start_chromium)


@pytest.fixture
def audited(trial):
    """Stops the trial's server, and gives its latest session as an auditor sees it."""

    def show():
        trial.server.stop()
        return trial.server.audit(trial.session_id)

    return show


@pytest.fixture
def page(trial):
    """A reviewer's or an auditor's tab. Whatever the content security policy stops fails the test."""
    expect.set_options(timeout=20_000)
    with trial.ungoverned() as tab:
        faults = []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        yield tab
        assert faults == []
