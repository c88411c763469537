"""What an operator sets: the pool, logs, metrics, traces, TLS, an upstream proxy, a private CA and the sandbox."""

import base64
import json
import os
import re
import select
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
import trustme
from websockets.sync.client import connect

from e2e.harness import CDPError, Certificate, Reply, Site, eventually, find_chromium, policy

POLICY = policy("pre_conditions: [{prohibit_click_text: {values: [Delete]}}]")
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def test_the_pool_logs_metrics_and_traces(site, start_server, connect_cdp, monkeypatch):
    site.route("/v1/traces", Reply(content_type="application/x-protobuf"))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", site.url())
    allowed = policy(
        f"allowed_origins: [{site.url()}]\npre_conditions: [{{prohibit_click_text: {{values: [Delete]}}}}]"
    )
    server = start_server(allowed, log_format="json", metrics_address="127.0.0.1:0", chromium_pool_size=1)
    address = re.search(r'"url":"(.*?)"', server.log())[1]

    def metrics():
        with urlopen(address) as answer:
            return answer.read().decode().splitlines()

    eventually(lambda: "statelock_spare_browsers 1" in metrics(), "a spare browser")
    [spare] = server.temporary.iterdir()
    session = server.session_url()
    agent = connect_cdp(session.ws_url, {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"})
    tab = agent.open_tab(
        site.page("/", "<button style='width: 99px; height: 99px'>Delete</button> Confidential")
    )
    assert "statelock_sessions 1" in metrics()
    with pytest.raises(CDPError, match="prohibit_click_text"):
        agent.call(
            "Input.dispatchMouseEvent", {"type": "mousePressed", "button": "left", "x": 50, "y": 50}, tab
        )
    agent.wait_until_closed()

    assert not spare.exists()
    eventually(lambda: "statelock_spare_browsers 1" in metrics(), "another spare browser")
    assert {
        "statelock_sessions 0",
        'statelock_sessions_ended_total{outcome="violation"} 1',
        'statelock_decisions_total{decision="block",phase="pre",rule="prohibit_click_text"} 1',
        'statelock_action_seconds_count{kind="mouse"} 1',
        "statelock_session_start_seconds_count 1",
    } <= set(metrics())
    server.process.terminate()
    server.process.wait(20)
    assert not list(server.temporary.iterdir())
    lines = [json.loads(line) for line in server.log().splitlines()]
    assert [line["session"] for line in lines if line["msg"] == "violation"] == [session.session_id]
    spans = b"".join(request.body for request in site.received("/v1/traces"))
    for part in (session.session_id, "Input.dispatchMouseEvent", "prohibit_click_text"):
        assert part.encode() in spans
    assert spans.count(bytes.fromhex(TRACE)) == 4  # session, start, the press and its block
    assert b"Confidential" not in spans


def test_tls_with_a_renewed_certificate(start_server, tmp_path):
    def issue():
        authority, client = trustme.CA(), ssl.create_default_context()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
        authority.configure_trust(client)
        return client

    def session_url(client):
        request = Request(server.url + "/sessions", b"{}", {"Authorization": f"Bearer {server.key}"})
        try:
            with urlopen(request, context=client) as answer:
                return json.load(answer)["ws_url"]
        except OSError as error:
            assert "CERTIFICATE_VERIFY_FAILED" in str(error)  # noqa: PT017

    client = issue()
    server = start_server(POLICY, tls_cert_file=tmp_path / "tls.pem", tls_key_file=tmp_path / "tls.pem")
    with connect(session_url(client), ssl=client, proxy=None) as agent:
        agent.send('{"id": 1, "method": "Statelock.session"}')
        assert json.loads(agent.recv(20))["result"]["agent_id"] == "clerk"
    renewed = issue()
    assert eventually(lambda: session_url(renewed), "the new certificate").startswith("wss://")


class Upstream(BaseHTTPRequestHandler):
    """A proxy that wants a password, and takes every host for this machine."""

    def admit(self):
        self.server.seen.append(f"{self.command} {self.path}")
        if known := self.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"ops:p@ss").decode():
            return known
        self.send_error(407)

    def do_GET(self):
        if self.admit():
            url = urlsplit(self.path)
            site = HTTPConnection("127.0.0.1", url.port)
            site.request("GET", url.path)
            body = site.getresponse().read()
            site.close()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + body)

    def do_CONNECT(self):
        if self.admit():
            with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as site:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {site: self.connection, self.connection: site}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    def log_message(self, *args):
        pass


@pytest.mark.skipif(sys.platform == "darwin", reason="Chromium trusts the keychain there")
def test_an_upstream_proxy_and_a_private_ca(site, start_server, connect_cdp, cleanup, tmp_path):
    upstream = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Upstream))
    upstream.seen = []
    threading.Thread(target=upstream.serve_forever, args=(0.02,), daemon=True).start()
    cleanup.callback(upstream.shutdown)

    authority, certificate = trustme.CA(), Certificate()
    certificate.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("erp.localhost").configure_cert(certificate.context)
    secure = Site(certificate)
    cleanup.callback(secure.close)
    # As Windows saves it, after another authority.
    pem = b"\xef\xbb\xbf" + trustme.CA().cert_pem.bytes() + authority.cert_pem.bytes()
    (tmp_path / "ca.pem").write_bytes(pem.replace(b"\n", b"\r\n"))

    def at(name, url):
        return url.replace("127.0.0.1", f"{name}.localhost")

    def browse(password, **settings):
        proxy = f"http://ops:{password}@127.0.0.1:{upstream.server_port}"
        server = start_server(POLICY, chromium_proxy=proxy, chromium_no_proxy="direct.localhost", **settings)
        agent = connect_cdp(server.session_url().ws_url)
        tab = agent.open_tab(at("direct", site.url("/direct")))
        return server, lambda url: agent.call("Page.navigate", {"url": url}, tab).get("errorText")

    _, visit = browse("p%40ss", chromium_ca_file=tmp_path / "ca.pem")
    assert visit(at("erp", site.url("/plain"))) is None
    assert visit(at("erp", secure.url("/secure"))) is None
    assert visit(at("other", secure.url("/misnamed"))).startswith("net::ERR_CERT_COMMON_NAME_INVALID")
    assert [request.path for request in site.requests + secure.requests] == ["/direct", "/plain", "/secure"]
    assert {f"GET {at('erp', site.url('/plain'))}", f"CONNECT {at('erp', secure.url())[8:]}"} <= set(
        upstream.seen
    )
    assert not any("direct" in line for line in upstream.seen)

    _, visit = browse("p%40ss")
    assert visit(at("erp", secure.url("/untrusted"))).startswith("net::ERR_CERT_AUTHORITY_INVALID")

    server, visit = browse("hunter2")
    assert visit(at("erp", secure.url("/refused")))
    assert "407" in server.log()
    assert "hunter2" not in server.log()


def test_the_sandbox_is_on_wherever_it_can_start(binary, cleanup):
    """Compares auto with true, as a user other than root."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    folder.chmod(0o777)
    program = shutil.copy(binary, folder)

    def check(setting):
        environment = {"PATH": os.environ["PATH"], "TMPDIR": str(folder)}
        environment |= {"STATELOCK_CHROMIUM_PATH": find_chromium(), "STATELOCK_CHROMIUM_SANDBOX": setting}
        user = "nobody" if os.geteuid() == 0 else None
        return subprocess.run(
            [program, "check-sandbox"],
            env=environment,
            user=user,
            capture_output=True,
            text=True,
            check=False,
        )

    forced, auto = check("true"), check("auto")
    print(forced.stderr, auto.stdout)
    assert auto.stdout == f"Chromium started (sandbox={'on' if forced.returncode == 0 else 'off'}).\n"
