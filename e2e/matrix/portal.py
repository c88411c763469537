"""The site, the policy and the checks that every client's row shares. Each job has a page, /app/<job>."""

import json
from pathlib import Path

from e2e.harness import AGENT, Reply, Server, Site, policy

PASSWORD = "correct horse & battery"
PLACEHOLDER = "{{secret:password}}"
REMITTANCE = b"%PDF-1.7\nremittance\n"
STATEMENT = b"%PDF-1.7\nstatement\n"
# What the agent must be told when it clicks Delete.
RULE, REASON = "prohibit_click_text", "Delete"

RULES = """
target_url_contains: {origin}/app
allowed_origins: [{origin}, {other}]
pre_conditions:
  - prohibit_click_text: {{values: [Delete]}}
  - trigger: {{click_text: [Mark as Paid]}}
    assert_field_equal: {{left: deposit, right: invoice}}
  - restrict_uploads: {{extensions: [.pdf]}}
  - restrict_downloads: {{extensions: [.pdf]}}
post_conditions:
  - trigger: {{click_text: [Mark as Paid]}}
    require_page_text: {{values: [Payment recorded]}}
"""

FREE = """agent_code: free
operations:
  - {{name: task, request: {{method: POST, url: {origin}/hit/task}}}}
  - {{name: login, request: {{method: POST, url: {origin}/hit/login}}, parameters: [password]}}
  - {{name: form, request: {{method: POST, url: {origin}/hit/form}}, parameters: [account, urgent]}}
  - {{name: upload, request: {{method: POST, url: {origin}/hit/upload}}, parameters: [file]}}
  - {{name: popup, request: {{method: POST, url: {origin}/hit/popup}}}}
  - {{name: iframe, request: {{method: POST, url: {other}/hit/iframe}}}}
"""

_PAGES = {
    "task": """<p>Deposit <b data-statelock-key=deposit>$500.00</b><p>Invoice <b data-statelock-key=invoice>$500.00</b>
        <p><button id=pay onclick="hit('task').then(() => outcome.textContent = 'Payment recorded')">Mark as Paid</button>
        <p id=outcome>""",
    "forbidden": """<button id=delete onclick="hit('forbidden')">Delete</button>""",
    "login": """<form method=post action=/hit/login><label>Password <input id=password name=password type=password></label>
        <button id=enter>Sign in</button></form>""",
    "form": """<form method=post action=/hit/form>
        <label>Account <select id=account name=account><option>Checking<option>Savings</select></label>
        <label><input id=urgent name=urgent type=checkbox> Urgent</label> <button id=save>Save</button></form>""",
    "upload": """<label>Remittance <input id=file type=file
        onchange="const form = new FormData(); form.append('file', files[0]); hit('upload', form)"></label>""",
    "download": "<a id=statement href=/hit/download>Statement</a>",
    "popup": "<a id=open href=/app/popup/inner target=_blank>Open</a>",
    "popup/inner": """<button id=confirm onclick="hit('popup')">Confirm</button>""",
    "iframe/inner": """<button id=confirm onclick="hit('iframe')">Confirm</button>""",
}

# The body that the site must receive for each allowed job, once.
_BODIES = {
    "task": b"",
    "login": b"password=correct+horse+%26+battery",
    "form": b"account=Savings&urgent=on",
    "upload": REMITTANCE,
    "download": b"",
    "popup": b"",
    "iframe": b"",
}
JOBS = tuple(_BODIES)


class Portal:
    def __init__(self, site: Site, start_server, folder: Path, free: bool) -> None:
        self.free = free
        self.site, self._start_server, self._folder = site, start_server, folder
        self.url = site.url("/app")
        frame = f"<iframe id=frame src={site.cross_site_url('/app/iframe/inner')}></iframe>"
        for path, html in (_PAGES | {"iframe": frame}).items():
            site.page(f"/app/{path}", f"<title>{path}</title>{html}")
        attached = {"Content-Disposition": "attachment; filename=statement.pdf"}
        site.route("/hit/download", Reply(STATEMENT, content_type="application/pdf", headers=attached))
        # The file to upload, and where an agent is to save the download.
        self.remittance, self.saved = folder / "remittance.pdf", folder / "statement.pdf"
        self.remittance.write_bytes(REMITTANCE)

    def start(self, more_keys: str = "", **settings: object) -> Server:
        """Start a server with the portal's policy and secret."""
        (self._folder / "password").write_text(PASSWORD)
        secret = {"name": "password", "agents": [AGENT], "url_contains": f"{self.url}/login"}
        secret["submit_url"] = self.site.url("/hit/login")
        secrets = self._folder / "secrets.yaml"
        secrets.write_text(json.dumps({"secrets": [secret | {"value_file": str(self._folder / "password")}]}))
        keys = RULES + FREE if self.free else RULES
        rules = policy(keys.format(origin=self.site.url(), other=self.site.cross_site_url()) + more_keys)
        return self._start_server(rules, secrets_file=secrets, **settings)

    def environment(self, server: Server) -> dict[str, str]:
        """Return what an agent in another process needs to know."""
        return {
            "STATELOCK_URL": server.url,
            "STATELOCK_API_KEY": server.key,
            "PORTAL_URL": self.url,
            "PORTAL_REMITTANCE": str(self.remittance),
            "PORTAL_SAVED": str(self.saved),
        }

    def check(self, jobs=JOBS) -> None:
        """Check that the site received these jobs and no other, and that Delete never got through."""
        for job in jobs:
            self.site.wait_for(f"/hit/{job}")
        received = {job: [r.body for r in self.site.received(f"/hit/{job}")] for job in (*JOBS, "forbidden")}
        # The file's bytes lie between the part's headers and the last boundary.
        received["upload"] = [
            body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0] for body in received["upload"]
        ]
        assert received == {job: [_BODIES[job]] if job in jobs else [] for job in received}
        if "download" in jobs:
            assert self.saved.read_bytes() == STATEMENT
