"""The parts of uploading and downloading that are the same in the async and the sync API."""

from __future__ import annotations

import base64
import hashlib
import io
import mimetypes
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ._errors import StatelockDownloadError, StatelockPolicyViolationError
from ._playwright import SESSION_METHOD
from ._steps import Steps

# A path, or a mapping with `name`, `buffer` and perhaps `mimeType`.
UploadFile = str | os.PathLike[str] | Mapping[str, Any]
UploadFiles = UploadFile | Sequence[UploadFile]
Timeout = float | timedelta | None

POLL_SECONDS = 0.05

_CHUNK_BYTES = 1 << 20
# The server reads a buffer of this type as the path of an upload, so Playwright itself can find the input.
_REFERENCE_TYPE = "application/x-statelock-upload"
# How the server's download events begin a file's id.
_REMOTE_HINT = "file-is-on-the-server--"


def upload(files: UploadFiles) -> Steps[list[dict[str, Any]]]:
    """Send files in pieces, and return what the server says of each."""
    sent = []
    for file in [files] if isinstance(files, (str, os.PathLike, Mapping)) else files:
        name, declared, content = _open(file)
        with content:
            declared = declared or mimetypes.guess_type(name)[0] or "application/octet-stream"
            begun = yield "Statelock.uploadFileBegin", {"name": name, "mimeType": declared}
            which = {"uploadId": begun["uploadId"]}
            while chunk := content.read(_CHUNK_BYTES):
                yield "Statelock.uploadFileChunk", which | {"data": base64.b64encode(chunk).decode()}
        sent.append((yield "Statelock.uploadFileEnd", which))
    return sent


def _open(file: UploadFile) -> tuple[str, str | None, IO[bytes]]:
    if not isinstance(file, Mapping):
        return Path(file).name, None, Path(file).open("rb")
    buffer = file.get("buffer")
    if not isinstance(buffer, (str, bytes, bytearray, memoryview)):
        raise TypeError(f"a file's buffer must be bytes or str, not {type(buffer).__name__}")
    content = io.BytesIO(buffer.encode() if isinstance(buffer, str) else buffer)
    return file.get("name", ""), file.get("mimeType"), content


def references(sent: list[dict[str, Any]]) -> Any:
    """Return what to give Playwright's `set_input_files` in place of files that were uploaded."""
    return [{"name": f["name"], "mimeType": _REFERENCE_TYPE, "buffer": f["path"].encode()} for f in sent]


def downloads() -> Steps[list[dict[str, Any]]]:
    listed: list[dict[str, Any]] = (yield "Statelock.downloads", {})["downloads"]
    return listed


@dataclass
class Downloaded:
    """A download that has passed Statelock's checks. Its bytes are on the server until the session ends."""

    guid: str
    name: str
    url: str
    size: int
    sha256: str
    _local: Path | None = field(default=None, init=False, repr=False)

    @property
    def suggested_filename(self) -> str:
        return self.name

    def _read(self, into: IO[bytes]) -> Steps[None]:
        digest, offset, part = hashlib.sha256(), 0, {"eof": False, "data": ""}
        while not part["eof"]:
            part = yield (
                "Statelock.downloadRead",
                {"guid": self.guid, "offset": offset, "length": _CHUNK_BYTES},
            )
            data = base64.b64decode(str(part["data"]))
            digest.update(data)
            offset += into.write(data)
        if digest.hexdigest() != self.sha256:
            raise StatelockDownloadError(f"{self.name} changed on its way from the server")

    def _bytes(self) -> Steps[bytes]:
        content = io.BytesIO()
        yield from self._read(content)
        return content.getvalue()

    def _save(self, path: Path) -> Steps[None]:
        """The path holds either the whole file or what it held before."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".statelock-", dir=path.parent) as folder:
            partial = Path(folder, "partial")
            with partial.open("wb") as content:
                yield from self._read(content)
            partial.replace(path)

    def _path(self) -> Steps[Path]:
        if self._local is None:
            folder = tempfile.mkdtemp(prefix="statelock-download-")
            # Tied to the class, so the file lasts until the program exits even if only its path is kept.
            weakref.finalize(Downloaded, shutil.rmtree, folder, ignore_errors=True)
            yield from self._save(Path(folder, self.guid))
            self._local = Path(folder, self.guid)
        return self._local

    def _delete(self) -> None:
        if self._local:
            self._local.unlink(missing_ok=True)
            self._local = None


def describe(entry: dict[str, Any]) -> tuple[str, str, str, int, str]:
    return entry["guid"], entry["name"], entry["url"], entry["size"], entry["sha256"]


def is_remote(path: Path) -> bool:
    """Say whether Playwright expects a download at a path to which only the server can supply it."""
    return path.name.startswith(_REMOTE_HINT) and not path.exists()


def bring(path: Path) -> Steps[None]:
    """Put a download where Playwright expects it, which then saves and deletes it as any other."""
    for entry in (yield from downloads()):
        if path.name.endswith(entry["guid"]):
            yield from Downloaded(*describe(entry))._save(path)


class Watch:
    """Follows the downloads that one tab starts from now on."""

    def __init__(self, page: Any, timeout: Timeout) -> None:
        if isinstance(timeout, timedelta):
            timeout = timeout.total_seconds() * 1000
        # Playwright has no public way to read what set_default_timeout was given.
        self._timeout: float = page._impl_obj._timeout_settings.timeout(timeout)
        self._began = time.monotonic()
        self._tab = ""
        self._seen: set[str] = set()

    def start(self, target_info: dict[str, Any]) -> Steps[None]:
        self._tab = target_info["targetInfo"]["targetId"]
        self._seen = {entry["guid"] for entry in (yield from downloads())}

    def next(self) -> Steps[dict[str, Any] | None]:
        """Return a download that has passed since the last call, if there is one."""
        for entry in (yield from downloads()):
            if entry["guid"] in self._seen or entry["targetId"] not in (self._tab, None):
                continue
            if entry["state"] == "blocked":
                session = yield SESSION_METHOD, {}
                why = {"violation_type": "pre_condition", "rule": entry["rule"], "reason": entry["reason"]}
                raise StatelockPolicyViolationError(session | why)
            if entry["state"] == "canceled":
                raise StatelockDownloadError(f"the download of {entry['name']} was cancelled or failed")
            if entry["state"] == "completed":
                self._seen.add(entry["guid"])
                return entry
        if 0 < self._timeout < (time.monotonic() - self._began) * 1000:
            raise PlaywrightTimeoutError(f"Timeout {self._timeout:g}ms exceeded while waiting for a download")
        return None
