"""Learning a policy from a HAR file and from evidence, and adding what later sessions needed."""

import json
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.request import urlopen

from playwright.sync_api import Error

from e2e.harness import AGENT, REPOSITORY, eventually, policy
from e2e.harness.programs import run
from e2e.harness.review import Reviewer
from e2e.harness.trial import pump_until

BILL = """<script>
const send = (path, body, headers) => fetch(path, {method: "POST", body: JSON.stringify(body), headers}).catch(() => {});
const query = "mutation($id: ID) { approve(id: $id, note: \\"Private words\\") }";
</script>
<button id=job onclick="Promise.all([
  send(location.pathname, {title: 'Private words'}, {'X-HTTP-Method-Override': 'PUT'}),
  send('/rpc', [{id: 1, method: 'bill.read', params: [1]}, {id: 2, method: 'bill.post', params: [1]}]),
  send('/graphql', {query, variables: {id: 1}})]).then(() => this.id = 'done')">Job</button>
<button id=note onclick="send(location.pathname + '/notes', {text: 'x'}).then(() => this.id = 'done')">Note</button>
<button id=delete onclick="send('/rpc', {id: 3, method: 'bill.delete', params: [1]}).then(() => this.id = 'done')">Delete</button>"""


def test_evidence_teaches_a_policy_and_a_block_does_not_widen_it(trial, site, binary, tmp_path):
    def session(text, number, *buttons):
        with trial.governed(text) as page:
            for button in buttons:
                page.goto(site.page(f"/bills/{number}", BILL))
                with suppress(Error):  # A refusal is the answer to this click or to no command.
                    page.click(f"#{button}")
                pump_until(page, lambda: page.locator("#done").count() == 1, "the requests")
        return trial.evidence().folder

    def learn(*arguments):
        return run(binary, "policy", "learn", *arguments, folder=tmp_path)

    file = tmp_path / "learned.yaml"
    learn(session(policy(""), 7, "job"), "--agent-id", AGENT, "--out", file)
    run(binary, "policy", "test", "learned.test.yaml", folder=tmp_path)
    assert "Private" not in file.read_text()

    site.forget()
    blocked = session(file.read_text(), 8, "job", "delete")
    assert sorted(r.path for r in site.requests if r.method == "POST") == ["/bills/8", "/graphql", "/rpc"]
    shadow = session(file.read_text() + "    mode: shadow\n", 9, "note")
    difference = learn(blocked, shadow, "--update", file)
    assert "+      - name: add_note" in difference
    assert "+      # - name: bill_delete" in difference

    site.forget()
    session(file.read_text(), 10, "note", "delete")
    assert [len(site.received(path)) for path in ("/bills/10/notes", "/rpc")] == [1, 0]


def test_the_tutorial(trial, start_server, binary):
    server = start_server(policy(""), demo=1)
    folder = server.folder

    def local(path):
        text = (REPOSITORY / path).read_text()
        return text.replace("http://localhost:8010", server.url).replace("ap_agent", AGENT)

    tutorial = local("docs/tutorial.md")
    learned, cases = re.findall(r"(?s)```yaml\n(.*?)```", tutorial)
    commands = [line.split()[1:] for line in re.findall(r"(?m)^statelock policy .*", tutorial)]
    with trial.ungoverned() as tab:
        recording = tab.context.browser.new_context(record_har_path=folder / "job.zip")
        page = recording.new_page()
        page.goto(f"{server.url}/demo/invoices/2041")
        page.fill("#amount", "160.00")
        page.fill("#account", "NW-4417")
        page.click("#pay")
        page.wait_for_selector(".paid")
        recording.close()
    (folder / "job.har").write_text(local("examples/tutorial/job.har"))
    for source in ("job.zip", "job.har"):
        run(binary, *[word.replace("job.har", source) for word in commands[0]], folder=folder)
        assert (folder / "policy.yaml").read_text() == learned

    lines = learned.splitlines(keepends=True)
    (folder / "policy.yaml").write_text(
        "".join(lines[:-9] + [line.replace("# ", "", 1) for line in lines[-9:]])
    )
    file = folder / "policy.test.yaml"
    file.write_text(re.sub(r"(?s)  - name: pay_invoice\n.*?allow\n", cases, file.read_text(), count=1))
    assert (
        "Only if the request's amount is"
        in [run(binary, *command, folder=folder) for command in commands[1:]][-1]
    )

    [agent] = re.findall(r"(?s)```python\n(.*?)```", tutorial)
    too_much, due, part = (line.split() for line in re.findall(r"python agent.py (.*)", tutorial))

    def pay(arguments):
        environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
        return run(sys.executable, "-c", agent, *arguments, environment=environment)

    def reload(times):
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.log().count("reloaded;") == times, "the reload")

    reload(1)
    assert re.search(r"assert.*9000.00", pay(too_much))
    assert pay(due) == "Paid 815.25 to LE-2210\n"
    file = folder / "policy.yaml"
    file.write_text(", on_fail: review}".join(file.read_text().rsplit("}", 1)))
    reload(2)
    with ThreadPoolExecutor() as pool:
        printed = pool.submit(pay, part)
        assert "2400.00" in json.dumps(Reviewer(server).decide("approve"))
        assert printed.result() == "Paid 1200.00 to HF-0932\n"
    with urlopen(f"{server.url}/demo/payments") as answer:
        assert [paid["amount"] for paid in json.load(answer)["payments"]] == ["160.00", "815.25", "1200.00"]
    server.stop()
    assert "3 whole" in run(binary, "verify", "artifacts", folder=folder)
