"""Check an evidence folder whose sessions have all ended, as docs/evidence-format.md describes.

Usage: python verify.py FOLDER PUBLIC_KEY. It needs the package cryptography.
"""

import base64
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

folder, (name, key_id, key) = Path(sys.argv[1]), sys.argv[2].split("+", 2)
public = Ed25519PublicKey.from_public_bytes(base64.b64decode(key)[1:])


def require(holds: bool, what: object) -> None:
    if not holds:
        sys.exit(f"{what} is not as it was signed")


def root(leaves: list[bytes]) -> bytes:
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + root(leaves[:half]) + root(leaves[half:])).digest()


def read_log(place: Path) -> tuple[str, str, list[dict[str, Any]]]:
    text, signatures = (place / "checkpoint").read_bytes().split(b"\n\n")
    public.verify(base64.b64decode(signatures.split()[2])[4:], text + b"\n")
    origin, size, top = text.decode().split("\n")
    *leaves, rest = (place / "log.jsonl").read_bytes().split(b"\n")
    require((rest, len(leaves), root(leaves)) == (b"", int(size), base64.b64decode(top)), place)
    return origin, top, [json.loads(leaf) for leaf in leaves]


def check_session(place: Path, end: dict[str, Any]) -> None:
    origin, top, entries = read_log(place)
    require((origin, top) == (f"{name}/session/{place.name}", end["root"]), place)
    files = {e["file"]: e["sha256"] for e in entries if e["type"] == "file"}
    for file, digest in files.items():
        require(hashlib.sha256((place / file).read_bytes()).hexdigest() == digest, file)
    logs = {e["file"]: None for e in entries if e["type"] == "line"}
    for file in logs:
        with (place / file).open("rb") as lines:
            for e in entries:
                if e["type"] == "line" and e["file"] == file:
                    require(hashlib.sha256(lines.read(e.get("bytes", 0))).hexdigest() == e["sha256"], file)
            require(lines.read() == b"", file)
    present = {str(path.relative_to(place)) for path in place.rglob("*") if path.is_file()}
    require(present == {"log.jsonl", "checkpoint", *files, *logs}, place)


logged = [e for server in (folder / "servers").iterdir() for e in read_log(server)[2]]
removed = {e["root"] for e in logged if e["type"] == "removed"}
kept = {e["session_id"]: e for e in logged if e["type"] == "end" and e["root"] not in removed}
require({path.name for path in (folder / "sessions").iterdir()} == set(kept), folder)
for session, end in kept.items():
    check_session(folder / "sessions" / session, end)
