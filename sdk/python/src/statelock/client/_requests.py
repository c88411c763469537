"""The parts of agent HTTP that are the same in the async and the sync API."""

from __future__ import annotations

import base64
import json
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from mimetypes import guess_type
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urljoin, urlsplit

from playwright import async_api, sync_api
from playwright.sync_api import Error

from ._violations import from_message

METHOD = "Statelock.fetch"
VERBS = ("get", "post", "put", "patch", "delete", "head")

P = TypeVar("P", async_api.Page, sync_api.Page)

_DECLINED = re.compile(r"Statelock: (?:\[(\w+)\] )?(.*)", re.DOTALL)
_UNSUPPORTED = ("max_redirects", "max_retries", "ignore_https_errors")


class StatelockRequestError(Exception):
    """A request was declined or failed, and the session goes on. `rule` names what declined it, if any."""

    def __init__(self, message: str, rule: str | None = None) -> None:
        super().__init__(message)
        self.rule = rule


class Answer:
    """The members of Playwright's `APIResponse` that never wait."""

    def __init__(self, result: dict[str, Any]) -> None:
        self.status: int = result["status"]
        self.status_text: str = result["statusText"]
        self.url: str = result["url"]
        self.headers: dict[str, str] = dict(result["headers"])
        self._body = base64.b64decode(result["body"])

    @property
    def ok(self) -> bool:
        return 200 <= self.status <= 299

    @property
    def headers_array(self) -> _Headers:
        return _Headers({"name": name, "value": value} for name, value in self.headers.items())

    def _text(self) -> str:
        header = Message()
        header["Content-Type"] = self.headers.get("content-type", "")
        return self._body.decode(header.get_content_charset("utf-8"))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} status={self.status} url={self.url!r}>"


class _Headers(list[dict[str, str]]):
    """Playwright's `headers_array` is a property, and that of statelock-ai a method."""

    def __call__(self) -> _Headers:
        return self


@dataclass(kw_only=True)
class Call:
    """One request, in the terms of Playwright's `APIRequestContext.fetch`."""

    url: str
    method: str = "GET"
    headers: Mapping[str, str] | None = None
    data: Any = None
    form: Any = None
    multipart: Any = None
    params: Any = None
    timeout: float | None = None
    fail_on_status_code: bool = False

    @classmethod
    def from_playwright(cls, verb: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Call:
        options = {name: value for name, value in options.items() if value is not None}
        for name in _UNSUPPORTED:
            if name in options:
                raise StatelockRequestError(f"{name} is not available in a browser that Statelock governs")
        target = arguments[0] if arguments else options.pop("url_or_request" if verb == "fetch" else "url")
        given: dict[str, Any] = {"url": target, "method": "GET" if verb == "fetch" else verb}
        if not isinstance(target, str):
            given = {"url": target.url, "method": target.method, "headers": target.headers}
            if options.keys().isdisjoint(("form", "multipart")):
                given["data"] = target.post_data_buffer
        return cls(**(given | options))

    def command(self, page_url: str) -> dict[str, Any]:
        # urljoin would also drop dot segments, which the server is to see and refuse.
        url = self.url if urlsplit(self.url).scheme else urljoin(page_url, self.url)
        if self.params:
            url = url.partition("#")[0]
            query = self.params if isinstance(self.params, str) else _urlencode(self.params)
            url += ("&" if "?" in url else "?") + query.removeprefix("?")
        headers = dict(self.headers or {})
        body, content_type = self._body()
        if content_type and not any(name.lower() == "content-type" for name in headers):
            headers["Content-Type"] = content_type
        encoded = None if body is None else base64.b64encode(body).decode()
        command = {"url": url, "method": self.method.upper(), "headers": headers, "body": encoded}
        return command if self.timeout is None else command | {"timeout": self.timeout}

    def checked(self, result: dict[str, Any]) -> dict[str, Any]:
        if self.fail_on_status_code and not 200 <= result["status"] <= 399:
            raise StatelockRequestError(f"{result['status']} {result['statusText']} from {result['url']}")
        return result

    def _body(self) -> tuple[bytes | None, str | None]:
        if sum(part is not None for part in (self.data, self.form, self.multipart)) > 1:
            raise StatelockRequestError("give only one of data, form and multipart")
        if self.form is not None:
            return _urlencode(self.form).encode(), "application/x-www-form-urlencoded"
        if self.multipart is not None:
            boundary = secrets.token_hex(16)
            parts = (f"--{boundary}\r\n".encode() + _part(*field) for field in _fields(self.multipart))
            ending = f"--{boundary}--\r\n".encode()
            return b"".join(parts) + ending, f"multipart/form-data; boundary={boundary}"
        if self.data is None:
            return None, None
        if isinstance(self.data, (str, bytes)):
            return _bytes(self.data), "application/octet-stream"
        return json.dumps(self.data).encode(), "application/json"


def _fields(fields: Any) -> Iterator[tuple[str, Any]]:
    """Take a mapping, in which a list repeats its name, or Playwright's `FormData`."""
    for name, value in fields.items() if isinstance(fields, Mapping) else fields._fields:
        for one in value if isinstance(value, list) else [value]:
            yield name, one


def _bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return (json.dumps(value) if isinstance(value, bool) else str(value)).encode()


def _urlencode(fields: Any) -> str:
    return urlencode([(name, _bytes(value)) for name, value in _fields(fields)], quote_via=quote)


def _part(name: str, value: Any) -> bytes:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\r\n]', lambda found: quote(found[0]), text) + '"'

    if isinstance(value, Path):
        value = {"name": value.name, "mimeType": guess_type(value)[0], "buffer": value.read_bytes()}
    head = f"Content-Disposition: form-data; name={quoted(name)}"
    if isinstance(value, Mapping):
        media = re.sub(r"[\r\n]", "", value.get("mimeType") or "application/octet-stream")
        head += f"; filename={quoted(value['name'])}\r\nContent-Type: {media}"
        value = value["buffer"]
    return f"{head}\r\n\r\n".encode() + _bytes(value) + b"\r\n"


def page_for(url: str, pages: Sequence[P]) -> P:
    """Choose the tab that sends a request: the first on its origin, where CORS is not in the way."""
    return next((page for page in pages if urlsplit(page.url)[:2] == urlsplit(url)[:2]), pages[0])


@contextmanager
def explained() -> Iterator[None]:
    """Raise what the server said in place of Playwright's error."""
    try:
        yield
    except Error as error:
        if violation := from_message(str(error)):
            raise violation from error
        if declined := _DECLINED.search(error.message):
            raise StatelockRequestError(declined[0], declined[1]) from error
        raise
