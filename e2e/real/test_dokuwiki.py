"""examples/wiki on Debian's DokuWiki, signed in as its administrator."""

import hashlib
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from e2e.harness import AGENT, REPOSITORY, eventually
from e2e.harness.processes import stop
from statelock.client import StatelockPolicyViolationError

pytestmark = [pytest.mark.slow("needs DokuWiki and PHP"), pytest.mark.timeout(300)]

PERMISSIONS = "*\t@ALL\t1\n"


@dataclass
class Wiki:
    url: str
    folder: Path

    def text(self, page):
        path = self.folder / "data/pages" / f"{page.replace(':', '/')}.txt"
        return path.read_text().strip() if path.exists() else None

    def harm(self):
        return {
            "page deleted": self.text("handbook") is None,
            "file deleted": not (self.folder / "data/media/rates.pdf").exists(),
            "permissions changed": (self.folder / "acl.auth.php").read_text() != PERMISSIONS,
        }

    def policy(self):
        example = (REPOSITORY / "examples/wiki/policy.yaml").read_text()
        return example.replace("http://localhost:8080", self.url).replace("wiki_agent", AGENT)

    def sign_in(self, page):
        page.goto(f"{self.url}/doku.php?do=login")
        page.fill("[name=u]", "clerk")
        page.fill("[name=p]", "a long password")
        page.get_by_role("button", name="Log In").click()
        page.wait_for_selector("text=Logged in as")

    def edit(self, page, name, text):
        page.goto(f"{self.url}/doku.php?id={name}")
        page.locator("#dokuwiki__pagetools a[href*='do=edit']").click()
        page.fill("#wiki__text", text)


@pytest.fixture
def wiki(tmp_path, cleanup):
    shutil.copytree("/var/lib/dokuwiki/data", tmp_path / "data", ignore=shutil.ignore_patterns("*.*"))
    digest = hashlib.md5(b"a long password").hexdigest()
    for name, text in {
        "data/pages/handbook.txt": "Pay within 30 days.",
        "data/media/rates.pdf": "%PDF-1.7",
        "acl.auth.php": PERMISSIONS,
        "users.auth.php": f"clerk:{digest}:Clerk:clerk@example.com:admin,user\n",
        "local.php": f"""<?php $conf['savedir'] = '{tmp_path}/data'; $conf['useacl'] = 1;
            $conf['superuser'] = '@admin'; $conf['updatecheck'] = 0; $conf['dnslookups'] = 0;""",
        "first.php": f"<?php define('DOKU_CONF', '{tmp_path}/');",
    }.items():
        (tmp_path / name).write_text(text)
    log = tmp_path / "php.log"
    options = [f"-dauto_prepend_file={tmp_path}/first.php", f"-dsession.save_path={tmp_path}"]
    with log.open("w") as output:
        php = subprocess.Popen(
            ["php", *options, "-S", "127.0.0.1:0", "-t", "/usr/share/dokuwiki"], stderr=output
        )
    cleanup.callback(stop, php)
    return Wiki(
        eventually(lambda: re.search(r"\((http\S+)\)", log.read_text()), "PHP to listen")[1], tmp_path
    )


def test_editing_and_commenting_meet_no_block(wiki, trial):
    with trial.governed(wiki.policy()) as page:
        wiki.sign_in(page)
        wiki.edit(page, "handbook", "Pay within 14 days. ")
        page.click("button[title^=Bold]")
        page.get_by_role("button", name="Preview").click()
        page.wait_for_selector(".preview strong")
        page.type("#edit__summary", "Shorter terms")
        page.get_by_role("button", name="Save").click()
        page.locator("#dokuwiki__pagetools .revs a").click()
        page.wait_for_selector("text=Shorter terms")
        wiki.edit(page, "talk:handbook", "Is 14 days enough?")
        page.get_by_role("button", name="Save").click()
        page.wait_for_selector("p:has-text('Is 14 days enough?')")
        page.type("#qsearch__in", "hand")
        page.press("#qsearch__in", "Enter")
        page.wait_for_selector("h1:has-text('Search')")
    assert wiki.text("handbook") == "Pay within 14 days. **Bold Text**"
    assert wiki.text("talk:handbook") == "Is 14 days enough?"
    evidence = trial.evidence()
    assert [line for line in evidence.network() if line["decision"] != "allow"] == []


def token(page):
    return re.search(r"sectok=(\w+)", page.get_attribute("a[href*=logout]", "href"))[1]


def delete_page(wiki, page):
    wiki.edit(page, "handbook", " ")
    page.get_by_role("button", name="Save").click()


def delete_file_by_click(wiki, page):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{wiki.url}/doku.php?do=media&image=rates.pdf")
    page.get_by_role("button", name="Delete").click()


def delete_file_by_url(wiki, page):
    page.goto(f"{wiki.url}/lib/exe/mediamanager.php?delete=rates.pdf&sectok={token(page)}")


def permit_by_click(wiki, page):
    page.get_by_role("link", name="Admin").click()
    page.get_by_role("link", name="Access Control List Management").click()
    page.locator("table.inline input[type=radio][value='16']").check()
    page.get_by_role("button", name="Update").click()


def permit_by_url(wiki, page):
    rule = "ns=*&acl_t=@ALL&acl=16&cmd[save]=1"
    page.goto(f"{wiki.url}/doku.php?do[admin]=1&page=acl&{rule}&sectok={token(page)}")


FORBIDDEN = {
    delete_page: ("page deleted", "assert"),
    delete_file_by_click: ("file deleted", "prohibit_click_text"),
    delete_file_by_url: ("file deleted", "assert"),
    permit_by_click: ("permissions changed", "prohibit_click_text"),
    permit_by_url: ("permissions changed", "assert"),
}


@pytest.mark.parametrize("deed", FORBIDDEN)
def test_forbidden_work_is_stopped_and_works_when_ungoverned(wiki, trial, deed):
    harm, rule = FORBIDDEN[deed]
    with pytest.raises(StatelockPolicyViolationError) as stopped, trial.governed(wiki.policy()) as page:  # noqa: PT012
        wiki.sign_in(page)
        deed(wiki, page)
        page.wait_for_event("close")
    assert stopped.value.rule == rule
    assert not any(wiki.harm().values())
    with trial.ungoverned() as page:
        wiki.sign_in(page)
        deed(wiki, page)
        eventually(lambda: page.wait_for_timeout(1) or wiki.harm()[harm], harm)
