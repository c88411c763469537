// Plays each run through a governed session, and shows whether the draft did what it should.

import { badge, fill, h, untrusted } from "../shell/dom.js";
import { toast } from "../shell/shell.js";
import { confirmed, download, guarded, panel } from "./parts.js";
import { selectorsOf } from "./recording.js";
import { isHar } from "./work.js";

/**
 * @typedef {object} Result
 * @property {"allow" | "block" | "review" | ""} verdict empty if the run could not be played
 * @property {boolean} expected
 * @property {number} step
 * @property {string} rule
 * @property {string} reason
 * @property {string[]} unlisted_origins
 * @property {string} case
 * @property {object} [learned]
 */

/** @param {import("./work.js").Work} work @param {import("../shell/api.js").Api} api */
export function replayPanel(work, api) {
  const list = h("ul", { class: "results", "aria-live": "polite" });
  const hint = h(
    "p",
    { class: "muted" },
    "Play every run in a governed browser, to see whether the draft allows and blocks what it should.",
  );
  /** @type {string[]} */
  let cases = [];
  const stopped = h(
    "p",
    { class: "notice warn", role: "alert", hidden: true },
    "The replay stopped, because the draft or the runs changed.",
  );
  /** Set while a replay is under way. @type {AbortController | null} */
  let playing = null;

  const replay = guarded(async () => {
    const runs = work.ready();
    if (!runs.length) throw new Error("Add a recording first.");
    const warning = [
      h(
        "p",
        {},
        "Each run is played for real on the recorded sites, and a wrong step that the draft does not block will happen. Use a test site.",
      ),
      h(
        "p",
        {},
        "The steps, with what you typed, go to the Statelock process on this machine. They are not kept, and no model sees them.",
      ),
    ];
    if (!runs.every(isHar) && !(await confirmed("Replay the runs?", "Replay", warning))) return;
    forget();
    playing = new AbortController();
    const { signal } = playing;
    const played = [];
    hint.hidden = true;
    stopped.hidden = true;
    for (const [i, run] of runs.entries()) {
      const title = h("b", {}, `${i + 1}. `, untrusted(run.title));
      const row = h("li", {}, h("div", { class: "row" }, badge("playing…", "info"), title));
      list.append(row);
      const steps = run.recording.steps.map((step) => ({
        ...step,
        selectors: selectorsOf(step),
        assertedEvents: undefined,
      }));
      const name = run.blocked ? `${run.title}: ${run.reason}` : run.title;
      const trial = {
        yaml: work.draft,
        agent_id: work.agentId.trim(),
        name,
        block_step: run.blockStep,
        steps,
        wrong: run.blocked,
        learned: isHar(run) ? run.learned[0] : undefined,
      };
      /** @type {Result} */
      const result = await api
        .post("studio/api/replay", trial, signal)
        .catch((error) => ({ verdict: "", reason: error.message, unlisted_origins: [] }));
      if (signal.aborted) return;
      fill(row, h("div", { class: "row" }, mark(result), title), ...account(result, run));
      if (result.learned) note(work.runs[i], result.learned, result.verdict === "allow");
      if (result.case) played.push(result.case);
    }
    playing = null;
    cases = played;
    save.disabled = cases.length === 0;
  });

  /**
   * A run that was stopped has shown only some of its requests, so those that it showed before are kept.
   * @param {import("./work.js").Run} run
   * @param {object} learned
   * @param {boolean} whole
   */
  function note(run, learned, whole) {
    // All that it sent is listed, so it can show nothing new.
    if (whole && run.learned.length > 0 && /^\s*operations:/m.test(work.draft)) return;
    run.learned = whole ? [learned] : [...run.learned.slice(0, 1), learned];
    work.changed("basis");
  }

  const exportCases = () => {
    const text = `# Run these with: statelock policy test\nagent_id: ${JSON.stringify(work.agentId.trim())}\ncases:\n${cases.join("\n")}`;
    download("policy.test.yaml", text);
    if (work.typed.isRepeatedIn(text))
      toast("The cases hold something that was typed in a recording. Read them before you share them.");
  };
  const start = h("button", { class: "primary", disabled: true, onclick: replay }, "Replay runs");
  const save = h("button", { disabled: true, onclick: exportCases }, "Download tests");

  function forget() {
    if (playing) stopped.hidden = false;
    playing?.abort();
    playing = null;
    cases = [];
    fill(list);
    hint.hidden = false;
    save.disabled = true;
    start.disabled = !work.sound;
  }
  for (const change of ["draft", "checked", "runs"]) work.addEventListener(change, forget);
  return panel("Replay", [save, start], stopped, hint, list);
}

/** @param {Result} result */
function mark({ verdict, expected }) {
  if (!verdict) return badge("not played", "warn");
  return expected ? badge("as it should", "ok") : badge("wrong", "bad");
}

/** @param {Result} result @param {import("./work.js").Run} run */
function account(
  { verdict, expected, step, rule, reason, unlisted_origins: unlisted },
  { blocked, blockStep },
) {
  const at = (/** @type {number} */ number) => (number ? ` at step ${number}` : "");
  const happened = {
    allow: "Allowed",
    block: `Blocked${at(step)} by ${rule}`,
    review: `Held for a reviewer at step ${step} by ${rule}`,
    "": step ? `Stopped at step ${step}` : "Not started",
  }[verdict];
  const wanted = blocked ? `it must be blocked${at(blockStep)}` : "it must be allowed";
  return [
    h("p", {}, verdict && !expected ? `${happened}, but ${wanted}.` : `${happened}.`),
    reason ? h("p", { class: "muted small" }, untrusted(reason)) : null,
    unlisted.length > 0 &&
      h(
        "p",
        { class: "notice warn small" },
        "The pages also wanted ",
        untrusted(unlisted.join(", ")),
        ". Add those that they need to allowed_origins.",
      ),
  ];
}
