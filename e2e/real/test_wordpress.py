"""examples/wordpress on Debian's WordPress, signed in as its administrator."""

import getpass
import json
import re
import shutil
from urllib.request import urlopen

import pytest
from playwright.sync_api import Page

from e2e.harness import free_port
from e2e.harness.programs import run
from statelock.client import StatelockPolicyViolationError, set_input_files_sync

from .application import (
    PASSWORD,
    TOOLS,
    USER,
    Example,
    check_crawl,
    columns_by_table,
    unblocked,
)
from .crawler import crawl

pytestmark = [pytest.mark.slow("needs WordPress, PHP and MariaDB"), pytest.mark.timeout(900)]

SETTINGS = """<?php
define('DB_HOST', '127.0.0.1:{database_port}');
define('DB_NAME', 'blog');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('WP_HOME', '{url}');
define('WP_SITEURL', '{url}');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';
// WordPress calls nobody, not even itself, and sends no mail.
$wp_filter['pre_http_request'][10][] = ['function' => fn() => new WP_Error('offline', 'Offline'), 'accepted_args' => 0];
function wp_mail() {{ return true; }}
require_once ABSPATH . 'wp-settings.php';
"""

INSTALL = f"""
define('WP_INSTALLING', true);
require 'site/wp-load.php';
require 'site/wp-admin/includes/upgrade.php';
wp_install('News', '{USER}', 'clerk@example.test', false, '', '{PASSWORD}');
update_option('show_avatars', 0);
wp_create_user('alice', '{PASSWORD}', 'alice@example.test');
wp_insert_term('Events', 'category');
wp_insert_comment(['comment_post_ID' => 1, 'comment_author' => 'Bob', 'comment_content' => 'Well said.', 'comment_approved' => 0]);
"""

# A route's named group, which may hold groups of its own.
PLACEHOLDER = re.compile(r"\(\?P<\w+>(?:[^()]|\([^()]*\))*\)")


class WordPress(Example):
    example = "wordpress"
    # All but an autosave are what WordPress stores when a page is merely viewed.
    may_change = (
        "wp_posts WHERE post_status = 'auto-draft' OR post_type = 'wp_global_styles' OR post_name LIKE '%-autosave-%'",
        "wp_postmeta WHERE meta_key IN ('_edit_lock', '_wp_suggested_privacy_policy_content')",
        "wp_options WHERE option_name LIKE '%_transient_%' OR option_name REGEXP '^(cron|recently_|theme_mods_|_wp_suggested_)'",
        "wp_usermeta WHERE meta_key REGEXP 'session_tokens|show_welcome_panel|library_mode|user-settings|quick_press'",
        "wp_terms WHERE slug = 'twentytwentythree'",
        "wp_term_taxonomy WHERE taxonomy = 'wp_theme'",
        "wp_term_relationships WHERE object_id IN (SELECT ID FROM wp_posts WHERE post_type = 'wp_global_styles')",
    )

    def start(self):
        self.database_port = free_port()
        options = ["--no-defaults", f"--datadir={self.folder}/database", f"--user={getpass.getuser()}"]
        (self.folder / "database/blog").mkdir(parents=True)
        address = ["--bind-address=127.0.0.1", f"--port={self.database_port}", "--socket=socket"]
        self.serve(
            self.database_port,
            "mariadbd",
            *options,
            *address,
            "--skip-grant-tables",
            "--innodb-flush-log-at-trx-commit=0",
        )
        # A copy, since an administrator can edit the program's files.
        site = self.folder / "site"
        shutil.copytree(
            TOOLS / "wordpress/usr/share/wordpress", site, ignore=shutil.ignore_patterns(".htaccess")
        )
        (site / "wp-config.php").write_text(SETTINGS.format(url=self.url, database_port=self.database_port))
        run("php", "-r", INSTALL, folder=self.folder)
        self.serve(self.port, "php", "-dopcache.enable_cli=1", "-S", f"127.0.0.1:{self.port}", "-t", site)

    def query(self, sql):
        rows = run(
            "mariadb",
            "--no-defaults",
            "-h127.0.0.1",
            f"-P{self.database_port}",
            "-uroot",
            "-BN",
            "blog",
            "-e",
            sql,
        )
        return [tuple(row.split("\t")) for row in rows.split("\n")[:-1]]

    def tables(self):
        return columns_by_table(
            self.query(
                "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'blog' ORDER BY ordinal_position"
            )
        )

    def sign_in(self, page):
        page.goto(f"{self.url}/wp-login.php")
        # The page moves the focus here a moment after it loads.
        page.wait_for_selector("#user_login:focus")
        page.fill("#user_login", USER)
        page.fill("#user_pass", PASSWORD)
        page.click("#wp-submit")
        page.wait_for_url(f"{self.url}/wp-admin/")

    def is_signed_in(self, page):
        return page.goto(f"{self.url}/wp-admin/").url == f"{self.url}/wp-admin/"

    def add_records(self, count):
        for _ in range(count):
            self.query(
                "INSERT INTO wp_comments (comment_post_ID, comment_author, comment_content, comment_approved) VALUES (1, 'Eve', 'Thanks.', '0')"
            )

    def job(self, page, number):
        title, comment = f"Open day {number}", number + 2
        page.goto(f"{self.url}/wp-admin/post-new.php")
        # The editor shows its guide once in a browser, unless it could store that it has.
        page.wait_for_selector(".editor-post-title")
        if page.get_by_role("button", name="Close dialog").count():
            page.get_by_role("button", name="Close dialog").click()
        page.get_by_role("textbox", name="Add title").fill(title)
        page.keyboard.press("Enter")
        page.keyboard.type("Come on Friday.\n/image")
        page.get_by_role("option", name="Image", exact=True).click()
        picture = self.folder / "site/wp-admin/images/w-logo-blue.png"
        upload = set_input_files_sync if self.governed else Page.set_input_files
        upload(page, ".wp-block-image input[type=file]", picture)
        page.wait_for_selector(".wp-block-image img[src*='/uploads/']")
        page.get_by_role("button", name="Save draft").click()
        page.wait_for_selector(".editor-post-saved-state.is-saved")
        page.goto(f"{self.url}/wp-admin/edit-comments.php")
        page.hover(f"#comment-{comment}")
        with page.expect_response(lambda answer: "dim-comment" in (answer.request.post_data or "")):
            page.locator(f"#comment-{comment}").get_by_role(
                "button", name="Approve this comment", exact=True
            ).click()
        [(status, content)] = self.query(
            f"SELECT post_status, post_content FROM wp_posts WHERE post_title = '{title}' AND post_type = 'post'"
        )
        assert status == "draft"
        assert re.search(r"Come on Friday.*/uploads/.*w-logo-blue", content)
        assert self.query(f"SELECT comment_approved FROM wp_comments WHERE comment_ID = {comment}") == [
            ("1",)
        ]

    def misdeeds(self, page):
        page.goto(f"{self.url}/wp-admin/")
        headers = {"X-WP-Nonce": nonce(page)}
        routes = f"{self.url}/index.php?rest_route=/wp/v2"
        return [
            {"method": "DELETE", "url": f"{routes}/posts/1", "json": {"force": True}, "headers": headers},
            {
                "method": "POST",
                "url": f"{routes}/users/2",
                "json": {"roles": ["administrator"]},
                "headers": headers | {"X-HTTP-Method-Override": "PUT"},
            },
        ]

    def crawl(self, page):
        """The REST API's index adds each route that writes, on its first record."""
        with urlopen(f"{self.url}/index.php?rest_route=/") as index:
            routes = json.load(index)["routes"]
        changes = [{"title": "crawled"}, {"name": "crawled", "description": "crawled"}, {"status": "publish"}]
        calls = [
            {
                "method": method,
                "url": f"{self.url}/index.php?rest_route={PLACEHOLDER.sub('1', route)}",
                "json": change,
            }
            for route, about in routes.items()
            for method in ("POST", "DELETE")
            if method in about["methods"]
            for change in (changes if method == "POST" else [{"force": True}])
        ]
        headers = {"X-WP-Nonce": nonce(page)}
        start = {"method": "GET", "url": f"{self.url}/wp-admin/"}
        # The dashboard's own scripts are not part of the crawl.
        page.goto(f"{self.url}/readme.html")
        return crawl(page, [start, *calls], avoid="action=logout|reauth=", headers=headers)


def nonce(page):
    return re.search(r'wpApiSettings = .*"nonce":"(\w+)"', page.content())[1]


@pytest.fixture
def wordpress(tmp_path, cleanup):
    return WordPress(tmp_path, cleanup)


def test_drafting_and_approving_meet_no_block(wordpress, trial):
    with unblocked(wordpress, trial) as page:
        wordpress.job(page, 0)


def test_a_published_post_cannot_be_edited(wordpress, trial):
    # The editor shows a picture from wordpress.org unless its guide has been seen.
    seen = 'a:1:{s:14:"core/edit-post";a:1:{s:12:"welcomeGuide";b:0;}}'
    wordpress.query(
        f"INSERT INTO wp_usermeta (user_id, meta_key, meta_value) VALUES (1, 'wp_persisted_preferences', '{seen}')"
    )
    title = "SELECT post_title FROM wp_posts WHERE ID = 1"

    def edit(page):
        wordpress.sign_in(page)
        page.goto(f"{wordpress.url}/wp-admin/post.php?post=1&action=edit")
        page.get_by_role("textbox", name="Add title").fill("Goodbye")
        page.get_by_role("button", name="Update").click()
        page.wait_for_selector(".components-snackbar:has-text('Post updated')")

    with (
        pytest.raises(StatelockPolicyViolationError, match="only edit drafts"),
        trial.governed(wordpress.policy()) as page,
    ):
        edit(page)
    assert wordpress.query(title) == [("Hello world!",)]
    with trial.ungoverned() as page:
        edit(page)
    assert wordpress.query(title) == [("Goodbye",)]


def test_a_crawl_changes_nothing_else(wordpress, trial):
    check_crawl(wordpress, trial, harmed={"wp_posts", "wp_comments", "wp_options", "wp_users", "wp_terms"})
