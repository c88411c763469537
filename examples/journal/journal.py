"""A mock journal's editorial site, which knows nothing of Statelock. Usage: python journal.py [PORT]"""

import json
import os
import re
import secrets
import sys
from dataclasses import dataclass
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass
class Manuscript:
    title: str
    # What the editors decided: "decline" or "review".
    decision: str
    status: str = "Submitted"


MANUSCRIPTS = {
    "101": Manuscript("A Perpetual Motion Machine of the Third Kind", "decline"),
    "102": Manuscript("Tidal Mixing in Shallow Estuaries", "review"),
}
OUTCOMES = {"decline": "Declined", "send-to-review": "In review"}
COOKIE = f"journal_session={secrets.token_hex(16)}"

LOGIN = """<h1>Sign in</h1><form method="post" action="/login">
<p><label>User name <input name="user"></label>
<p><label>Password <input name="password" type="password"></label>
<p><button>Sign in</button></form>"""


def list_page() -> str:
    rows = "".join(
        f'<tr><td><a href="/manuscripts/{number}">Manuscript {number}</a><td>{escape(m.title)}<td>{m.status}'
        for number, m in MANUSCRIPTS.items()
    )
    return f"<h1>Submissions</h1><table><tr><th>Number<th>Title<th>Status{rows}</table>"


def manuscript_page(number: str) -> str:
    manuscript = MANUSCRIPTS[number]
    page = f"""<h1>{escape(manuscript.title)}</h1><p>Manuscript <span id="number">{number}</span>
<p id="status">Status: {manuscript.status}</p>"""
    if manuscript.status == "Submitted":
        page += f"""<form method="post" action="/manuscripts/{number}/decline">
<p><label>Note to the author <textarea name="note"></textarea></label><p><button>Decline</button></form>
<form method="post" action="/manuscripts/{number}/send-to-review"><p><button>Send to Review</button></form>"""
    return page + '<p><a href="/manuscripts">All submissions</a>'


class Journal(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        folder, _, number = self.path.rpartition("/")
        if self.path == "/login":
            self.show(LOGIN)
        elif folder == "/api/decisions" and number in MANUSCRIPTS:
            # Stands for the editors' own records, which a real journal keeps in another system.
            record = {"decision": MANUSCRIPTS[number].decision, "status": MANUSCRIPTS[number].status}
            self.answer(200, json.dumps(record), {"Content-Type": "application/json"})
        elif not self.signed_in():
            self.answer(303, "", {"Location": "/login"})
        elif self.path in ("/", "/manuscripts"):
            self.show(list_page())
        elif folder == "/manuscripts" and number in MANUSCRIPTS:
            self.show(manuscript_page(number))
        else:
            self.show("<h1>Not found</h1>", 404)

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        action = re.fullmatch(r"/manuscripts/(\d+)/(decline|send-to-review)", self.path)
        if self.path == "/login" and form == {"user": "editor", "password": os.environ["JOURNAL_PASSWORD"]}:
            self.answer(303, "", {"Location": "/manuscripts", "Set-Cookie": f"{COOKIE}; HttpOnly"})
        elif self.path == "/login" or not self.signed_in():
            self.show(f'{LOGIN}<p role="alert">Wrong user name or password', 403)
        elif action and action[1] in MANUSCRIPTS:
            MANUSCRIPTS[action[1]].status = OUTCOMES[action[2]]
            self.answer(303, "", {"Location": f"/manuscripts/{action[1]}"})
        else:
            self.show("<h1>Not found</h1>", 404)

    def signed_in(self) -> bool:
        return COOKIE in self.headers.get("Cookie", "").split("; ")

    def show(self, body: str, status: int = 200) -> None:
        head = """<!doctype html><html lang="en"><title>Journal of Examples</title>
<link rel="icon" href="data:,">
<style>body {font: 16px/1.5 system-ui; margin: 3rem} th, td {padding-right: 2rem; text-align: left}</style>"""
        self.answer(status, head + body, {"Content-Type": "text/html; charset=utf-8"})

    def answer(self, status: int, body: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    if not os.environ.get("JOURNAL_PASSWORD"):
        sys.exit("Set JOURNAL_PASSWORD to the password that the editor is to have.")
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8020), Journal)
    print(f"The journal is at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
