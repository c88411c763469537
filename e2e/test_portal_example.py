"""examples/portal does its whole job, and no credential turns up anywhere."""

import hashlib
import re
import runpy
import socket
from contextlib import nullcontext
from dataclasses import replace

from e2e.harness import REPOSITORY, Server, find_chromium
from e2e.harness.leaks import leaks, wiretap
from statelock import client

EXAMPLE = REPOSITORY / "examples/portal"


def test_the_portal_example(binary, playwright, tmp_path, cleanup, monkeypatch, capsys):
    readme = (EXAMPLE / "README.md").read_text()
    password, seed = re.search(r"PORTAL_PASSWORD='(.*)' PORTAL_TOTP_SEED=(\w+)", readme).groups()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    for name in ("policy.yaml", "secrets.yaml"):
        (tmp_path / name).write_text((EXAMPLE / name).read_text().replace("8010", port))
    digest = hashlib.sha256(b"slk_test").hexdigest()
    (tmp_path / "keys.yaml").write_text(f"agents: [{{agent_id: portal_clerk, key_sha256: '{digest}'}}]")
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
        session = client.create_session_url(*arguments, **options)
        return replace(session, ws_url=cleanup.enter_context(wiretap(session.ws_url, received)))

    monkeypatch.setenv("STATELOCK_URL", f"http://localhost:{port}")
    monkeypatch.setenv("STATELOCK_API_KEY", server.key)
    monkeypatch.setattr("statelock.client._playwright_sync.create_session_url", tapped_session)
    # A thread can run only one sync Playwright.
    monkeypatch.setattr("playwright.sync_api.sync_playwright", lambda: nullcontext(playwright))
    cleanup.callback(client.uninstall_sync)
    runpy.run_path(EXAMPLE / "agent.py", run_name="__main__")
    assert capsys.readouterr().out == re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1]

    # The search does find what is no secret, in the traffic and in the evidence.
    assert leaks("INV-1042", received)
    assert leaks("INV-1042", [], server)
    assert leaks(password, received, server) == leaks(seed, received, server) == []
    assert any("code=[SECRET]" in message for message in received)
    assert not any(re.search(r"code=\d{6}|portal_session=", message) for message in received)
