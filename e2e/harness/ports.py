"""Ports for programs that must be told their address before they start."""

import random
import socket
from contextlib import suppress


def free_port() -> int:
    """The port is below those that the system hands out, so that no other test is given it meanwhile."""
    for port in random.sample(range(20_000, 30_000), 10):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no free port")
