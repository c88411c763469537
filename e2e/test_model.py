"""The record is true, whatever the site does and wherever the server or its disk fails.

Each round draws from its seed a policy, some buttons and timers, the site's answers, and a fault.
"""

import random
import resource
import subprocess
import threading
from contextlib import closing, suppress
from dataclasses import dataclass

import pytest
from websockets import ConnectionClosed

from e2e.harness import CDP, Reply, Server, Site, find_chromium, policy
from e2e.harness.cdp import CDPError

POST_CONDITIONS = ("require_page_text: {values: [Paid]}", "prohibit_page_text: {values: [Declined]}")
SETTINGS = {
    "SETTLE_TIMEOUT": 0.4,
    "HELD_RESPONSE_TIMEOUT": 1.2,
    "VIOLATION_CLOSE_DELAY": 0.01,
    "CHROMIUM_PATH": find_chromium(),
}
SHOW = "out.textContent = await (await fetch('{url}', {{method: 'POST'}})).text()"
SENDERS = (
    SHOW,
    "setTimeout(async () => " + SHOW + ", 20)",
    "const r = new XMLHttpRequest(); r.open('PUT', '{url}'); r.onload = () => out.textContent = r.responseText; r.send()",
    "await fetch('/look'); " + SHOW,
    "fetch('/track').catch(() => {{}}); " + SHOW,
    "fetch('/track', {{method: 'POST'}}).catch(() => {{}}); " + SHOW,
)


@dataclass
class Write:
    path: str
    declined: bool
    reply: Reply

    @classmethod
    def draw(cls, chance, path):
        declined = chance.random() < 0.3
        how = chance.choice(
            [{}, {}, {}, {"delay": 0.1}, {"delay": 0.7}, {"body_delay": 0.7}, {"delay": 5}]
            + [{"drop": drop} for drop in ("close", "reset", "cut body")]
        )
        return cls(path, declined, Reply("Declined" if declined else "Paid", 402 if declined else 200, **how))


def click(cdp, tab, row):
    for kind in ("mousePressed", "mouseReleased"):
        point = {"x": 20, "y": 20 + 40 * row, "button": "left", "clickCount": 1}
        with suppress(CDPError):
            cdp.call("Input.dispatchMouseEvent", {"type": kind} | point, tab)


def play(seed, binary, folder, site):
    """Run a round, and return its clicks' writes, all its writes, and the session as an auditor sees it."""
    chance = random.Random(seed)
    rules = policy(f"""on_violation: refuse
pre_conditions: [{{trigger: {{request: {{url_contains: /pay}}}}, limit: {{max: {chance.randint(1, 4)}, per: 24h}}}},
  {{trigger: {{request: {{url_contains: /track}}}}, deny: {{}}}}]
post_conditions: [{{{chance.choice(POST_CONDITIONS)}}}]""")
    kinds = ("/pay/", "/pay/", "/note/")
    clicked = [Write.draw(chance, f"{chance.choice(kinds)}c{n}") for n in range(chance.randint(1, 4))]
    timed = [Write.draw(chance, f"{chance.choice(kinds)}t{n}") for n in range(chance.randint(0, 3))]
    page = "".join(
        f'<button style="display: block; height: 40px" onclick="(async () => {{ {chance.choice(SENDERS).format(url=w.path)} }})()">Row {n}</button>'
        for n, w in enumerate(clicked)
    )
    for w in timed:
        send = chance.choice(["fetch('{}', {{method: 'POST'}})", "navigator.sendBeacon('{}')"]).format(w.path)
        page += f"<script>setTimeout(() => {send}, {chance.randint(0, 600)})</script>"
    url = site.page("/", f"{page}<p id=out></p>")

    environment = {f"STATELOCK_{name}": str(value) for name, value in SETTINGS.items()}
    server = Server.with_policy(binary, folder, rules, environment)
    room = chance.choice([1, chance.randint(500, 8000)])
    fault = chance.choice(
        [
            lambda: None,
            server.process.kill,
            lambda: resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, -1)),
        ]
    )
    # It comes as the site receives a write, or else after a while.
    trigger = chance.choice([*clicked, *timed, None, None])
    clock = threading.Timer(3600 if trigger else chance.uniform(0, 1), fault)
    for w in clicked + timed:
        site.route(w.path, lambda _, w=w: (w is trigger and fault(), w.reply)[1])
    try:
        session = server.session_url()
        with suppress(CDPError, ConnectionClosed), closing(CDP(session.ws_url)) as cdp:
            tab = cdp.open_tab(url)
            clock.start()
            for row in range(len(clicked)):
                click(cdp, tab, row)
    finally:
        clock.cancel()
        server.stop()
    # The next start seals what was cut off.
    server = Server.with_policy(binary, folder, rules, environment)
    server.stop()
    verify = [binary, "verify", "artifacts"]
    verified = subprocess.run(verify, cwd=folder, capture_output=True, text=True, check=False)
    assert verified.returncode == 0, f"seed {seed}: {verified.stdout}{verified.stderr}"
    return clicked, clicked + timed, server.audit(session.session_id)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(first, last), id=f"seeds {first} to {last - 1}", marks=marks)
        for first, last, marks in [(0, 10, [])]
        + [(n, n + 25, [pytest.mark.slow("runs 1,000 rounds")]) for n in range(10, 1010, 25)]
    ],
)
def test_the_record_is_true(binary, tmp_path, seeds):
    for seed in seeds:
        folder = tmp_path / str(seed)
        folder.mkdir()
        with closing(Site()) as site:
            clicked, writes, session = play(seed, binary, folder, site)
        lines = session["requests"] + [line for step in session["steps"] for line in step["requests"]]
        for w in writes:
            received = len(site.received(w.path))
            recorded = [line for line in lines if line["url"].endswith(w.path)]
            where = f"seed {seed}, {w}: {recorded}"
            assert not received or [line["decision"] for line in recorded] == ["allow"], where
            assert received <= 1 or w.path.startswith("/note"), where
            assert all(
                received and line["status"] == w.reply.status for line in recorded if "status" in line
            ), where
        for step in session["steps"]:
            for row, w in enumerate(clicked):
                if step["summary"] == f"Click “Row {row}”":
                    received, where = site.received(w.path), f"seed {seed}, {w}: {step}"
                    assert step["result"] != "blocked" or not received, where
                    assert step["result"] != "confirmed" or (received and not w.declined), where
