"""HTTP challenges and passkeys sign the agent in, and it never holds the credential."""

import base64
import hashlib
import json
from contextlib import closing
from urllib.request import parse_http_list, parse_keqv_list

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import Error

from e2e.harness import AGENT, Reply, policy
from e2e.harness.leaks import leaks, wiretap
from statelock.client import connect_playwright_sync

PASSWORD = "tr0ub4dor-and-more"
FREE = 'agent_code: free\nallowed_origins: ["*"]\noperations: []'


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


def portal(scheme, realm="portal"):
    def answer(request):
        given = request.headers.get("Authorization", "")
        if given.startswith("Digest "):
            d = parse_keqv_list(parse_http_list(given.removeprefix("Digest ")))
            secret, asked = md5("bot", realm, PASSWORD), md5(request.method, d["uri"])
            right = d["response"] == md5(secret, "n", d["nc"], d["cnonce"], "auth", asked)
        else:
            right = given == "Basic " + base64.b64encode(f"bot:{PASSWORD}".encode()).decode()
        challenge = {"WWW-Authenticate": f'{scheme} realm="{realm}", nonce="n", qop="auth"'}
        return Reply("Welcome") if right else Reply("Who?", status=401, headers=challenge)

    return answer


@pytest.fixture
def secret(site, tmp_path):
    def write(value):
        (tmp_path / "pw").write_text(value)
        entry = {"name": "pw", "agents": [AGENT], "url_contains": site.url("/portal")}
        entry |= {"value_file": str(tmp_path / "pw"), "deliver": "http_auth", "username": "bot"}
        (tmp_path / "secrets.yaml").write_text(json.dumps({"secrets": [entry]}))
        return {"secrets_file": tmp_path / "secrets.yaml", "log_level": "DEBUG"}

    return write


def shown(page, url):
    """Without credentials, the headless shell gives an error where full Chromium shows the site's page."""
    try:
        page.goto(url)
    except Error:
        return "Who?"
    return page.inner_text("body")


@pytest.mark.parametrize(
    ("challenge", "intercepts"), [("Basic", False), ("Digest", False), ("Basic", True), ("Digest", True)]
)
def test_a_secret_answers_challenges_within_its_scope(
    playwright, site, start_server, secret, challenge, intercepts
):
    site.route("/portal/home", portal(challenge))
    site.route("/other", portal(challenge, "other"))
    server = start_server(policy(FREE if intercepts else 'allowed_origins: ["*"]'), **secret(PASSWORD))
    received = []
    with (
        wiretap(server.session_url().ws_url, received) as url,
        closing(playwright.chromium.connect_over_cdp(url)) as browser,
    ):
        context = browser.new_context()
        if intercepts:
            context.route("**/*", lambda route: route.continue_())
            context.route("**/portal/lure", lambda route: route.continue_(url=site.url("/other")))
            assert shown(context.new_page(), site.url("/portal/lure")) == "Who?"
        assert shown(context.new_page(), site.url("/portal/home")) == "Welcome"
        assert shown(context.new_page(), site.url("/other")) == "Who?"
        assert shown(context.new_page(), site.cross_site_url("/portal/home")) == "Who?"
    answered = [request for request in site.requests if "Authorization" in request.headers]
    assert {request.origin + request.path for request in answered} == {site.url("/portal/home")}
    assert leaks(PASSWORD, received, server) == []
    assert not [message for message in received if answered[0].headers["Authorization"][-20:] in message]


def test_a_wrong_password_is_tried_once(trial, site, secret):
    with trial.governed(policy(""), **secret("wrong-password")) as page:
        assert shown(page, site.route("/portal/home", portal("Basic"))) == "Who?"
    assert len([request for request in site.requests if "Authorization" in request.headers]) == 1


def test_a_free_agent_may_bring_credentials_of_its_own(trial, site):
    with trial.governed(policy(FREE)) as page:
        context = page.context.browser.new_context(http_credentials={"username": "bot", "password": PASSWORD})
        assert shown(context.new_page(), site.route("/portal/home", portal("Basic"))) == "Welcome"


PASSKEYS = """<button id=enrol>Enrol</button><button id=enter>Sign in</button><script>
const challenge = new Uint8Array(16), text = (buffer) => new Uint8Array(buffer).toBase64();
enrol.onclick = async () => {
  const {response} = await navigator.credentials.create({publicKey: {
    challenge, rp: {name: "Portal"}, user: {id: new Uint8Array([7]), name: "bot", displayName: "Bot"},
    pubKeyCredParams: [{type: "public-key", alg: -7}],
    authenticatorSelection: {residentKey: "required", userVerification: "required"}}});
  await hit("enrolled", response.getPublicKey());
  document.body.append("Done");
};
enter.onclick = async () => {
  const {response: r} = await navigator.credentials.get({publicKey: {challenge, userVerification: "required"}});
  await hit("signed", JSON.stringify([r.authenticatorData, r.clientDataJSON, r.signature].map(text)));
  document.body.append("Done");
};
</script>"""


def test_a_passkey_that_one_session_enrols_signs_in_later_ones(playwright, start_server, site, tmp_path):
    site.page("/portal", PASSKEYS)
    server = start_server(policy(""), saved_sessions_key_file=tmp_path / "key")
    options = {"api_key": server.key, "saved_session": "portal"}

    def press(page, button):
        # A passkey needs a host name and, in the full Chromium, the tab in front.
        page.goto(site.cross_site_url("/portal"))
        page.bring_to_front()
        page.click(button)
        page.wait_for_selector("text=Done")

    with connect_playwright_sync(playwright, server.url, save_session=True, **options) as first:
        earlier = first.page.context.new_page()
        press(first.page, "#enrol")
        press(earlier, "#enter")
    with connect_playwright_sync(playwright, server.url, **options) as second:
        press(second.page, "#enter")
        press(second.browser.new_context().new_page(), "#enter")
        with pytest.raises(Error, match="Statelock keeps the session's passkeys"):
            second.page.context.new_cdp_session(second.page).send("WebAuthn.enable")

    key, counts = serialization.load_der_public_key(site.received("/hit/enrolled")[0].body), []
    for request in site.received("/hit/signed"):
        data, client, signature = map(base64.b64decode, json.loads(request.body))
        key.verify(signature, data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        counts.append(int.from_bytes(data[33:37], "big"))
    assert counts[0] < counts[1] < counts[2]
