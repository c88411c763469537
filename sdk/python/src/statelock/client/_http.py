"""Calls to the server's HTTP API."""

from __future__ import annotations

import json
import os
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from ._errors import StatelockClientError

_TIMEOUT_SECONDS = 30


def resolve_server(server_url: str | None) -> str:
    """Return the server's address, with no last slash."""
    url = (server_url or os.environ.get("STATELOCK_URL", "")).strip()
    if not url:
        raise StatelockClientError("Statelock's address is not known: set STATELOCK_URL or pass server_url")
    if not url.lower().startswith(("http://", "https://")):
        raise StatelockClientError(f"Statelock's address must begin with http:// or https://, unlike {url!r}")
    return url.rstrip("/")


def resolve_key(api_key: str | None) -> str | None:
    """Return the agent's key. A server that runs without authentication needs none."""
    key = (api_key or os.environ.get("STATELOCK_API_KEY", "")).strip()
    # Checked here because http.client would quote the key in its own error.
    if not (key.isascii() and key.isprintable()):
        raise StatelockClientError("the Statelock API key holds characters that no key has; copy it again")
    return key or None


def call(
    method: str, server: str, path: str, api_key: str | None, body: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Make one request and return the JSON object that answers it."""
    try:
        request = Request(server + path, method=method)
        if body is not None:
            request.data = json.dumps(body).encode()
            request.add_header("Content-Type", "application/json")
        if api_key:
            # A redirect must not carry the key to another host.
            request.add_unredirected_header("Authorization", f"Bearer {api_key}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            status, answer = response.status, _json_object(response.read())
    except HTTPError as error:
        with error:
            detail = (_json_object(error.read()) or {}).get("detail", error.reason)
        if error.code == 401 and not api_key:
            detail = f"{detail} (set STATELOCK_API_KEY or pass api_key)"
        raise StatelockClientError(
            f"Statelock refused the request ({error.code}): {detail}", error.code
        ) from error
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise StatelockClientError(f"cannot reach Statelock at {server}: {cause}") from error
    if answer is None:
        raise StatelockClientError(f"{server} does not answer as Statelock does; check the address", status)
    return answer


def _json_object(data: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
