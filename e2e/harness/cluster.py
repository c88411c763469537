"""What replicas need around them: an S3 server and a load balancer, both on loopback."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .ports import free_port
from .processes import stop
from .server import REPOSITORY
from .waiting import eventually


@contextmanager
def _serving(command: list[str], environment: dict[str, str], port: int, path: str) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"

    def ready() -> bool:
        assert process.poll() is None, f"{command[0]} has exited"
        try:
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(f"GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
                return b" 200 " in connection.recv(64)
        except OSError:
            return False

    process = subprocess.Popen(command, env=environment)
    try:
        eventually(ready, command[0], seconds=60)
        yield url
    finally:
        stop(process)


@contextmanager
def minio(folder: Path) -> Iterator[dict[str, str]]:
    """Give the environment in which a server uses an empty bucket."""
    user, password, port = "tester", "only-for-this-test", free_port()
    # MinIO takes a folder at the top of its disk for a bucket.
    (folder / "evidence").mkdir(parents=True)
    program = str(REPOSITORY / ".tools/bin/minio")
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder)]
    environment = {
        "HOME": str(folder.parent),
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CI_CD": "on",
    }
    with _serving(command, environment, port, "/minio/health/cluster") as url:
        yield {
            "STATELOCK_S3_ENDPOINT": url,
            "STATELOCK_S3_BUCKET": "evidence",
            "STATELOCK_S3_PREFIX": "acme",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
        }


@contextmanager
def haproxy(folder: Path, *servers: str) -> Iterator[str]:
    """Give the address of a balancer for up to three servers' addresses. It follows deploy/haproxy.cfg."""
    program = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")
    assert program, "HAProxy is not installed; scripts/test slow installs it"
    port = free_port()
    addresses = [f"127.0.0.1:{port}", *(url.removeprefix("http://") for url in servers)]
    lines = (REPOSITORY / "deploy/haproxy.cfg").read_text().splitlines(keepends=True)
    # Whatever addresses the file has, none of them is used.
    text = re.sub(r"\S*:\d+", lambda _: addresses.pop(0), "".join(lines[: len(lines) - 3 + len(servers)]))
    assert not addresses
    configuration = folder / "haproxy.cfg"
    configuration.write_text(text)
    with _serving([program, "-db", "-n", "100", "-f", str(configuration)], {}, port, "/healthz") as url:
        yield url
