"""A web site on loopback that serves a test's pages and records all that it receives."""

import base64
import hashlib
import select
import socket
import socketserver
import ssl
import struct
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from weakref import WeakSet

import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from websockets.frames import Frame, Opcode
from websockets.utils import accept_key

from .waiting import eventually

# To a browser these are three different sites. macOS has the last only after `ifconfig lo0 alias 127.0.0.2`.
HOSTS = ("127.0.0.1", "localhost", "127.0.0.2")

# hit("save") is how a page's own script tells the site that something happened: POST /hit/save.
_PRELUDE = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<script>function hit(name, body) { return fetch("/hit/" + name, {method: "POST", body, keepalive: true}) }</script>
"""


@dataclass(frozen=True)
class Request:
    method: str
    origin: str
    path: str
    query: str
    headers: Message
    body: bytes

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode()))


@dataclass(frozen=True)
class Reply:
    body: str | bytes = ""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    body_delay: float = 0
    # Ends the connection after the delay: "close", "reset", "close TLS" with its alert, or "cut body".
    drop: str = ""


Route = Reply | Callable[[Request], Reply]


class Certificate:
    """A throwaway certificate for HOSTS."""

    def __init__(self) -> None:
        issued = trustme.CA().issue_cert(*HOSTS)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        issued.configure_cert(self.context)
        key = x509.load_pem_x509_certificate(issued.cert_chain_pems[0].bytes()).public_key()
        digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
        # Makes Chromium trust this one key and no other.
        self.chromium_flag = f"--ignore-certificate-errors-spki-list={base64.b64encode(digest).decode()}"


class Site:
    """Every host serves the same routes. A path with no route gets a small page that says "Received".

    Any path also takes a WebSocket, and sends it the reply's body as one message.
    """

    def __init__(self, certificate: Certificate | None = None) -> None:
        self.requests: list[Request] = []
        self._certificate = certificate
        self._routes: dict[str, Route] = {}
        self._listeners: dict[str, _Listener] = {}

    def url(self, path: str = "", host: str = HOSTS[0]) -> str:
        if host not in self._listeners:
            self._listeners[host] = _Listener(host, self._certificate, self._receive)
        return self._listeners[host].origin + path

    def cross_site_url(self, path: str = "") -> str:
        return self.url(path, HOSTS[1])

    def page(self, path: str, html: str, delay: float = 0) -> str:
        """Serve a page, in which `hit` is defined, and return its URL."""
        return self.route(path, Reply(_PRELUDE + html, delay=delay))

    def route(self, path: str, reply: Route) -> str:
        self._routes[path] = reply
        return self.url(path)

    def keep_alive(self, seconds: float) -> None:
        """Close later connections once they have been idle for that long."""
        self.url()
        self._listeners[HOSTS[0]].keep_alive = seconds

    def received(self, path: str) -> list[Request]:
        return [request for request in self.requests if request.path == path]

    def wait_for(self, path: str) -> Request:
        return eventually(lambda: self.received(path), f"the site to receive {path}")[0]

    def forget(self) -> None:
        """Drop the requests of browsers that have closed, and any of theirs that have yet to be read."""
        for listener in self._listeners.values():
            listener.disown()
        self.requests.clear()

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.shutdown()
            listener.server_close()

    def _receive(self, request: Request) -> Route:
        self.requests.append(request)
        return self._routes.get(request.path, Reply(_PRELUDE + "Received"))


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    keep_alive: float | None = None

    def __init__(self, host: str, certificate: Certificate | None, receive: Callable[[Request], Route]):
        super().__init__((socket.gethostbyname(host), 0), _Handler)
        if certificate:
            # The handshake is left to the connection's thread, since Chromium opens some that it never uses.
            self.socket = certificate.context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.origin = f"{'https' if certificate else 'http'}://{host}:{self.server_address[1]}"
        self._receive = receive
        self._connections: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_request(self) -> tuple[socket.socket, Any]:
        with self._lock:
            connection, address = super().get_request()
            self._connections.add(connection)
        connection.settimeout(self.keep_alive)
        return connection, address

    def disown(self) -> None:
        """Ignore whatever else comes over the connections that have been made so far."""
        eventually(lambda: not select.select([self], [], [], 0)[0], "the site to accept its connections")
        with self._lock:
            self._connections.clear()

    def answer(self, connection: socket.socket, request: Request) -> Reply:
        with self._lock:
            if connection not in self._connections:
                raise ConnectionAbortedError
            route = self._receive(request)
        return route(request) if callable(route) else route

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A browser that is closed drops its connections.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def do_GET(self) -> None:
        url = urlsplit(self.server.origin + self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(
            self.connection,
            Request(self.command, self.server.origin, url.path, url.query, self.headers, sent),
        )
        time.sleep(reply.delay)
        if reply.drop and reply.drop != "cut body":
            self._drop(reply.drop)
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        if key := self.headers.get("Sec-WebSocket-Key"):
            self._greet_socket(key, body)
            return
        self.send_response(reply.status)
        usual = {"Content-Type": reply.content_type, "Content-Length": len(body), "Cache-Control": "no-store"}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        time.sleep(reply.body_delay)
        if reply.drop:
            self._drop("close")
        elif self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _drop(self, how: str) -> None:
        self.close_connection = True
        if how == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif how == "close TLS" and isinstance(self.connection, ssl.SSLSocket):
            self.connection.unwrap()

    def _greet_socket(self, key: str, greeting: bytes) -> None:
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", accept_key(key))
        self.end_headers()
        self.wfile.write(Frame(Opcode.TEXT, greeting).serialize(mask=False))
        self.rfile.read()
        self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        pass
