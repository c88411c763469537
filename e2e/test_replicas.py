"""Two servers on one Postgres database, behind PgBouncer."""

import shutil

import pytest

from e2e.harness import Server, eventually, find_chromium, policy
from e2e.harness.postgres import pgbouncer, postgres
from e2e.harness.review import Reviewer
from e2e.harness.server import DISPATCHER_KEY
from e2e.test_review import LARGE, PAGE, Agent
from statelock.client import get_result


def test_replicas_share_urls_and_reviews_and_a_crash_cancels_only_its_own(
    binary, start_server, connect_cdp, site, cleanup, tmp_path
):
    direct = cleanup.enter_context(postgres())
    with pgbouncer(direct, "statement") as unfit, pytest.raises(RuntimeError, match="statement pooling"):
        start_server(policy(LARGE), database_url=unfit)
    database = cleanup.enter_context(pgbouncer(direct))
    first = start_server(policy(LARGE), database_url=database)
    for name in ("policy.yaml", "keys.yaml"):
        shutil.copy(first.folder / name, tmp_path)

    def start_second(port):
        settings = {
            "STATELOCK_AUTH_KEYS_FILE": "keys.yaml",
            "STATELOCK_SIGNING_KEY_FILE": "signing.key",
            "STATELOCK_DATABASE_URL": database,
            "STATELOCK_CHROMIUM_PATH": find_chromium(),
        }
        server = Server([binary, "--port", port], tmp_path, settings, first.key)
        cleanup.callback(server.stop)
        return server

    with pytest.raises(RuntimeError, match="already have such a key"):
        start_second("0")
    shutil.copy(first.folder / "signing.key", tmp_path)
    second = start_second("0")
    ports = [server.url.rpartition(":")[2] for server in (first, second)]
    used = []

    def connect_to_second(url):
        used.append(url)
        return connect_cdp(url.replace(f":{ports[0]}/", f":{ports[1]}/"))

    on_first = Agent(connect_cdp, first, site.page("/", PAGE))
    on_second = Agent(connect_to_second, first, site.url("/"))
    assert connect_cdp(used[0]).wait_until_closed()[0] == 4401

    click = on_first.click()
    on_second.click()
    eventually(lambda: len(Reviewer(first).reviews("pending")) == 2, "both reviews")
    second.process.kill()
    second.process.wait()
    second = start_second(ports[1])
    reviewer = Reviewer(second)
    assert {review["session_id"]: review["status"] for review in reviewer.reviews()} == {
        on_first.id: "pending",
        on_second.id: "cancelled",
    }

    reviewer.decide("approve")
    on_first.done(click)
    site.wait_for("/hit/pay")
    assert len(site.received("/hit/pay")) == 1

    # Each replica tells the dispatcher of the other's session.
    def result(through, agent):
        return get_result(agent.id, through.url, api_key=DISPATCHER_KEY)

    running, crashed = result(second, on_first), result(first, on_second)
    assert (running.session_id, running.ended) == (on_first.id, False)
    assert (crashed.outcome, crashed.ended, crashed.sent) == ("interrupted", True, [])
