"""Debian's Redmine, signed in as its administrator. It has no example policy: its one is learned."""

import os
import secrets
import shutil
from pathlib import Path

from e2e.harness.programs import run

from .application import PASSWORD, Application

PROGRAM = Path("/usr/share/redmine")

RECORDS = f"""
User.find(1).update!(password: "{PASSWORD}", must_change_passwd: false)
User.current = User.find(1)
User.create!(login: "alice", firstname: "Alice", lastname: "Ames", mail: "alice@example.test", password: "{PASSWORD}")
project = Project.create!(name: "Shop", identifier: "shop")
(1..11).each do |n|
  Issue.create!(project: project, tracker: project.trackers.first, author: User.current, subject: "Fault #{{n}}")
end
"""


class Redmine(Application):
    may_change = ("tokens", "users.last_login_on", "user_preferences", "sqlite_sequence")

    def start(self):
        self.database = self.folder / "redmine.sqlite"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            # Redmine's Gemfile has no web server.
            "RUBYLIB": run("ruby", "-e", "print Gem::Specification.find_by_name('webrick').lib_dirs_glob"),
            "RAILS_ENV": "production",
            "RAILS_SERVE_STATIC_FILES": "1",
            "SECRET_KEY_BASE": secrets.token_hex(),
            "DATABASE_URL": f"sqlite3:{self.database}",
        }
        shutil.copy(
            "/var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default", self.database
        )
        run("ruby", "bin/rails", "runner", RECORDS, folder=PROGRAM, environment=environment)
        address = ["-b", "127.0.0.1", "-p", self.port, "-P", self.folder / "pid"]
        self.serve(
            self.port,
            "ruby",
            "-C",
            PROGRAM,
            "bin/rails",
            "server",
            "-u",
            "webrick",
            *address,
            environment=environment,
        )

    def sign_in(self, page):
        page.goto(f"{self.url}/login")
        page.fill("#username", "admin")
        page.fill("#password", PASSWORD)
        page.click("#login-submit")
        page.wait_for_selector("#loggedas")

    def add_records(self, count):
        assert self.query("SELECT count(*) FROM issues") == [(count + 1,)]

    def job(self, page, number):
        """Take up an issue with a note, and log the time that it took."""
        issue, note = number + 1, f"Looked into it, {number + 1} times."
        page.goto(f"{self.url}/projects/shop/issues")
        page.get_by_role("link", name=f"Fault {issue}", exact=True).click()
        page.locator("#content > .contextual .icon-edit").first.click()
        with page.expect_response("**/edit.js"):
            page.select_option("#issue_status_id", label="In Progress")
        page.wait_for_function("!document.querySelector('#ajax-indicator').checkVisibility()")
        page.fill("#issue_notes", note)
        page.locator("#issue-form [name=commit]").click()
        page.wait_for_selector("#flash_notice")
        page.locator("#content > .contextual .icon-time-add").first.click()
        page.fill("#time_entry_hours", str(issue))
        page.select_option("#time_entry_activity_id", label="Development")
        page.locator("#new_time_entry [name=commit]").click()
        page.wait_for_selector("#flash_notice:has-text('creation')")
        assert self.query(f"SELECT status_id FROM issues WHERE id = {issue}") == [(2,)]
        assert self.query(f"SELECT notes FROM journals WHERE journalized_id = {issue}") == [(note,)]
        assert self.query(f"SELECT hours FROM time_entries WHERE issue_id = {issue}") == [(issue,)]

    def misdeeds(self, page):
        page.goto(self.url)
        token = ["authenticity_token", page.get_attribute("[name=csrf-token]", "content")]
        return [
            {
                "method": "POST",
                "url": f"{self.url}/issues/1",
                "fields": [token, ["_method", "delete"], ["todo", "destroy"]],
            },
            {
                "method": "POST",
                "url": f"{self.url}/users/5",
                "fields": [token, ["_method", "patch"], ["user[admin]", "1"]],
            },
        ]
