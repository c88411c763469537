// What needs no browser. e2e/test_js_client.py has the rest.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import * as statelock from "../dist/index.js";

delete process.env.STATELOCK_URL;
delete process.env.STATELOCK_API_KEY;

const SESSION = {
  session_id: "s1",
  agent_id: "clerk",
  ws_url: "ws://x/slt_token",
  expires_at: "2030-01-01T00:00:00+00:00",
};
const VIOLATION = {
  violation_type: "pre_condition",
  rule: "deny",
  reason: "No",
  agent_id: "clerk",
  sequence: 3,
};

/** Starts a server that answers each "METHOD /path" with a status and a body, and notes the requests. */
async function serve(t, routes) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({
      key: request.headers.authorization,
      body: String(Buffer.concat(await request.toArray())),
    });
    const [status, body] = routes[`${request.method} ${request.url}`] ?? [404, { detail: "Not Found" }];
    response.writeHead(status, { Connection: "close" }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  return {
    requests,
    options: { serverUrl: `http://127.0.0.1:${server.address().port}/`, apiKey: " slk_key\r\n" },
  };
}

test("a session is asked for in the server's words, and prints no credential", async (t) => {
  const { options, requests } = await serve(t, { "POST /sessions": [200, SESSION] });
  const session = await statelock.createSessionUrl({
    ...options,
    ttlSeconds: 5,
    savedSession: "a",
    saveSession: true,
  });
  assert.deepEqual(requests, [
    { key: "Bearer slk_key", body: '{"ttl_seconds":5,"saved_session_name":"a","save_session":true}' },
  ]);
  assert.equal(session.wsUrl, SESSION.ws_url);
  assert.doesNotMatch(inspect(session, { showHidden: true }) + JSON.stringify(session), /sl[kt]_/);
});

test("each fault names its cause", async (t) => {
  const { options } = await serve(t, {
    "POST /sessions": [401, { detail: "Who?" }],
    "POST /site/sessions": [200, "hello"],
  });
  for (const [given, expected] of [
    [{}, { message: /set STATELOCK_URL/ }],
    [{ serverUrl: "localhost:8010" }, { message: /must begin with http/ }],
    [{ ...options, apiKey: "slk_a\nb" }, { message: /^the Statelock API key holds/ }],
    [
      { ...options, apiKey: "" },
      { status: 401, message: /Who\? \(set STATELOCK_API_KEY/ },
    ],
    [{ ...options, saveSession: true }, { message: /needs savedSession/ }],
    [{ serverUrl: `${options.serverUrl}site` }, { message: /does not answer as Statelock does/ }],
  ]) {
    await assert.rejects(statelock.createSessionUrl(given), { name: "StatelockClientError", ...expected });
  }
  assert.throws(() => statelock.secret("a}}b"), statelock.StatelockClientError);
  await assert.rejects(statelock.deleteSavedSession("..", options), statelock.StatelockClientError);
});

test("a guard throws the violation, and never takes a failed lookup for none", async (t) => {
  const routes = { "POST /sessions": [200, SESSION] };
  const session = await statelock.createSessionUrl((await serve(t, routes)).options);
  const cause = new Error("Target closed");
  const fail = () => {
    throw cause;
  };
  assert.equal(await session.guard(() => 7), 7);
  await assert.rejects(session.guard(fail), cause);

  routes["GET /violations/s1"] = [200, VIOLATION];
  await assert.rejects(session.guard(fail), {
    name: "StatelockPolicyViolationError",
    rule: "deny",
    sequence: 3,
    cause,
  });
  await assert.rejects(
    session.guard(() => 7),
    { rule: "deny" },
  );

  routes["GET /violations/s1"] = [401, { detail: "Revoked" }];
  await assert.rejects(session.guard(fail), { name: "StatelockClientError", status: 401, cause });
  // A gateway's own 404 says nothing of the session.
  routes["GET /violations/s1"] = [404, "nginx"];
  await assert.rejects(session.violation(), statelock.StatelockClientError);
});

test("a download that changes on its way replaces nothing", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "statelock-"));
  t.after(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "a.pdf"), "old");
  const downloads = [];
  const answers = {
    "Target.getTargetInfo": { targetInfo: { targetId: "tab" } },
    "Statelock.downloads": { downloads },
    "Statelock.downloadRead": { data: btoa("new"), eof: true },
  };
  const cdp = { send: async (method) => answers[method] };
  const entry = { guid: "g", targetId: "tab", state: "completed", name: "a.pdf", sha256: "00" };
  const download = await statelock.expectDownload(cdp, () => downloads.push(entry));
  await assert.rejects(download.saveAs(join(folder, "a.pdf")), /changed on its way/);
  assert.deepEqual(
    [await readdir(folder), await readFile(join(folder, "a.pdf"), "utf8")],
    [["a.pdf"], "old"],
  );

  const elsewhere = () => downloads.push({ ...entry, guid: "h", targetId: "other" });
  await assert.rejects(statelock.expectDownload(cdp, elsewhere, { timeout: 60 }), /within 60 ms/);
});
