"""Learning a policy from a session's evidence, and adding what later sessions needed."""

from contextlib import suppress

from playwright.sync_api import Error

from e2e.harness import AGENT, policy
from e2e.harness.programs import run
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
