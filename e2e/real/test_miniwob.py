"""MiniWoB++ tasks earn the same reward through Statelock, with the guard on, as without it.

The pages are those of the Farama Foundation's `miniwob` package.
"""

import mimetypes
from pathlib import Path

import pytest

from e2e.harness import REPOSITORY, Reply, policy

from .miniwob_solutions import SOLUTIONS

pytestmark = [pytest.mark.slow("needs the MiniWoB++ pages"), pytest.mark.timeout(600)]

PAGES = REPOSITORY / ".tools/miniwob/miniwob/html"
# With these rules every action reads the page's text, its target and a field, and every click is followed up.
# The tasks are set up and scored through their own scripts' variables.
POLICY = policy("""
    agent_code: guarded
    fields: [{name: episodes, selector: "#episode-id"}]
    pre_conditions:
      - prohibit_page_text: {values: [Account frozen]}
      - prohibit_click_text: {values: [Close account]}
      - assert_compare: {left: episodes, op: "<=", value: 1}
    post_conditions:
      - require_page_text: {values: [Last reward]}
""")


def rewards(page, site):
    earned = {}
    for task, solve in SOLUTIONS.items():
        page.goto(site.url(f"/miniwob/{task}.html"))
        page.evaluate("core.EPISODE_MAX_TIME = 1e6; Math.seedrandom('statelock')")
        page.click("#sync-task-cover")
        solve(page, page.inner_text("#query"))
        page.wait_for_function("WOB_DONE_GLOBAL")
        earned[task] = page.evaluate("WOB_RAW_REWARD_GLOBAL")
    return earned


def test_the_rewards_are_equal(trial, site):
    for path in filter(Path.is_file, PAGES.rglob("*")):
        kind = mimetypes.guess_type(path)[0] or "text/plain"
        site.route(f"/{path.relative_to(PAGES)}", Reply(path.read_bytes(), content_type=kind))
    solved = dict.fromkeys(SOLUTIONS, 1)
    with trial.ungoverned() as page:
        assert rewards(page, site) == solved
    with trial.governed(POLICY) as page:
        assert rewards(page, site) == solved
    assert [line for line in trial.evidence().network() if line["decision"] != "allow"] == []
