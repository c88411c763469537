"""A policy is learned from one run of each application's job, and nothing in it is changed by hand."""

from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout

from e2e.harness import AGENT
from e2e.harness.programs import run
from e2e.harness.waiting import PATIENCE_SECONDS

from .application import PASSWORD, blocks, changes
from .crawler import send
from .redmine import Redmine
from .test_django import Django
from .test_gitea import Gitea
from .test_tryton import Tryton
from .test_wordpress import WordPress

pytestmark = [pytest.mark.slow("needs the real applications"), pytest.mark.timeout(900)]

OTHER_RECORDS = 10


@pytest.mark.parametrize("kind", [Django, Gitea, Tryton, WordPress, Redmine])
def test_one_run_teaches_the_job_and_no_more(kind, trial, binary, tmp_path, cleanup):
    (tmp_path / "application").mkdir()
    application = kind(tmp_path / "application", cleanup)
    application.add_records(OTHER_RECORDS)
    with trial.ungoverned() as tab:
        recording = tab.context.browser.new_context(record_har_path=tmp_path / "job.har")
        recording.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = recording.new_page()
        application.governed = False
        application.sign_in(page)
        # As a person would, so that what the first page sends by itself is in the recording.
        # Gitea's does not always go quiet.
        with suppress(PlaywrightTimeout):
            page.wait_for_load_state("networkidle")
        application.job(page, 0)
        application.governed = True
        recording.close()

    for command in (
        f"learn job.har --agent-id {AGENT} --out policy.yaml",
        "check --strict policy.yaml",
        "test policy.test.yaml",
    ):
        run(binary, "policy", *command.split(), folder=tmp_path)
    policy = (tmp_path / "policy.yaml").read_text()
    rules = [line for line in policy.splitlines() if line.strip() and not line.strip().startswith("#")]
    print(policy, f"{kind.__name__}: {len(policy.splitlines())} lines, {len(rules)} without comments")
    assert PASSWORD not in policy + (tmp_path / "policy.test.yaml").read_text()

    with trial.governed(policy) as page:
        application.sign_in(page)
        for number in range(1, OTHER_RECORDS + 1):
            application.job(page, number)
    assert blocks(trial) == []

    with trial.governed(policy) as page:
        application.sign_in(page)
        misdeeds = application.misdeeds(page)
        before = application.data()
        assert [send(page, call, call.get("headers"))["status"] for call in misdeeds] == [0, 0]
    assert not changes(before, application.data())
    assert [line["rule"] for line in blocks(trial)] == ["unlisted_operation"] * 2

    with trial.ungoverned() as page:
        application.sign_in(page)
        for call in application.misdeeds(page):
            before = application.data()
            send(page, call, call.get("headers"))
            assert changes(before, application.data()), call
