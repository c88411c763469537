"""The site, the policy and the settings with which a sample is both made and opened."""

import json
from pathlib import Path

from playwright.sync_api import Page

from e2e.harness import Reply, Server, Site, find_chromium, policy

POLICY = policy("""\
    target_url_contains: /invoice
    fields:
      - {name: amount, selector: "#amount"}
    pre_conditions:
      - prohibit_click_text: {values: [Delete]}
      - trigger: {click_text: [Pay]}
        assert_compare: {left: amount, op: "<=", value: 1000, on_fail: review}
      - trigger: &payment {request: {method: POST, url_contains: /hit/pay}}
        limit: {sum: request.form.amount, max: 4000, per: 24h}
      - trigger: *payment
        unique: {field: request.form.invoice}
    post_conditions:
      - trigger: {click_text: [Pay]}
        require_page_text: {values: [Payment recorded]}""")

COOKIES = {"sid": "frozen-session", "theme": "dark"}


def start(binary: str, folder: Path) -> Server:
    """Start a server on a sample's folder."""
    settings = {
        "STATELOCK_POLICY_FILE": "policy.yaml",
        "STATELOCK_AUTH_KEYS_FILE": "keys.yaml",
        "STATELOCK_SIGNING_KEY_FILE": "signing.key",
        "STATELOCK_SAVED_SESSIONS_KEY_FILE": "saved-sessions.key",
        "STATELOCK_CHROMIUM_PATH": find_chromium(),
        "STATELOCK_CHROMIUM_ARGS": "--window-size=320,200",  # For small screenshots.
    }
    return Server([binary, "--port", "0"], folder, settings, api_key(folder, "agent"))


def api_key(folder: Path, role: str) -> str:
    return str(json.loads((folder / "api-keys.json").read_text())[role])


def log_in(page: Page, site: Site) -> None:
    script = f"<script>document.cookie = 'theme={COOKIES['theme']}'</script>"
    page.goto(site.route("/login", Reply(script, headers={"Set-Cookie": f"sid={COOKIES['sid']}; HttpOnly"})))


def open_invoice(page: Page, site: Site, invoice: str, amount: int) -> None:
    pay = f"hit('pay', new URLSearchParams('invoice={invoice}&amount={amount}'))"
    html = f"""<title>{invoice}</title><b id=amount>{amount}</b>
        <button id=pay onclick="{pay}.then(() => note.innerText = 'Payment recorded')">Pay</button>
        <button id=delete>Delete</button><p id=note></p>"""
    page.goto(site.page("/invoice", html))
