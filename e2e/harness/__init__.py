"""The pieces that the end-to-end tests and the benchmark are built from. e2e/conftest.py has the fixtures."""

from .cdp import CDP, CDPError
from .chromium import Chromium, find_chromium
from .evidence import Evidence
from .ports import free_port
from .server import AGENT, REPOSITORY, Server, policy
from .site import Certificate, Reply, Request, Site
from .trial import Trial, hold, pump_until
from .waiting import eventually

__all__ = [
    "AGENT",
    "CDP",
    "REPOSITORY",
    "CDPError",
    "Certificate",
    "Chromium",
    "Evidence",
    "Reply",
    "Request",
    "Server",
    "Site",
    "Trial",
    "eventually",
    "find_chromium",
    "free_port",
    "hold",
    "policy",
    "pump_until",
]
