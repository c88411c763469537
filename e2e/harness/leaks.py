"""Searching for a secret in all that an agent received, and in all that a server wrote."""

import base64
import html
import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote, unquote_plus

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import ServerConnection, serve

from .server import Server


def _unescape_json(text: str) -> str:
    return re.sub(r'\\(u[0-9a-fA-F]{4}|["\\/])', lambda found: json.loads(f'"{found[0]}"'), text)


def _decode_base64(text: str) -> str:
    runs = re.findall(r"[A-Za-z0-9+/]{12,}", text.replace("-", "+").replace("_", "/"))
    pieces = (run[shift:] for run in runs for shift in range(4))
    return "\n".join(base64.b64decode(p[: len(p) // 4 * 4]).decode(errors="ignore") for p in pieces)


def holds(text: str, secret: str) -> bool:
    """Say whether up to three decodings, of any kind and in any order, bring the secret to light."""
    layer = {text}
    for _ in range(3):
        decoders = (unquote, unquote_plus, html.unescape, _unescape_json, _decode_base64)
        layer |= {decode(known) for known in layer for decode in decoders}
    return any(secret in reading for reading in layer)


def leaks(secret: str, received: Iterable[str], server: Server | None = None) -> list[str]:
    """Name the messages and the server's files, its log included, that hold a secret. It stops the server."""
    found = [message[:300] for message in received if holds(message, secret)]
    if server:
        server.stop()
        written = [server.folder / "server.log", *(server.folder / "artifacts").rglob("*")]
        files = (path for path in written if path.is_file())
        found += [str(path) for path in files if holds(path.read_text(errors="ignore"), secret)]
    return found


@contextmanager
def wiretap(ws_url: str, received: list[str]) -> Iterator[str]:
    """Give an address that leads to `ws_url`, and add all that comes back from there to `received`."""

    def relay(agent: ServerConnection) -> None:
        with connect(ws_url, max_size=None, max_queue=None, proxy=None) as upstream:

            def answer() -> None:
                with suppress(ConnectionClosed):
                    for message in upstream:
                        received.append(str(message))
                        agent.send(message)
                agent.close()

            threading.Thread(target=answer, daemon=True).start()
            with suppress(ConnectionClosed):
                for message in agent:
                    upstream.send(message)

    with serve(relay, "127.0.0.1", 0, max_size=None, compression=None) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{listener.socket.getsockname()[1]}"
