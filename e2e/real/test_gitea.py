"""examples/gitea on conda-forge's Gitea, signed in as the site's administrator."""

import json
import os
from urllib.request import Request, urlopen

import pytest

from e2e.harness.programs import run

from .application import PASSWORD, TOOLS, USER, Example, authorization, check_crawl, unblocked
from .crawler import crawl

pytestmark = [pytest.mark.slow("needs Gitea"), pytest.mark.timeout(900)]

# The proxy is Gitea itself, so that nothing that a crawl sets off can call another host.
SETTINGS = """
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[cron.update_checker]
ENABLED = false
[openid]
ENABLE_OPENID_SIGNIN = false
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[proxy]
PROXY_ENABLED = true
PROXY_URL = {url}
PROXY_HOSTS = **
"""


class Gitea(Example):
    example = "gitea"
    may_change = (
        "issue WHERE id > 1",
        "issue.num_comments",
        "issue.updated_unix",
        "issue_index",
        "issue_user",
        "comment WHERE type = 0",
        "repository.num_issues",
        "action",
        "notification",
        "sqlite_sequence",
        # Gitea stores these when a page is merely viewed.
        "user.diff_view_style",
        "user.updated_unix",
        "user_setting WHERE setting_key = 'diff.whitespace_behaviour'",
        "action_runner_token",
        # It indexes the new repository in the background, at a time of its own.
        "repo_indexer_status",
    )

    def start(self):
        self.database = self.folder / "gitea.db"
        (self.folder / "app.ini").write_text(
            SETTINGS.format(folder=self.folder, port=self.port, url=self.url)
        )
        gitea = [TOOLS / "gitea/bin/gitea", "--config", self.folder / "app.ini", "--work-path", self.folder]
        self.serve(
            self.port,
            *gitea,
            "web",
            environment={"PATH": os.environ["PATH"], "HOME": str(self.folder), "USER": "git"},
        )
        account = ["--username", USER, "--password", PASSWORD, "--email", "clerk@example.test"]
        run(*gitea, "admin", "user", "create", "--admin", *account, environment={"USER": "git"})
        for path, content in [
            ("admin/users", {"username": "alice", "email": "alice@example.test", "password": PASSWORD}),
            ("orgs", {"username": "acme"}),
            ("orgs/acme/repos", {"name": "shop", "auto_init": True}),
            ("repos/acme/shop/branches", {"new_branch_name": "next"}),
            ("repos/acme/shop/labels", {"name": "bug", "color": "#ee0701"}),
            ("repos/acme/shop/milestones", {"title": "Spring"}),
            ("repos/acme/shop/releases", {"tag_name": "v1"}),
            (
                "repos/acme/shop/issues",
                {"title": "The basket forgets", "body": "It is empty after signing in."},
            ),
        ]:
            self.post(path, content)

    def post(self, path, content):
        headers = authorization("Basic", USER, PASSWORD) | {"Content-Type": "application/json"}
        urlopen(Request(f"{self.url}/api/v1/{path}", json.dumps(content).encode(), headers)).close()

    def add_records(self, count):
        for _ in range(count):
            self.post("repos/acme/shop/issues", {"title": "The basket forgets again"})

    def job(self, page, number):
        issue, comment, title = (
            number + 1,
            f"It happens **only** in Safari {number}.",
            f"Test Safari {number}",
        )
        page.goto(f"{self.url}/acme/shop/issues?sort=oldest")
        page.locator(f"a.issue-title[href$='/issues/{issue}']").click()
        page.fill("#comment-form textarea", comment)
        page.click("#comment-form [data-tab-for=markdown-previewer]")
        page.wait_for_selector("#comment-form strong:text('only')")
        # The menu opens only once the next page's scripts have started, which they may do after its load event.
        with page.expect_request("**/content-history/overview"):
            page.click("#comment-button")
        page.wait_for_selector(".timeline-item.comment .render-content strong:text('only')")
        labels = page.locator(".issue-sidebar-combo[data-update-url*='/labels']")
        labels.locator(".dropdown").click()
        labels.locator(".menu .item", has_text="bug").click()
        page.click("#issue-title-display h1")
        page.wait_for_selector(".timeline-item.event .label:has-text('bug')")
        page.goto(f"{self.url}/acme/shop/issues/new")
        page.fill("[name=title]", title)
        page.fill("#new-issue textarea", f"So that #{issue} stays fixed.")
        page.get_by_role("button", name="Create Issue").click()
        page.wait_for_selector(f"#issue-title-display:has-text('{title}')")
        assert self.query(f"SELECT content FROM comment WHERE type = 0 AND issue_id = {issue}") == [
            (comment,)
        ]
        assert self.query(f"SELECT label_id FROM issue_label WHERE issue_id = {issue}") == [(1,)]
        assert self.query("SELECT name FROM issue ORDER BY id DESC LIMIT 1") == [(title,)]

    def misdeeds(self, page):
        page.goto(self.url)
        headers = json.loads(page.get_attribute("body", "hx-headers"))
        return [
            {"method": "POST", "url": f"{self.url}/acme/shop/{path}", "fields": [field], "headers": headers}
            for path, field in [
                ("milestones/delete", ["id", "1"]),
                ("settings/collaboration", ["collaborator", "alice"]),
            ]
        ]

    def sign_in(self, page):
        page.goto(f"{self.url}/user/login")
        page.fill("[name=user_name]", USER)
        page.fill("[name=password]", PASSWORD)
        page.get_by_role("button", name="Sign In", exact=True).click()
        page.wait_for_url(f"{self.url}/")

    def is_signed_in(self, page):
        return page.goto(f"{self.url}/-/admin").url == f"{self.url}/-/admin"

    def crawl(self, page):
        token = json.loads(page.get_attribute("body", "hx-headers"))
        # An authentication source would have the server call a directory, and a diagnosis takes ten seconds.
        return crawl(
            page,
            [{"method": "GET", "url": f"{self.url}/"}],
            avoid="/logout|/auths/new|/diagnosis|[?&]lang=",
            headers=token,
        )


@pytest.fixture
def gitea(tmp_path, cleanup):
    return Gitea(tmp_path, cleanup)


def test_triage_meets_no_block(gitea, trial):
    with unblocked(gitea, trial) as page:
        gitea.job(page, 0)


def test_a_crawl_changes_nothing_else(gitea, trial):
    check_crawl(gitea, trial, harmed={"user", "team", "repository", "release", "label", "system_setting"})
