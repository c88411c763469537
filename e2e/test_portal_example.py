"""examples/portal does its whole job, and no credential turns up anywhere."""

import hashlib
import json
import re
import runpy
import sys
from contextlib import nullcontext
from dataclasses import replace
from urllib.request import urlopen

from e2e.harness import REPOSITORY, Server, find_chromium, free_port
from e2e.harness.leaks import leaks, wiretap
from statelock.client import create_session_url

EXAMPLE = REPOSITORY / "examples/portal"


def test_the_portal_example(binary, playwright, tmp_path, cleanup, monkeypatch, capsys):
    readme = (EXAMPLE / "README.md").read_text()
    password, seed = re.search(r"PORTAL_PASSWORD='(.*)' PORTAL_TOTP_SEED=(\w+)", readme).groups()
    port = str(free_port())
    for name in ("policy.yaml", "secrets.yaml"):
        (tmp_path / name).write_text((EXAMPLE / name).read_text().replace("8010", port))
    digest = hashlib.sha256(b"slk_test").hexdigest()
    keys = f"dispatchers: [{{dispatcher_id: payables, for: [portal_clerk], key_sha256: '{digest}'}}]"
    (tmp_path / "keys.yaml").write_text(keys)
    environment = dict(re.findall(r"(STATELOCK_\w+_FILE|STATELOCK_DEMO)=(\S+)", readme)) | {
        "PORTAL_PASSWORD": password,
        "PORTAL_TOTP_SEED": seed,
        "STATELOCK_LOG_LEVEL": "DEBUG",
        "STATELOCK_CHROMIUM_PATH": str(find_chromium()),
    }
    server = Server([binary, "--port", port], tmp_path, environment, "slk_test")
    cleanup.callback(server.stop)

    received = []

    def tapped_session(*arguments, **options):
        session = create_session_url(*arguments, **options)
        return replace(session, ws_url=cleanup.enter_context(wiretap(session.ws_url, received)))

    monkeypatch.setenv("STATELOCK_URL", f"http://localhost:{port}")
    monkeypatch.setenv("STATELOCK_API_KEY", server.key)
    monkeypatch.setattr("statelock.client.create_session_url", tapped_session)
    # A thread can run only one sync Playwright.
    monkeypatch.setattr("playwright.sync_api.sync_playwright", lambda: nullcontext(playwright))
    monkeypatch.syspath_prepend(EXAMPLE)
    cleanup.callback(sys.modules.pop, "clerk", None)
    runpy.run_path(EXAMPLE / "dispatcher.py", run_name="__main__")
    assert capsys.readouterr().out == re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1]
    with urlopen(f"{server.url}/demo/payments") as ledger:
        assert [p["account"] for p in json.load(ledger)["payments"]] == ["NW-4417", "LE-2210"]

    # The search does find what is no secret, in the traffic and in the evidence.
    assert leaks("NW-4417", received)
    assert leaks("NW-4417", [], server)
    assert leaks(password, received, server) == leaks(seed, received, server) == []
    assert any("code=[SECRET]" in message for message in received)
    assert not any(re.search(r"code=\d{6}|portal_session=", message) for message in received)
