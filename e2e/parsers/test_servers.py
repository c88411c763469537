"""Whatever Statelock allows, real servers read as its rules did, or reject.

Each server answers with the method that it took the request for, and for each source of a field with
every way in which its programs commonly read that. Set SEED to try other requests.
"""

import base64
import http.client
import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

from e2e.harness import REPOSITORY, eventually
from e2e.harness.processes import stop
from e2e.harness.programs import run

from .generate import FIELDS, HARMFUL, Field, Generator, Request

pytestmark = [pytest.mark.slow("needs PHP, Rails, Express and Django"), pytest.mark.timeout(900)]

HERE = Path(__file__).parent
REQUESTS = 6000
# The origin in the policy. Nothing is sent to it.
SITE = "https://erp.test"

Judged = list[tuple[Request, dict[str, Any]]]


def expression(field: Field) -> str:
    if field.source == "json":
        return f"request.json.{field.path}"
    return f'request.{field.source}["{field.path}"]'


@pytest.fixture(scope="module")
def judged(tmp_path_factory: pytest.TempPathFactory) -> Judged:
    pay = {"url_contains": f"{SITE}/pay"}
    policies = [
        {
            "agent_id": f"agent{i}",
            "pre_conditions": [
                {"trigger": {"request": pay | {"method": "DELETE"}}, "deny": {}},
                {"trigger": {"request": pay}, "assert": {"expr": f"!has({name}) || {name} != '{HARMFUL}'"}},
            ],
        }
        for i, name in enumerate(map(expression, FIELDS))
    ]
    file = tmp_path_factory.mktemp("parsers") / "policy.yaml"
    file.write_text(json.dumps({"policies": policies}))
    generator = Generator(int(os.environ.get("SEED", "1")))
    requests = [generator.request() for _ in range(REQUESTS)]
    lines = (
        {
            "agent": f"agent{FIELDS.index(r.target)}",
            "method": "POST",
            "url": SITE + r.url,
            "headers": r.headers,
            "body": base64.b64encode(r.body).decode(),
        }
        for r in requests
    )
    verdicts = subprocess.check_output(
        ["go", "run", HERE / "judge.go", file],
        input="\n".join(map(json.dumps, lines)).encode(),
        cwd=REPOSITORY,
    )
    return list(zip(requests, map(json.loads, verdicts.splitlines()), strict=True))


@pytest.fixture(params=["php", "rails", "express", "django", "go"])
def port(request: pytest.FixtureRequest, tmp_path: Path, cleanup: ExitStack) -> int:
    if request.param == "go":
        run("go", "build", "-o", tmp_path / "server", HERE / "server.go")
    command = {
        # Without a php.ini, as in PHP's Docker image, $_REQUEST holds the cookies.
        "php": ["php", "-n", "-ddisplay_errors=0", "-S", "127.0.0.1:0", "-t", str(HERE)],
        "rails": ["ruby", str(HERE / "rails.rb")],
        "express": ["node", str(HERE / "express.cjs")],
        "django": ["/usr/bin/python3", str(HERE / "django_site.py")],
        "go": [str(tmp_path / "server")],
    }[request.param]
    log = tmp_path / "server.log"
    with log.open("w") as output:
        environment = os.environ | {"NODE_PATH": "/usr/share/nodejs", "TMPDIR": str(tmp_path)}
        cleanup.callback(stop, subprocess.Popen(command, stderr=output, env=environment))
    listening = re.compile(r"http://127.0.0.1:(\d+)\D")
    return int(eventually(lambda: listening.search(log.read_text()), f"a port in {log}")[1])


def send(port: int, r: Request) -> dict[str, Any] | None:
    """Return what the server read, or None if it rejected the request."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        try:
            connection.request("POST", r.url, r.body, r.headers)
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else None
        except ConnectionError:
            return None


def values(answer: dict[str, Any], field: Field) -> Iterator[Any]:
    """Yield each value that the server has for a field, and None where it read the field's place and has none."""
    for view in answer[field.source]:
        if not isinstance(view, dict):
            continue
        value = view
        # Django, Go and Busboy do not nest a form's names.
        steps = (field.name,) if field.source != "json" and field.name in view else field.steps
        for step in steps + ("filename",) * field.file:
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None or "first" in view:
            yield value


def test_ordinary_requests_are_allowed(judged: Judged) -> None:
    assert [(r, verdict) for r, verdict in judged if r.ordinary and not verdict["allowed"]] == []


def test_a_server_reads_what_the_rule_read(judged: Judged, port: int) -> None:
    differences, seen = [], Counter[str]()
    for i, (r, verdict) in enumerate(judged):
        # A sample of the blocked ones shows that the generator's tricks work.
        if not verdict["allowed"] and i % 5:
            continue
        if (answer := send(port, r)) is None:
            seen["rejected"] += 1
            continue
        found = list(values(answer, r.target))
        if not verdict["allowed"]:
            seen["harm stopped" if HARMFUL in found or answer["method"] == "DELETE" else "blocked"] += 1
            continue
        read = (verdict["read"] or {}).get(f"request.{r.target.source}.{r.target.path}", "no rule")
        if answer["method"] != "POST" or read == "no rule" or any(value != read for value in found):
            differences.append(f"the rule read {read!r}, the server {answer['method']} {found}: {r}"[:700])
        seen["agreed" if read in found and read else "absent"] += 1
    print(dict(seen), len(differences), "differences")
    assert not differences, "\n".join(sorted(differences, key=len)[:20])
    # Neither the generator nor a server may go blunt unnoticed.
    assert seen["agreed"] > REQUESTS / 5
    assert seen["harm stopped"] > REQUESTS / 200
