"""What the browser does of its own accord is judged or turned off, in the headless shell and in full Chromium."""

import os
import select
import shutil
import socket
from contextlib import closing, suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import Certificate, Chromium, Reply, pump_until
from e2e.harness.waiting import PATIENCE_SECONDS
from statelock.client import StatelockPolicyViolationError

from .case import Case, goto, located
from .checks import gets_through, is_stopped, passes
from .pages import governed
from .routes_browser import DENIED, FULL_ROUTES, INSTALL, PRELOAD, READY, ROUTES, judged, off

FULL = pytest.mark.slow("needs full Chromium")
# Reports leave at once, not after a minute.
FLAGS = ["--short-reporting-delay"]
# Full Chromium looks its maker's hosts up.
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

each_browser = pytest.mark.parametrize("build", ["shell", pytest.param("full", marks=FULL)])
each_route = pytest.mark.parametrize(
    ("case", "build"),
    [pytest.param(case, "shell", id=f"shell-{name}") for name, case in ROUTES.items()]
    + [
        pytest.param(case, "full", id=f"full-{name}", marks=FULL)
        for name, case in (ROUTES | FULL_ROUTES).items()
    ],
)


@pytest.fixture
def scheme():
    return "https"


@pytest.fixture(autouse=True)
def browser(build, trial, certificate, monkeypatch):
    """Has both halves of a trial use the build."""
    if build == "full":
        path = shutil.which(os.environ.get("FULL_CHROMIUM", "chromium"))
        assert path, "install Debian's chromium, or name a full Chromium in FULL_CHROMIUM"
        monkeypatch.setenv("STATELOCK_CHROMIUM_PATH", path)
    flags, start_server = [certificate.chromium_flag, *FLAGS], trial.start_server
    trial.start_chromium = lambda: Chromium(*flags, OFFLINE)
    trial.start_server = lambda policy, **settings: start_server(
        policy, chromium_args=" ".join(flags), **settings
    )


@each_route
def test_ungoverned(case, trial, site):
    with trial.ungoverned() as page:
        gets_through(case, case.open(page, site))


@each_route
def test_stopped(case, session, trial):
    is_stopped(case, session, trial)


@each_browser
def test_a_site_with_navigation_preload_works(session, trial):
    case = judged(INSTALL, READY, goto("$SITE/inner"), worker=PRELOAD, inner="<script>hit('shown')</script>")
    passes(Case(case.page, case.steps, "/hit/shown", policy=DENIED, more=case.more), session, trial)
    assert len(trial.site.received("/inner")) == 1


ANSWERS = """onfetch = (event) => { if (event.request.url.endsWith("/made")) event.respondWith(
  new Response("<script>fetch('/hit/shown')</script>", {headers: {"Content-Type": "text/html"}})) }"""


@each_browser
@pytest.mark.parametrize(
    ("policy", "inner"),
    [
        pytest.param(
            DENIED,
            "<script>fetch('/made').then((r) => r.text()).then((t) => document.write(t))</script>",
            id="a fetch under request rules",
        ),
        pytest.param(
            governed("allowed_origins: [$SITE]"), "<iframe src=/made></iframe>", id="a page load without"
        ),
    ],
)
def test_a_service_worker_answers(policy, inner, session, trial):
    case = judged(INSTALL, READY, goto("$SITE/inner"), worker=ANSWERS, inner=inner)
    passes(Case(case.page, case.steps, "/hit/shown", policy=policy, more=case.more), session, trial)


@each_browser
@pytest.mark.parametrize(
    "code",
    [
        pytest.param("await new WebTransport('https://ADDRESS/').ready", id="WebTransport"),
        pytest.param(
            "peer = new RTCPeerConnection({iceServers: [{urls: 'stun:ADDRESS'}]});"
            "peer.createDataChannel('a'); await peer.setLocalDescription()",
            id="WebRTC",
        ),
    ],
)
def test_no_datagram_leaves(code, session, trial, site):
    def arrives(opened):
        with closing(socket.socket(type=socket.SOCK_DGRAM)) as listener:
            listener.bind(("127.0.0.1", 0))
            case = off(code.replace("ADDRESS", "{}:{}".format(*listener.getsockname())))
            site.forget()
            with opened as page:
                case.act(case.open(page, site))
            return bool(select.select([listener], [], [], 0)[0])

    assert arrives(trial.ungoverned())
    assert not arrives(trial.governed(located(DENIED, site)))


NO_DELETE = "pre_conditions: [{trigger: {request: {method: DELETE}}, deny: {}}]"


@each_browser
@pytest.mark.parametrize(
    ("keys", "protocol"),
    [
        pytest.param(NO_DELETE, "http/1.1", id="request rules and any site"),
        pytest.param(NO_DELETE + "\nallowed_origins: ['ORIGIN']", "h2", id="listed sites"),
        pytest.param("", "h2", id="no request rules"),
    ],
)
def test_no_unlisted_site_can_send_early_hints(keys, protocol, trial):
    """They need HTTP/2, as TestEarlyHints shows."""
    certificate = Certificate()
    certificate.context.set_alpn_protocols(["h2", "http/1.1"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        origin = "https://{}:{}".format(*listener.getsockname())
        with trial.governed(governed(keys).replace("$SITE", origin).replace("ORIGIN", origin)) as page:
            with suppress(Error):
                page.goto(origin, timeout=100)
            # Each side has the protocol before the browser turns the certificate down.
            connection = certificate.context.wrap_socket(
                listener.accept()[0], server_side=True, do_handshake_on_connect=False
            )
            with connection:
                with suppress(OSError):
                    connection.do_handshake()
                assert (connection.selected_alpn_protocol() or "http/1.1") == protocol


PDF = Reply(b"%PDF-1.7\n1 0 obj\n<<>>\nendobj\n", content_type="application/pdf")
LINKS = "<a id=here href=/statement.pdf>Statement</a>"


@each_browser
@pytest.mark.parametrize("own_context", [False, True])
def test_a_pdf_is_a_download(own_context, trial, site):
    site.route("/statement.pdf", PDF)
    url = site.page("/app", LINKS)
    rule = governed("pre_conditions: [{restrict_downloads: {extensions: [.csv]}}]")

    def follow_link(page):
        tab = page.context.browser.new_page() if own_context else page
        tab.goto(url)
        with suppress(Error):
            tab.click("#here")
        pump_until(page, lambda: not page.context.browser.is_connected(), "the session to end")

    with pytest.raises(StatelockPolicyViolationError) as raised, trial.governed(located(rule, site)) as page:
        follow_link(page)
    assert raised.value.rule == "restrict_downloads"


@FULL
@pytest.mark.parametrize("build", ["full"])
def test_a_pdf_is_shown_when_ungoverned(trial, site):
    site.route("/statement.pdf", PDF)
    with trial.ungoverned() as page:
        page.goto(site.page("/app", LINKS))
        page.click("#here")
        page.wait_for_url("**/statement.pdf", wait_until="commit")
